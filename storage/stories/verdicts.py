"""Recording, confirming and withdrawing verdicts.

A verdict covers the threads that the analyst chose, and later word-for-word copies of them.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Row, func, select
from sqlalchemy.dialects.postgresql import insert

from models.claims.copies import fingerprint
from models.claims.story import surge_size
from models.conversation.scores import Verdict
from models.conversation.text import storable
from models.conversation.thread import ThreadRef
from models.errors import NotFound, Outdated, RumorwatchError
from storage.bulk import among, write_rows
from storage.reading.reports import find_thread, story_number
from storage.schema.story_tables import claims, rejections, verdict_threads, verdicts
from storage.schema.tables import posts, threads
from storage.stories.claims import as_json, keys_of, lock_stories
from storage.stories.coverage import uncover
from storage.stories.figures import WITH_VERDICTS, load_stories, refresh_now
from storage.stories.moves import split_story
from storage.stories.naming import Signature, story_named, thread_named
from storage.stories.quotes import record_quotes
from storage.threads.changes import rescore_again

MAX_CLAIM_CHARACTERS = 500


@dataclass(frozen=True)
class Scope:
    """What a verdict is to cover."""

    # A story, as story/12, or a thread.
    target: str
    # For a thread: whether its story is meant.
    on_story: bool = False
    # For a story: only these threads and their copies. None is all that it has now.
    threads: Collection[str] | None = None
    excluded: Collection[str] = ()
    # The id of the newest verdict that the analyst has seen there, or 0. None if it is not known.
    seen: int | None = None


class Member(NamedTuple):
    """A thread of a story, with the verdict that it has now."""

    ref: ThreadRef
    key: int
    story_id: int
    n_posts: int
    text: str
    edited_at: datetime | None
    # For a deleted source, that of the text which was judged.
    fingerprint: bytes | None
    can_be_copied: bool
    verdict_id: int | None
    verdict: Verdict | None
    analyst: str | None
    is_judged_alone: bool


class Recorded(NamedTuple):
    subject: str
    threads: list[Member]


class _Selection(NamedTuple):
    name: str
    # The column of `verdicts` that says what it is on, with its value.
    subject: dict[str, int]
    story: list[Member]
    chosen: list[Member]


def judge(
    connection: Connection,
    scope: Scope,
    verdict: Verdict | None,
    signature: Signature,
    claim: str = "",
) -> Recorded:
    """Record a verdict or, with None, withdraw one. Raises Outdated for a change not seen."""
    lock_stories(connection)
    name, subject, members, chosen = _select(connection, scope, verdict)
    named_key = None if story_number(scope.target) else thread_named(connection, scope.target).key
    if scope.seen is not None:
        _refuse_newer(connection, [member.key for member in chosen], scope.seen)
    elif verdict and "story_id" in subject and len(members) > 1:
        _refuse_overruling([m for m in chosen if m.key != named_key], verdict, signature)
    values: dict[str, Any] = {"verdict": verdict, "claim": _checked(claim), **signature.columns()}
    verdict_id = _record(connection, chosen, subject | values, named_key)
    words = {field: values[field] for field in ("claim", "reason") if values[field]}
    record_quotes(connection, verdict_id, words, [(m.ref, m.text) for m in members if m.text])
    return Recorded(name, chosen)


def preview(
    connection: Connection, scope: Scope, verdict: Verdict | None
) -> tuple[list[Member], int]:
    """The threads that `judge` would cover now, and the value of `seen` once they are shown."""
    lock_stories(connection)
    seen = connection.scalar(select(func.max(verdicts.c.id))) or 0
    return _select(connection, scope, verdict).chosen, seen


def withdraw(connection: Connection, verdict_id: int, signature: Signature) -> Recorded:
    """Withdraw a verdict from the threads that it still covers, and touch no other verdict."""
    lock_stories(connection)
    given = _in_force(connection, verdict_id)
    return _follow_up(connection, given, signature.columns())


def renew(connection: Connection, verdict_id: int, signature: Signature) -> Recorded:
    """Say that a verdict still stands, after an edit or a comeback."""
    lock_stories(connection)
    given = _in_force(connection, verdict_id)
    return _follow_up(connection, given, _confirming(given, signature))


def confirm(connection: Connection, name: str, verdict_id: int, signature: Signature) -> Recorded:
    """Give a thread the verdict that was suggested for it, under this analyst's name."""
    lock_stories(connection)
    named, given = thread_named(connection, name), _in_force(connection, verdict_id)
    [member] = _members(connection, claims.c.thread_key == named.key)
    if member.verdict_id:
        _refuse_newer(connection, [named.key], seen=0)
    values = {"thread_key": named.key, **_confirming(given, signature)}
    _record(connection, [member], values, named.key)
    return Recorded(named.name, [member])


def reject(connection: Connection, name: str, verdict_id: int, signature: Signature) -> int:
    """Say that a thread makes another claim than the verdict suggested for it.

    It gets a story of its own, whose id is returned, and the verdict is never suggested again.
    """
    lock_stories(connection)
    named = thread_named(connection, name)
    _in_force(connection, verdict_id)
    if _members(connection, claims.c.thread_key == named.key)[0].verdict_id:
        _refuse_newer(connection, [named.key], seen=0)
    rejection = insert(rejections).values(
        thread_key=named.key, verdict_id=verdict_id, analyst=signature.columns()["analyst"]
    )
    connection.execute(rejection.on_conflict_do_nothing())
    is_alone = keys_of(connection, [named.story_id]) == [named.key]
    return named.story_id if is_alone else split_story(connection, [named.name])


def _select(connection: Connection, scope: Scope, verdict: Verdict | None) -> _Selection:
    story_id = story_named(connection, scope.target)
    members = _members(connection, claims.c.story_id == story_id)
    if scope.on_story or story_number(scope.target):
        name, subject = f"story/{story_id}", {"story_id": story_id}
        chosen = _chosen(connection, members, scope)
    else:
        name, key, _ = thread_named(connection, scope.target)
        subject, chosen = {"thread_key": key}, _with_deleted_originals(members, key)
    if not verdict:
        # Withdrawing a story's verdict leaves those on single threads, unless there are no others.
        judged = [member for member in chosen if member.verdict]
        shared = [member for member in judged if not member.is_judged_alone]
        chosen = shared if shared and "story_id" in subject else judged
    if not chosen:
        lack = (
            "Choose a thread to judge." if verdict else "It has no verdict of its own to withdraw."
        )
        raise RumorwatchError(lack)
    return _Selection(name, subject, members, chosen)


def _members(connection: Connection, condition: ColumnElement[bool]) -> list[Member]:
    query = select(
        *threads.c["platform", "thread_id", "key", "n_posts"],
        *claims.c["story_id", "wording"],
        *posts.c["text", "edited_at", "deleted"],
        *verdict_threads.c["verdict_id", "fingerprint"],
        *verdicts.c["verdict", "analyst", "thread_key"],
    ).select_from(WITH_VERDICTS)
    return [
        Member(
            ref=ThreadRef(row.platform, row.thread_id),
            key=row.key,
            story_id=row.story_id,
            n_posts=row.n_posts or 0,
            text=row.text,
            edited_at=row.edited_at,
            fingerprint=row.fingerprint if row.deleted else fingerprint(row.text),
            can_be_copied=row.wording is not None,
            verdict_id=row.verdict_id,
            verdict=row.verdict,
            analyst=row.analyst,
            is_judged_alone=row.thread_key is not None,
        )
        for row in connection.execute(query.where(condition).order_by(threads.c.key))
    ]


def _with_deleted_originals(members: Sequence[Member], key: int) -> list[Member]:
    """This thread, and any deleted one with the same words, whose verdict a repost would get."""
    [own] = [member for member in members if member.key == key]
    return [m for m in members if m is own or (not m.text and m.fingerprint == own.fingerprint)]


def _chosen(connection: Connection, members: Sequence[Member], scope: Scope) -> list[Member]:
    excluded = {find_thread(connection, name) for name in scope.excluded}
    allowed = [member for member in members if member.ref not in excluded]
    if scope.threads is None:
        return allowed
    refs = {find_thread(connection, name) for name in scope.threads}
    ticked = [member for member in allowed if member.ref in refs]
    texts = {member.fingerprint for member in ticked if member.can_be_copied}
    replaced = {None, *(member.verdict_id for member in ticked)}
    # A copy that was not listed comes along, unless it has a verdict that the analyst did not see.
    return [
        member
        for member in allowed
        if member.ref in refs or (member.fingerprint in texts and member.verdict_id in replaced)
    ]


def _checked(claim: str) -> str | None:
    claim = storable(claim).strip()
    if len(claim) > MAX_CLAIM_CHARACTERS:
        raise RumorwatchError(f"A claim can have {MAX_CLAIM_CHARACTERS} characters.")
    return claim or None


def _in_force(connection: Connection, verdict_id: int) -> Row[*tuple[Any, ...]]:
    given = connection.execute(select(verdicts).where(verdicts.c.id == verdict_id)).first()
    if not given:
        raise NotFound(f"There is no verdict {verdict_id}.")
    if not given.is_current:
        raise Outdated("That verdict has been replaced or withdrawn since. Nothing was changed.")
    return given


def _refuse_newer(connection: Connection, keys: Collection[int], seen: int) -> None:
    newer = select(verdicts.c.analyst, verdicts.c.verdict).where(
        among(verdict_threads.c.thread_key, keys),
        verdict_threads.c.verdict_id > seen,
        verdicts.c.id == verdict_threads.c.verdict_id,
    )
    if row := connection.execute(newer.order_by(verdicts.c.id.desc()).limit(1)).first():
        deed = f"judged it {row.verdict}" if row.verdict else "withdrew the verdict"
        raise Outdated(
            f"Meanwhile {row.analyst} {deed}. Nothing was changed; look at that and try again."
        )


def _refuse_overruling(others: Sequence[Member], verdict: Verdict, signature: Signature) -> None:
    """A caller who was shown no list must not undo a colleague's verdict on a single thread."""
    for member in others:
        is_colleagues = member.analyst != signature.columns()["analyst"]
        if member.is_judged_alone and is_colleagues and member.verdict != verdict:
            raise Outdated(
                f"{member.analyst} judged {member.ref} {member.verdict}. Nothing was changed; "
                "leave that thread out, or judge it first."
            )


def _confirming(given: Row[*tuple[Any, ...]], signature: Signature) -> dict[str, Any]:
    confirms_id = given.confirms_id or given.id
    return {"verdict": given.verdict, "confirms_id": confirms_id, **signature.columns()}


def _follow_up(
    connection: Connection, given: Row[*tuple[Any, ...]], values: dict[str, Any]
) -> Recorded:
    """Record something in place of a verdict, on all the threads that it covers."""
    covered = _members(connection, verdict_threads.c.verdict_id == given.id)
    if not covered:
        raise RumorwatchError("The threads of that verdict are no longer stored.")
    lead = select(verdict_threads.c.thread_key).where(
        verdict_threads.c.verdict_id == given.id, verdict_threads.c.is_lead
    )
    subject = {"thread_key": given.thread_key, "story_id": given.story_id}
    _record(connection, covered, subject | values, connection.scalar(lead))
    return Recorded(f"story/{covered[0].story_id}", covered)


def _record(
    connection: Connection, chosen: Sequence[Member], values: dict[str, Any], lead_key: int | None
) -> int:
    """Put a verdict, or a withdrawal, in place of whatever these threads had. Returns its id."""
    keys, story_ids = {member.key for member in chosen}, {member.story_id for member in chosen}
    loaded = load_stories(connection, story_ids).values()
    live = {t.key: t for story in loaded for t in story.threads if t.key in keys}
    now, is_current = datetime.now(UTC), bool(values.get("verdict"))
    if lead_key not in keys:
        lead_key = max(chosen, key=lambda member: member.n_posts).key

    # Tells subscribers, and lets alerts resolve or fire again.
    rescore_again(connection, live.keys())
    uncover(connection, keys)
    new = verdicts.insert().values(
        **values,
        is_current=is_current,
        active_at=max((thread.active_at for thread in live.values()), default=now),
        surge=surge_size(list(live.values()), now),
    )
    verdict_id: int = connection.execute(new.returning(verdicts.c.id)).scalar_one()
    rows = [
        {
            "verdict_id": verdict_id,
            "thread_key": member.key,
            "is_current": is_current,
            "is_lead": member.key == lead_key,
            "is_copy": False,
            "fingerprint": as_json(member.fingerprint),
            "edited_at": member.edited_at,
            "authors_then": live[member.key].count("authors") if member.key in live else 0,
        }
        for member in chosen
    ]
    write_rows(connection, verdict_threads, rows)
    refresh_now(connection, story_ids)
    return verdict_id
