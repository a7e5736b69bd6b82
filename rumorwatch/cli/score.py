"""`rumorwatch score`."""

from collections.abc import Iterator
from copy import replace
from pathlib import Path
from typing import Any
lazy import json

import click

from rumorwatch.cli.options import (
    PATH,
    files_from,
    json_option,
    pass_settings,
    paths_argument,
    table_options,
)
lazy from models.conversation.scores import Score
lazy from models.conversation.thread import MAX_THREAD_POSTS, Thread, build_threads
lazy from models.serving.state import ThreadState
lazy from rumorwatch.scoring import configured_predictor
lazy from rumorwatch.settings import Settings
lazy from rumorwatch.terminal.console import BadRecords, Bars, counted, results, tell
lazy from rumorwatch.terminal.rendering import thread_table


@click.command()
@paths_argument
@click.option("--model", type=PATH, help="A folder that `train` wrote.")
@json_option
@table_options
@pass_settings
def score(settings: Settings, /, model: Path | None, as_json: bool, **given: Any) -> None:
    """Score whatever `replay` reads, with no services running."""
    settings = replace(settings, model=model or settings.model)
    files = files_from(**given)
    bad_records, rows = BadRecords(), []
    with Bars() as bars:
        threads = build_threads(files.read(bad_records.report, bars.track))
        for thread in [thread for thread in threads if len(thread.posts) > MAX_THREAD_POSTS]:
            threads.remove(thread)
            bad_records.report(
                f"{thread.platform}/{thread.id}: the thread is too large: "
                f"the limit is {MAX_THREAD_POSTS:,} posts"
            )
        for state in scored(threads, settings, bars):
            latest = state.score()
            summary = _summary(state, latest)
            if as_json:
                bars.print_result(json.dumps(summary | _details(state, latest)))
            else:
                rows.append(summary | {"claim": state.thread.timeline[0].text})
    if rows:
        results.print(thread_table(rows))
    n_sourceless = sum(len(thread.timeline) for thread in threads if not thread.source)
    if n_sourceless:
        tell(f"Not scored, for a missing or deleted source: {counted(n_sourceless, 'post')}.")
    elif not (threads or bad_records.count):
        tell("There are no posts to score.")
    bad_records.fail_if_any()


def scored(threads: list[Thread], settings: Settings, bars: Bars) -> Iterator[ThreadState]:
    """Score the threads that have a source, and yield the state of each."""
    if whole := [thread for thread in threads if thread.source]:
        yield from configured_predictor(settings).score_all(whole, bars.track)


def _summary(state: ThreadState, score: Score) -> dict[str, Any]:
    return {
        "platform": state.thread.platform,
        "thread_id": state.thread.id,
        "model": score.model,
        "n_posts": score.latest.n_posts,
        "assessment": score.latest.assessment,
        **score.latest.probabilities._asdict(),
        "evidence": [evidence.post_id for evidence in score.evidence],
    }


def _details(state: ThreadState, score: Score) -> dict[str, Any]:
    curve = state.curve()
    return {
        "posts": [
            {
                "id": post.id,
                "parent_id": post.tree_parent_id,
                "stance": point.stance,
                "attention": score.total_salience and point.salience / score.total_salience,
            }
            for post, point in zip(state.thread.timeline, curve, strict=True)
        ],
        "curve": [
            {"post_id": point.post_id, "n_posts": point.n_posts, **point.probabilities._asdict()}
            for point in curve
        ],
        "explanation": [
            {
                "rank": rank,
                "post_id": evidence.post_id,
                "weight": evidence.weight,
                "tokens": [word._asdict() for word in evidence.words],
            }
            for rank, evidence in score.explanation.items()
        ],
    }
