"""`rumorwatch alerts backtest`."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any
lazy import json

import click

from rumorwatch.cli.alerts import rule_option
from rumorwatch.cli.options import PATH, files_from, json_option, pass_settings, table_options
from rumorwatch.cli.score import scored
lazy from models.conversation.scores import Point
lazy from models.conversation.thread import Thread, build_threads
lazy from models.errors import RumorwatchError
lazy from rumorwatch.services.connections import connect_database
lazy from rumorwatch.settings import Settings
lazy from rumorwatch.terminal.console import BadRecords, Bars, counted, plain, tell
lazy from storage.database import snapshot
lazy from storage.reading.curves import stored_curves
lazy from stream.alerts.backtest import backtest as find_transitions
lazy from stream.alerts.config import load_rules
lazy from stream.alerts.rules import Rule
lazy from stream.formats.datasets.archives import is_dataset
lazy from stream.formats.datasets.reading import read_corpus
lazy from stream.formats.inputs import Files


@click.command()
@click.argument("paths", nargs=-1, type=PATH)
@table_options
@click.option("--rules", "rules_path", type=PATH, help="Try this rule file, not RUMORWATCH_ALERTS.")
@rule_option
@json_option
@pass_settings
def backtest(
    settings: Settings, /, rules_path: Path | None, rule: str | None, as_json: bool, **given: Any
) -> None:
    """Say what the rules would have sent over stored history, or over PATHS. Sends nothing."""
    files = files_from(**given)
    configured = load_rules(rules_path or settings.alerts)
    rules = [known for known in configured if rule in (None, known.name)]
    if not rules:
        raise RumorwatchError(f'There is no rule "{rule}".')
    for skipped in [known for known in rules if known.story_metrics]:
        tell(f"Leaving out {skipped.name}, as only the running pipeline forms stories.")
        rules.remove(skipped)
    if not rules:
        raise RumorwatchError("There is no rule left to try.")
    bad_records = BadRecords()
    # Threads by label, and those that fired by (rule, label).
    totals: Counter[str] = Counter()
    fired: Counter[tuple[str, str]] = Counter()
    with Bars() as bars:
        curves = (
            _scored_files(settings, files, bad_records, bars)
            if files.paths
            else _stored(settings, bars)
        )
        labels = _labels(files.paths, bars)
        for thread, curve in curves:
            label = labels.get(thread.id, "")
            totals[label] += 1
            names = _print_transitions(rules, thread, curve, as_json, bars)
            fired.update((name, label) for name in names)
    if not as_json:
        _print_totals(rules, totals, fired)
    bad_records.fail_if_any()


def _stored(settings: Settings, bars: Bars) -> Iterator[tuple[Thread, list[Point]]]:
    with snapshot(connect_database(settings)) as connection:
        yield from bars.track(stored_curves(connection), "Reading threads")


def _scored_files(
    settings: Settings, files: Files, bad_records: BadRecords, bars: Bars
) -> Iterator[tuple[Thread, list[Point]]]:
    threads = build_threads(files.read(bad_records.report, bars.track))
    return ((state.thread, state.curve()) for state in scored(threads, settings, bars))


def _labels(paths: Sequence[Path], bars: Bars) -> dict[str, str]:
    # Bad records were reported when the posts were read.
    corpus = read_corpus(filter(is_dataset, paths), lambda _: None, bars.track)
    return {
        id: f"{veracity} rumors" if veracity else "non-rumors"
        for id, veracity in corpus.veracity.items()
    }


def _print_transitions(
    rules: Sequence[Rule], thread: Thread, curve: list[Point], as_json: bool, bars: Bars
) -> set[str]:
    """Print each change of an alert on the thread, and return the names of the rules that fired."""
    transitions = find_transitions(rules, thread, curve)
    for rule, point, transition in transitions:
        if as_json:
            line = {
                "platform": thread.platform,
                "thread_id": thread.id,
                "event_time": transition.event_time.isoformat(),
                "rule": rule,
                "status": transition.status,
                "reasons": transition.reasons,
                "metrics": transition.metrics,
            }
            bars.print_result(json.dumps(line))
        else:
            what = f"{transition.event_time:%Y-%m-%d %H:%M}  {rule} {transition.status}"
            where = f"{thread.platform}/{thread.id} at post {point.n_posts}"
            bars.print_result(plain(f"{what} on {where}"))
    return {rule for rule, _, _ in transitions}


def _print_totals(
    rules: Sequence[Rule], totals: Counter[str], fired: Mapping[tuple[str, str], int]
) -> None:
    for rule in rules:
        n_fired = sum(fired[rule.name, label] for label in totals)
        print(
            f"{rule.name} would have fired on {n_fired:,} of {counted(totals.total(), 'thread')}."
        )
        for label in sorted(filter(None, totals)):
            print(f"  {label}: {fired[rule.name, label]:,} of {totals[label]:,}")
