"""A marker in every field that an event has, now or later, is gone once its post is erased."""

import json
import logging
from itertools import count

import pytest
from sqlalchemy import inspect

from storage.alerts.deliveries import route_notices
from storage.database import transact
from storage.threads.outbox import take_outgoing
from storage.upkeep.dead_letters import Record, store_dead_letters
from stream.formats.events import EVENT_TYPES
from stream.ingest.batch import parse, store
from tests.builders import disputed, recently
from tests.sql import column

# As docs/guarantees.md lists them. A field that is not named here must go.
STAYING = {"type", "platform", "id", "parent_id", "root_id", "created_at"}
NUMBER = 918273645
YEAR = "1987-06-05"
MARKERS = "zebra", str(NUMBER), YEAR


def marker_for(schema, definitions, name):
    """A value that fits this JSON Schema, with a marker in every part that can hold one."""
    if "$ref" in schema:
        return marker_for(definitions[schema["$ref"].rpartition("/")[2]], definitions, name)
    if "anyOf" in schema:
        return marker_for(schema["anyOf"][0], definitions, name)
    match schema:
        case {"const": value} | {"enum": [value, *_]}:
            return value
        case {"format": "date-time"}:
            return f"{YEAR}T00:00:00Z"
        case {"type": "string"}:
            return f"https://example.org/zebra/{name}" if "url" in name else f"zebra-{name}"
        case {"type": "integer" | "number"}:
            return NUMBER
        case {"type": "boolean"}:
            return True
        case {"type": "array"}:
            return [marker_for(schema["items"], definitions, name)]
        case {"properties": parts}:
            return {key: marker_for(part, definitions, key) for key, part in parts.items()}
    return {f"zebra-{name}": NUMBER}


def marked_events(post):
    """The post and an edit of it, with a marker in every field that has to go."""
    for kind in ("post", "edit"):
        schema = EVENT_TYPES[kind].model_json_schema()
        event = marker_for(schema, schema.get("$defs"), kind)
        own = {name: getattr(post, name) for name in (STAYING - {"type"}) & event.keys()}
        # The rule still has to fire, and a tag of another language would stop it.
        wording = {"text": f"{post.text} zebra"} | ({"lang": "en-zebra"} if kind == "post" else {})
        yield json.dumps(event | own | wording, default=str).encode()


def places_holding(engine, marker):
    inspector, patterns = inspect(engine), [f"%{marker}%", f"%{marker.encode().hex()}%"]
    places = [f"rumorwatch.{name}" for name in inspector.get_table_names("rumorwatch")]
    places += [f"analytics.{name}" for name in inspector.get_view_names("analytics")]
    holds = "SELECT 1 FROM %s t WHERE t::text ILIKE ANY (:patterns)"
    return {place for place in places if column(engine, holds % place, patterns=patterns)}


@pytest.mark.parametrize(
    "erasures",
    [["--post=s", "--post=s-1"], ["--thread=s"], ["--author=zebra-author_id"]],
    ids=["post", "thread", "author"],
)
def test_no_table_message_or_log_keeps_any_field(pipeline, command, caplog, erasures):
    caplog.set_level(logging.DEBUG)
    engine, offsets = pipeline.engine, count()
    source, denial, *rest = disputed("s", start=recently())
    events = [*marked_events(source), *marked_events(denial)]

    def deliver():
        batch = [parse(Record("topic", 0, next(offsets), 0, event)) for event in events]
        store(engine, batch)
        assert [parsed.fault for parsed in batch] == [None] * len(events)
        cut_off = Record("topic", 0, next(offsets), 0, events[0][:-1])
        transact(engine, store_dead_letters, [(cut_off, parse(cut_off).fault)])
        pipeline.feed(*rest)

    deliver()
    transact(engine, route_notices, lambda _: ["receiver"])
    for marker in MARKERS:
        assert "rumorwatch.posts" in places_holding(engine, marker)
    on_the_way = {"rumorwatch.outbox", "rumorwatch.deliveries", "rumorwatch.dead_letters"}
    assert places_holding(engine, "zebra") > on_the_way

    for erasure in erasures:
        command("erase", "--platform=test", erasure, "--yes")
    pipeline.score()
    # An erased account's id stays, so that its later posts are erased too.
    allowed = {"rumorwatch.deleted_accounts"} if "author" in erasures[0] else set()
    for _ in range(2):
        assert set().union(*(places_holding(engine, marker) for marker in MARKERS)) == allowed
        deliver()
    sent = transact(engine, take_outgoing, 1000)
    assert "erasure" in {message.value["type"] for message in sent}
    assert [marker for marker in MARKERS if marker in f"{sent} {caplog.text}"] == []
