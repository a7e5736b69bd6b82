"""The tables that can be measured, and the rows that each has for an architecture."""

import tomllib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.resources import files
from typing import Any

from models.architectures import CLASSIFIERS, PLAN_VARIANTS, VERACITY_ARCHITECTURES
from models.architectures import STANCE_ARCHITECTURES as STANCE
from models.options import Options
lazy from models.evaluation.tasks import Task, Tasks

MIXES = (0, 10, 20, 30, 40, 50, 60)
WITH_TIME = "+time"

# An alias, as a dataclass would evaluate the annotation and so load the tasks for `--help`.
type MakeTask = Callable[[Tasks, int], Task]


@dataclass(frozen=True)
class Table:
    title: str
    paper: str | None
    # The one that the paper reports.
    measure: str
    needs: str
    task: MakeTask
    architectures: Sequence[str] = VERACITY_ARCHITECTURES
    # Shares of the test domain to train on, in percent. Each is a task and a row.
    percents: Sequence[int] = ()

    def methods(self, architectures: Sequence[str], options: Options) -> list[str]:
        """The names of the models to measure. None, if these architectures cannot do the task."""
        names: list[str] = []
        for arch in filter(self.architectures.__contains__, architectures):
            if arch == "aker":
                every = ("tree",) if self.percents else CLASSIFIERS
                names += [options.classifier] if options.classifier else every
            elif arch in PLAN_VARIANTS:
                chosen = (False, True) if options.time_delay is None else (options.time_delay,)
                names += [arch + WITH_TIME * time_delay for time_delay in chosen]
            else:
                names.append(arch)
        return names


def _khoo(title: str, measure: str, needs: str, task: MakeTask) -> Table:
    return Table(f"Khoo et al., {title}", "khoo", measure, needs, task)


def _aker(title: str, needs: str, task: MakeTask, percents: Sequence[int] = ()) -> Table:
    return Table(f"Aker et al., {title}", "aker", "weighted_f1", needs, task, STANCE, percents)


BOTH = "RumourEval and the COVID-19 set"
TABLES = {
    "twitter15": _khoo(
        "Table 2: Twitter15", "accuracy", "Twitter15", lambda t, _: t.twitter("twitter15")
    ),
    "twitter16": _khoo(
        "Table 2: Twitter16", "accuracy", "Twitter16", lambda t, _: t.twitter("twitter16")
    ),
    "pheme-events": _khoo(
        "Table 3: PHEME by event", "macro_f1", "PHEME", lambda t, _: t.pheme_by_event()
    ),
    "pheme-random": _khoo(
        "Table 3: PHEME at random", "macro_f1", "PHEME", lambda t, _: t.pheme_at_random()
    ),
    "stance-events": _aker(
        "Table 2: unseen events", "RumourEval", lambda t, _: t.stance_by_event()
    ),
    "stance-events-mixed": _aker(
        "Table 3: with the event's first posts",
        "RumourEval",
        lambda t, percent: t.stance_by_event(percent),
        MIXES,
    ),
    "health": _aker("Table 4: from news to health", BOTH, lambda t, _: t.health()),
    "depression": _aker(
        "Table 4, on what is public of their health data", "RumourEval", lambda t, _: t.depression()
    ),
    "health-mixed": _aker(
        "Table 5: with the first health posts", BOTH, lambda t, percent: t.health(percent), MIXES
    ),
    "health-only": _aker(
        "Table 6: health posts only",
        "the COVID-19 set",
        lambda t, percent: t.health(percent, with_news=False),
        (50, 60, 70, 80),
    ),
    "rumor-events": Table(
        "Rumor or not: PHEME by event", None, "macro_f1", "PHEME", lambda t, _: t.rumor_or_not()
    ),
    "stance-twitter": Table(
        "Stance: RumourEval 2017 test",
        None,
        "macro_f1",
        "RumourEval",
        lambda t, _: t.held_out_stance("x"),
        STANCE,
    ),
    "stance-reddit": Table(
        "Stance: RumourEval 2019 Reddit dev",
        None,
        "macro_f1",
        "RumourEval 2019",
        lambda t, _: t.held_out_stance("reddit"),
        STANCE,
    ),
}


def published() -> dict[str, dict[str, Any]]:
    return tomllib.loads(files("models.evaluation").joinpath("published.toml").read_text())
