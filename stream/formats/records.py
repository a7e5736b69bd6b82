"""Any JSON record: our own events, or a platform's payload, recognised by its shape."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

from models.conversation.post import Post, Report, as_events
from models.errors import InvalidRecord, cause_of_malformed
from stream.formats.events import JSON_TYPES, checked, event_from, parse_json
from stream.formats.platforms import bluesky, mastodon, reddit, twitter, x

# X comes last, since Reddit's payloads have a `data` too.
PARSERS = {
    "Bluesky": bluesky,
    "Reddit": reddit,
    "Twitter v1.1": twitter,
    "Mastodon": mastodon,
    "X": x,
}
# What a record yields: the reports that it holds, and the reason for each part that is of no use.
type Findings = Iterator[Report | InvalidRecord]


def read_record(record: bytes, max_bytes: int) -> Findings:
    try:
        value = parse_json(record, max_bytes)
    except InvalidRecord as error:
        yield error
    else:
        yield from read_value(value)


def read_value(value: Any) -> Findings:
    """Read a JSON object, or an array of them."""
    for member in value if isinstance(value, list) else [value]:
        try:
            yield from _read_object(member)
        except InvalidRecord as error:
            yield error


def read_items(
    platform: str, read: Callable[[Any], Iterable[Report]], items: list[Any]
) -> Findings:
    for item in items:
        try:
            yield from _explained(platform, partial(_events, read, item))
        except InvalidRecord as error:
            yield error


def _read_object(value: Any) -> Findings:
    if not isinstance(value, dict):
        raise InvalidRecord(f"an event must be one JSON object, not {JSON_TYPES[type(value)]}")
    if "platform" not in value:
        for platform, parser in PARSERS.items():
            items = _explained(platform, partial(parser.split, value))
            if items is not None:
                return read_items(platform, parser.read, items)
        if not value.keys() & {"id", "parent_id", "text"}:
            raise InvalidRecord(f"it is neither an event nor a payload of {', '.join(PARSERS)}")
    return iter([event_from(value)])


def _events(read: Callable[[Any], Iterable[Report]], item: Any) -> list[Report]:
    """Read an item, and put its reports through the same checks as an event of our own."""
    reports = (as_events(r) if isinstance(r, Post) else [r] for r in read(item))
    return [checked(event) for events in reports for event in events]


def _explained[T](platform: str, parse: Callable[[], T]) -> T:
    """Call `parse`, and turn whatever it raises into an InvalidRecord that quotes no post."""
    try:
        return parse()
    except InvalidRecord:
        raise
    except Exception as error:  # No payload may stop ingest, which would read it again for ever.
        # Only a missing field is named. The other errors can quote the post.
        is_missing = isinstance(error, KeyError)
        cause = cause_of_malformed(error) if is_missing else "a field has the wrong type or form"
        raise InvalidRecord(f"in this payload of {platform}, {cause}") from None
