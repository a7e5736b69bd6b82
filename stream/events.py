"""The input format: one JSON object per Kafka record or file line."""

import json
import math
import re
from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, ValidationError

from models.errors import InvalidRecord
from models.post import Post
from models.text import UNSTORABLE, storable
from stream.validation import describe

MAX_RECORD_BYTES = 512 * 1024
MAX_ID_BYTES = 512
PLATFORM = r"^[A-Za-z0-9_.:-]{1,64}$"
JSON_TYPES = {
    bool: "a boolean",
    int: "a number",
    float: "a number",
    str: "a string",
    list: "an array",
    dict: "an object",
    type(None): "null",
}


def _string(value: Any) -> str:
    if not isinstance(value, str):
        raise ValueError(f"must be a string, not {JSON_TYPES[type(value)]}")
    return value


def _platform(value: Any) -> str:
    platform = _string(value).strip().lower()
    if not re.fullmatch(PLATFORM, platform):
        raise ValueError("must be 1 to 64 letters, digits, dots, colons, dashes or underscores")
    return platform


def _id(value: Any) -> str:
    if isinstance(value, float):
        if not (value.is_integer() and abs(value) < 2**53):
            raise ValueError("is a fraction or a number that has lost digits; write it as a string")
        value = int(value)
    id = str(value) if type(value) is int else _string(value).strip()
    if UNSTORABLE.search(id):
        raise ValueError("holds a NUL or a lone surrogate")
    if not 0 < len(id.encode()) <= MAX_ID_BYTES:
        raise ValueError(f"must have 1 to {MAX_ID_BYTES} bytes")
    return id


def _optional_id(value: Any) -> str | None:
    return None if value is None or value == "" else _id(value)


def _time(value: Any) -> datetime:
    try:
        time = datetime.fromisoformat(_string(value).strip().upper())
        if time.tzinfo:
            return time.astimezone(UTC)
    except (ValueError, OverflowError):
        raise ValueError("must be an ISO 8601 time such as 2026-03-01T10:04:00Z") from None
    raise ValueError("has no time zone; add Z if it is UTC")


def _counts(profile: dict[str, Any]) -> dict[str, float]:
    def is_count(value: Any) -> bool:
        return isinstance(value, int) or (isinstance(value, float) and math.isfinite(value))

    return {storable(name): profile[name] for name in sorted(profile) if is_count(profile[name])}


Text = Annotated[str, BeforeValidator(lambda value: storable(_string(value)))]
Id = Annotated[str, BeforeValidator(_id, json_schema_input_type=str | int)]
OptionalId = Annotated[
    str | None, BeforeValidator(_optional_id, json_schema_input_type=str | int | None)
]
Time = Annotated[datetime, BeforeValidator(_time)]


class _Event(BaseModel):
    platform: Annotated[str, Field(pattern=PLATFORM), BeforeValidator(_platform)]
    id: Id


class PostEvent(_Event):
    """A source post or a reply."""

    type: Literal["post"] = "post"
    parent_id: OptionalId = Field(description="The post that this answers. Null for a source.")
    root_id: OptionalId = Field(None, description="The conversation's source, as a hint.")
    created_at: Time
    text: Text
    author_id: OptionalId = None
    author: Annotated[dict[str, Any], AfterValidator(_counts)] | None = Field(
        None, description="Profile counts. Only numbers and booleans are kept."
    )
    lang: Text | None = None
    url: Text | None = None


class EditEvent(_Event):
    """New text for a post. Of several edits the newest wins."""

    type: Literal["edit"]
    text: Text
    edited_at: Time


class DeleteEvent(_Event):
    """Removes a post's text and author for good."""

    type: Literal["delete"]


EVENT_TYPES: dict[str, type[_Event]] = {"post": PostEvent, "edit": EditEvent, "delete": DeleteEvent}


def parse_event(record: bytes) -> Post:
    """Return what the record reports of a post, or raise InvalidRecord, which never quotes it."""
    fields = _json_object(record)
    kind = fields.get("type", "post")
    if not isinstance(kind, str) or kind not in EVENT_TYPES:
        raise InvalidRecord("type must be post, edit or delete")
    try:
        event = vars(EVENT_TYPES[kind].model_validate(fields))
    except ValidationError as error:
        reason = describe(error).replace(
            "parent_id is missing", "parent_id is missing (a source has null)"
        )
        raise InvalidRecord(reason) from None
    del event["type"]
    return Post(**event, arrived=kind == "post", deleted=kind == "delete")


def format_event(post: Post) -> bytes:
    """The record that `parse_event` reads as this report."""
    kind = "post" if post.arrived else "delete" if post.deleted else "edit"
    fields = {
        name: getattr(post, name) for name in EVENT_TYPES[kind].model_fields if name != "type"
    }
    present = {
        name: value for name, value in fields.items() if value is not None or name == "parent_id"
    }
    event = {"type": kind, **present}
    return json.dumps(
        event, ensure_ascii=False, separators=(",", ":"), default=datetime.isoformat
    ).encode()


def _json_object(record: bytes) -> dict[str, Any]:
    if len(record) > MAX_RECORD_BYTES:
        raise InvalidRecord(f"the record is too large: the limit is {MAX_RECORD_BYTES:,} bytes")
    if not record.strip():
        raise InvalidRecord("the record is empty")
    try:
        # Not strict, so that a raw NUL or tab inside a string does not cost the post.
        value = json.loads(record.decode("utf-8-sig", "surrogatepass"), strict=False)
    except UnicodeDecodeError as error:
        raise InvalidRecord(f"not JSON: byte {error.start + 1} is not UTF-8") from None
    except json.JSONDecodeError as error:
        cause = f"{error.msg.removesuffix(' at')} at character {error.pos + 1}"
        if error.msg == "Extra data" or error.doc.strip() in ("[", "{"):
            cause += "; each event needs one line of its own"
        raise InvalidRecord(f"not JSON: {cause}") from None
    except RecursionError:
        raise InvalidRecord("the JSON is nested too deeply") from None
    except ValueError:
        raise InvalidRecord("a number has too many digits") from None
    if not isinstance(value, dict):
        raise InvalidRecord(f"an event must be one JSON object, not {JSON_TYPES[type(value)]}")
    return value
