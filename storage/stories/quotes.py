"""Quotations of posts in verdicts. A verdict outlives a deleted post; a quotation does not."""

from collections.abc import Collection, Iterable, Mapping
from functools import cache

from sqlalchemy import Connection, exists, func, literal, select
from sqlalchemy.dialects.postgresql import insert

from models.claims.copies import quoted_spans
from models.conversation.thread import ThreadRef
from storage.bulk import among, on_platform, write_rows
from storage.schema.story_tables import verdict_quotes, verdicts
from storage.schema.tables import IS_DELETED_FOR_GOOD, posts

# One for each character removed, so that the offsets of other quotations still hold.
PLACEHOLDER = "\N{OBJECT REPLACEMENT CHARACTER}"


def record_quotes(
    connection: Connection,
    verdict_id: int,
    fields: Mapping[str, str],
    sources: Iterable[tuple[ThreadRef, str]],
) -> None:
    """Note where the verdict's fields, such as its claim, quote the texts of these sources."""
    spans_of = cache(quoted_spans)
    rows = [
        {"post_id": post_id, "platform": platform, "verdict_id": verdict_id}
        | {"field": field, "start": start, "stop": stop}
        for (platform, post_id), post_text in sources
        for field, text in fields.items()
        for start, stop in spans_of(text, post_text)
    ]
    write_rows(connection, verdict_quotes, rows)
    # Words taken over from an earlier verdict may quote a post as it was before an edit.
    for field, text in fields.items():
        inherited = select(
            *verdict_quotes.c["post_id", "platform"],
            literal(verdict_id),
            *verdict_quotes.c["field", "start", "stop"],
        ).where(
            verdict_quotes.c.verdict_id == verdicts.c.id,
            verdict_quotes.c.field == field,
            verdicts.c[field] == text,
        )
        copying = insert(verdict_quotes).from_select(verdict_quotes.c.keys(), inherited)
        connection.execute(copying.on_conflict_do_nothing())


def remove_quotes(connection: Connection, platform: str, post_ids: Collection[str]) -> None:
    """Blank out whatever verdicts quote of those of these posts that are deleted for good."""
    if not post_ids:
        return
    theirs = on_platform(verdict_quotes, platform), among(verdict_quotes.c.post_id, post_ids)
    is_quoted = posts.c.id == verdict_quotes.c.post_id, on_platform(posts, platform)
    is_gone = exists().where(*is_quoted, IS_DELETED_FOR_GOOD)
    removed = verdict_quotes.delete().where(*theirs, is_gone)
    spans = removed.returning(*verdict_quotes.c["verdict_id", "field", "start", "stop"])
    for verdict_id, field, start, stop in sorted(set(connection.execute(spans))):
        blanked = func.overlay(verdicts.c[field], PLACEHOLDER * (stop - start), start + 1)
        connection.execute(
            verdicts.update().where(verdicts.c.id == verdict_id).values({field: blanked})
        )
