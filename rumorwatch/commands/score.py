"""`rumorwatch score`."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from models.thread import Thread, build_threads
from rumorwatch.rendering import thread_table
from rumorwatch.terminal import BadRecords, Bars, counted, results, tell
from stream.inputs import read_reports

if TYPE_CHECKING:
    from models.streaming.state import ThreadState

POSTS_PER_ROUND = 2000


def score(paths: Sequence[Path], model: Path | None, device: str | None, as_json: bool) -> None:
    bad_records, rows = BadRecords(), []
    with Bars() as bars:
        threads = build_threads(read_reports(paths, bad_records.report, bars.track))
        for state in scored(threads, model, device, bars):
            summary = _summary(state)
            if as_json:
                bars.print_result(json.dumps(summary | _details(state)))
            else:
                rows.append(summary | {"claim": state.thread.timeline[0].text})
    if rows:
        results.print(thread_table(rows))
    if sourceless := sum(len(thread.timeline) for thread in threads if not thread.source):
        tell(f"Not scored, for a missing or deleted source: {counted(sourceless, 'post')}.")
    elif not threads:
        tell("There are no posts to score.")
    bad_records.fail_if_any()


def scored(
    threads: list[Thread], model: Path | None, device: str | None, bars: Bars
) -> Iterator["ThreadState"]:
    """The state of each thread that has a source, a batch of threads at a time."""
    if not (threads := [thread for thread in threads if thread.source]):
        return
    # Imported late, so that a wrong path is refused before torch has loaded.
    from models.device import choose_device
    from models.streaming.scorer import Scorer

    scorer = Scorer(model, choose_device(device))
    states, n_posts = [], 0
    for thread in bars.track(threads, "Scoring threads"):
        states.append(scorer.new_state(thread))
        n_posts += len(thread.timeline)
        if n_posts >= POSTS_PER_ROUND or thread is threads[-1]:
            scorer.catch_up(states)
            yield from states
            states, n_posts = [], 0


def _summary(state: "ThreadState") -> dict[str, Any]:
    score = state.score()
    return {
        "platform": state.thread.platform,
        "thread_id": state.thread.id,
        "model": score.model,
        "n_posts": score.latest.n_posts,
        "assessment": score.latest.assessment,
        **score.latest.probabilities._asdict(),
        "evidence": [evidence.post_id for evidence in score.evidence],
    }


def _details(state: "ThreadState") -> dict[str, Any]:
    curve = state.curve()
    total = sum(point.salience for point in curve)
    return {
        "posts": [
            {
                "id": post.id,
                "parent_id": post.tree_parent_id,
                "stance": point.stance,
                "attention": point.salience / total,
            }
            for post, point in zip(state.thread.timeline, curve, strict=True)
        ],
        "curve": [
            {"post_id": point.post_id, "n_posts": point.n_posts, **point.probabilities._asdict()}
            for point in curve
        ],
    }
