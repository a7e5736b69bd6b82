"""The scoring transaction: scores, explanations, alerts and their announcements, all or nothing."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import Connection, case, func, select

from models.claims.story_context import StoryContext
from models.conversation.scores import Point, Score, Stance
from models.conversation.trajectory import Entry
from storage.alerts.records import AlertChange, store_alert_change
from storage.bulk import among, records_like, write_rows
from storage.database import use_indexes
from storage.schema.tables import (
    CROWD_COLUMNS,
    curve,
    explanations,
    outbox,
    score_columns,
    threads,
    trajectory,
)
from storage.stories.figures import queue_changes
from storage.stories.quotes import remove_quotes
from storage.threads.changes import LOCKING_ORDER, ThreadHead
from storage.threads.outbox import Outgoing
from storage.threads.traces import remove_traces

SCORE_COLUMNS = [column.name for column in score_columns()]


@dataclass
class Rescore:
    """All that scoring one thread at `head.version` has to write."""

    head: ThreadHead
    # None for a thread that has no source.
    score: Score | None = None
    context: StoryContext | None = None
    # What rules can ask about, at the latest point.
    metrics: Mapping[str, Any] = field(default_factory=dict)
    entries: list[Entry] = field(default_factory=list)
    # The points of the curve that are new or different.
    curve: list[Point] = field(default_factory=list)
    # Analysts' stances, by post id.
    labels: Mapping[str, Stance] = field(default_factory=dict)
    # Some points of the stored curve are still out of date, so the thread stays due.
    needs_mending: bool = False
    # How many leading points no revision has touched since the curve was last whole.
    revised_from: int | None = None
    # The change that made the thread due is not done with yet.
    keeps_waiting: bool = False
    # Posts that the last score counted and this one does not.
    dropped: list[str] = field(default_factory=list)
    # Those of them that were deleted or hidden, and did not move.
    deleted: list[str] = field(default_factory=list)
    evidence_versions: Mapping[str, int] = field(default_factory=dict)
    messages: list[Outgoing] = field(default_factory=list)
    alert_state: dict[str, Any] = field(default_factory=dict)
    alerts: list[AlertChange] = field(default_factory=list)
    scored_at: datetime = field(default_factory=lambda: datetime.now(UTC))

    @property
    def n_points(self) -> int:
        return self.head.n_points + len(self.entries)

    @property
    def n_appended(self) -> int:
        return sum(entry.cause == "post" for entry in self.entries)


def store_rescores(connection: Connection, rescores: Sequence[Rescore]) -> list[Rescore]:
    """Write and return the rescores whose threads nobody has scored since they were read."""
    use_indexes(connection)
    accepted = _lock_unscored(connection, rescores)
    if not accepted:
        return []
    _update_threads(connection, [_progress_row(r) for r in accepted])
    for rescore in accepted:
        if rescore.deleted:
            remove_traces(connection, rescore.head, rescore.deleted)
            # Ingest did this too, but could not see a verdict that was being recorded meanwhile.
            remove_quotes(connection, rescore.head.platform, rescore.deleted)
    for rescore in accepted:
        for change in rescore.alerts:
            store_alert_change(connection, rescore.head.key, change)
        if rescore.dropped:
            in_thread = curve.c.thread_key == rescore.head.key
            connection.execute(
                curve.delete().where(in_thread, among(curve.c.post_id, rescore.dropped))
            )
    write_rows(connection, curve, [row for r in accepted for row in _curve_rows(r)], overwrite=True)
    write_rows(connection, trajectory, [row for r in accepted for row in _trajectory_rows(r)])
    write_rows(connection, explanations, [row for r in accepted for row in _explanation_rows(r)])
    write_rows(connection, outbox, [message._asdict() for r in accepted for message in r.messages])
    queue_changes(connection, (r.context.story.id for r in accepted if r.context))
    return accepted


def _lock_unscored(connection: Connection, rescores: Sequence[Rescore]) -> list[Rescore]:
    query = (
        select(threads.c.key, threads.c.scored_version).order_by(*LOCKING_ORDER).with_for_update()
    )
    rows = connection.execute(query.where(among(threads.c.key, [r.head.key for r in rescores])))
    scored = dict(rows.all())
    return [r for r in rescores if scored.get(r.head.key) == r.head.scored_version]


def _update_threads(connection: Connection, rows: list[dict[str, Any]]) -> None:
    new = records_like(threads, rows)
    values: dict[str, Any] = {name: new.c[name] for name in rows[0] if name != "key"}
    values["version"] = version = threads.c.version + new.c.version
    # Whatever arrived after the thread was read is still to do.
    due_since = func.coalesce(new.c.due_since, threads.c.due_since)
    values["due_since"] = case((version > new.c.scored_version, due_since))
    these = among(threads.c.key, [row["key"] for row in rows]), threads.c.key == new.c.key
    connection.execute(threads.update().where(*these).values(values))


def _progress_row(rescore: Rescore) -> dict[str, Any]:
    head, score = rescore.head, rescore.score
    row = {
        "key": head.key,
        "scored_version": head.version,
        # Added to the thread's.
        "version": int(rescore.needs_mending),
        "due_since": None if rescore.keeps_waiting else head.read_at,
        "n_points": rescore.n_points,
        "n_messages": head.n_messages + len(rescore.messages),
        "revised_from": rescore.revised_from if rescore.needs_mending else None,
        "alert_state": rescore.alert_state,
        "total_salience": score and score.total_salience,
        **{name: rescore.metrics.get(name, 0) for name in CROWD_COLUMNS},
    }
    return row | (_score_columns(rescore, score.latest) if score else dict.fromkeys(SCORE_COLUMNS))


def _score_columns(rescore: Rescore, at: Point) -> dict[str, Any]:
    model = rescore.score and rescore.score.model
    values = at.n_posts, at.event_time, rescore.scored_at, model, at.assessment, *at.probabilities
    return dict(zip(SCORE_COLUMNS, values, strict=True))


def _curve_rows(rescore: Rescore) -> list[dict[str, Any]]:
    return [
        {
            "thread_key": rescore.head.key,
            "post_id": point.post_id,
            "stance": rescore.labels.get(point.post_id, point.stance),
            "model_stance": point.stance if point.post_id in rescore.labels else None,
            "salience": point.salience,
        }
        | _score_columns(rescore, point)
        for point in rescore.curve
    ]


def _trajectory_rows(rescore: Rescore) -> list[dict[str, Any]]:
    rows, previous = [], rescore.head.assessment
    for seq, entry in enumerate(rescore.entries, rescore.head.n_points + 1):
        flipped_from = previous if previous != entry.point.assessment else None
        row = {"thread_key": rescore.head.key, "seq": seq, "flipped_from": flipped_from}
        rows.append(
            row
            | {"post_id": entry.post_id, "cause": entry.cause}
            | _score_columns(rescore, entry.point)
        )
        previous = entry.point.assessment
    return rows


def _explanation_rows(rescore: Rescore) -> list[dict[str, Any]]:
    if not (rescore.score and rescore.entries):
        return []
    return [
        {
            "thread_key": rescore.head.key,
            "seq": rescore.n_points,
            "rank": rank,
            "post_id": evidence.post_id,
            "post_version": rescore.evidence_versions[evidence.post_id],
            "weight": evidence.weight,
            "word_starts": [word.start for word in evidence.words],
            "word_ends": [word.end for word in evidence.words],
            "word_weights": [word.weight for word in evidence.words],
        }
        for rank, evidence in rescore.score.explanation.items()
    ]
