"""`rumorwatch alerts backtest`."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from models.conversation.scores import Point
from models.conversation.thread import Thread, build_threads
from models.errors import RumorwatchError
from rumorwatch.commands.score import scored
from rumorwatch.services.connections import connect_database
from rumorwatch.settings import Settings, path_setting
from rumorwatch.terminal.console import BadRecords, Bars, counted, plain
from storage.database import snapshot
from storage.reading.curves import stored_curves
from stream.alerts.backtest import backtest
from stream.alerts.config import load_rules
from stream.alerts.rules import Rule
from stream.formats.datasets.archives import is_dataset
from stream.formats.datasets.reading import read_corpus
from stream.formats.inputs import Files


def run_backtest(
    settings: Settings,
    files: Files,
    rules_path: Path | None,
    name: str | None,
    as_json: bool,
) -> None:
    rules = [
        rule
        for rule in load_rules(rules_path or path_setting("ALERTS"))
        if name in (None, rule.name)
    ]
    if not rules:
        raise RumorwatchError(f'There is no rule "{name}".')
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
            fired.update(
                (rule, label) for rule in _print_transitions(rules, thread, curve, as_json, bars)
            )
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
    """Returns the names of the rules that fired."""
    transitions = backtest(rules, thread, curve)
    for rule, point, transition in transitions:
        if as_json:
            line = {
                "platform": thread.platform,
                "thread_id": thread.id,
                "event_time": point.event_time.isoformat(),
                "rule": rule,
                "status": transition.status,
                "reasons": transition.reasons,
                "metrics": transition.metrics,
            }
            bars.print_result(json.dumps(line))
        else:
            what = f"{point.event_time:%Y-%m-%d %H:%M}  {rule} {transition.status}"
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
