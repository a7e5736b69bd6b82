import json
import re
from contextlib import suppress
from datetime import UTC, datetime

import jsonschema
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from models.conversation.post import AccountDeletion
from models.errors import InvalidRecord
from stream.formats.events import MAX_RECORD_BYTES, format_event
from stream.formats.records import read_record
from stream.formats.schemas import json_schema
from tests.builders import delete, edit, post
from tests.cookbook import DOCS

GOOD = {
    "platform": "x",
    "id": "12",
    "parent_id": "11",
    "created_at": "2026-03-01T10:04:00Z",
    "text": "hi",
}


def parse_event(record):
    [found] = read_record(record, MAX_RECORD_BYTES)
    if isinstance(found, InvalidRecord):
        raise found
    return found


def record(without=None, **changes):
    return json.dumps({k: v for k, v in (GOOD | changes).items() if k != without}).encode()


@pytest.mark.parametrize(
    "report",
    [
        post("s"),
        post(
            "r",
            "s",
            "s",
            text="naïve\n😀",
            author_id="a",
            author={"followers": 3},
            lang="en",
            url="u",
        ),
        edit("r", "new"),
        delete("r"),
        AccountDeletion("test", "a"),
    ],
)
def test_a_formatted_report_reads_back(report):
    assert parse_event(format_event(report)) == report


def test_whole_numbers_are_their_exact_digits():
    parsed = parse_event(record(id=552784600502915073, parent_id=11.0, author_id=0))
    assert (parsed.id, parsed.parent_id, parsed.author_id) == ("552784600502915073", "11", "0")


def test_a_platform_is_the_same_in_any_letter_case():
    assert parse_event(record(platform=" X ")).platform == "x"


def test_a_time_with_an_offset_becomes_utc():
    parsed = parse_event(record(created_at="2026-03-01 12:04:00+02:00"))
    assert parsed.created_at == datetime(2026, 3, 1, 10, 4, tzinfo=UTC)


@pytest.mark.parametrize("written", [rb"a\u0000b", b"a\0b", rb"a\ud83db", b"a\xed\xa0\xbdb"])
def test_a_nul_or_lone_surrogate_costs_only_that_character(written):
    assert parse_event(record().replace(b"hi", written)).text == "ab"


def test_a_profile_keeps_only_its_counts():
    profile = {"followers": 3, "verified": True, "name": "x", "ratio": float("nan")}
    assert parse_event(record(author=profile)).author == {"followers": 3, "verified": True}


@pytest.mark.parametrize(
    ("bad", "reason"),
    [
        (b"", "the record is empty"),
        (b"{not json", "not JSON: Expecting property name .* at character 2"),
        (b'{"text": "caf\xe9"}', "byte 14 is not UTF-8"),
        (b"[1]", "must be one JSON object, not a number"),
        (b'{"colour": 1}', "neither an event nor a payload"),
        (b"[", "each event needs one line of its own"),
        (record() + record(), "each event needs one line of its own"),
        (b"[" * 100_000, "nested too deeply"),
        (b'{"id": ' + b"9" * 5000 + b"}", "too many digits"),
        (record(text="x" * MAX_RECORD_BYTES), "too large"),
        (record(without="parent_id"), "parent_id is missing"),
        (record(without="text", id=None), "id must be a string, not null; text is missing"),
        (record(type="like"), "type must be post, edit, delete, delete_account or account_status"),
        (
            record(type=["post"]),
            "type must be post, edit, delete, delete_account or account_status",
        ),
        (record(type="edit"), "edited_at is missing"),
        (record(text=5), "text must be a string, not a number"),
        (record(id=True), "id must be a string, not a boolean"),
        (record(id=5.5e17), "id is a fraction or a number that has lost digits"),
        (record(id="5.8E+17"), "id was rounded"),
        (record(id=""), "id must have 1 to 512"),
        (record(id="😀" * 200), "id must have 1 to 512"),
        (record(parent_id="a\0"), "parent_id holds a NUL"),
        (record(platform="a/b"), "platform must be"),
        (record(author="me"), "author should be a valid dictionary"),
        (record(created_at=1772359440), "created_at must be an ISO 8601 time"),
        (record(created_at="01/02/2026"), "created_at must be an ISO 8601 time"),
        (record(created_at="2026-03-01T10:04:00"), "created_at has no time zone"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_record_gets_a_reason_that_names_the_cause(bad, reason):
    with pytest.raises(InvalidRecord, match=reason):
        parse_event(bad)


json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters()),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.text(st.characters()), inner, max_size=2)
    ),
    max_leaves=4,
)
field_names = st.sampled_from([*GOOD, "type", "root_id", "author", "author_id", "lang", "url"])


@settings(max_examples=400)
@given(st.dictionaries(field_names, json_values, max_size=2))
def test_any_json_is_refused_or_storable(changes):
    with suppress(InvalidRecord):
        parsed = parse_event(record(**changes))
        assert b"\\u0000" not in format_event(parsed)
        assert parse_event(format_event(parsed)) == parsed


def test_the_schema_accepts_the_documented_events_and_refuses_a_missing_parent():
    schema = jsonschema.Draft202012Validator(json_schema("event"))
    documented = re.findall(r"^{.*}$", (DOCS / "input.md").read_text(), re.MULTILINE)
    assert [schema.is_valid(json.loads(line)) for line in documented] == [True] * 5
    assert schema.is_valid(GOOD | {"id": 12, "parent_id": None})
    assert not schema.is_valid(json.loads(record(without="parent_id")))
