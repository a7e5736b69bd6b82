"""The input format: one JSON object per Kafka record or file line."""

import json
import math
import re
from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, ValidationError

from models.conversation.post import AccountDeletion, AccountStatus, Post, Report
from models.conversation.text import UNSTORABLE, storable
from models.errors import InvalidRecord
from stream.formats.validation import describe

MAX_RECORD_BYTES = 512 * 1024
MAX_ID_BYTES = 512
MAX_NESTING = 800
TOO_DEEP = f"the JSON is nested too deeply: the limit is {MAX_NESTING} levels"
PLATFORM = r"^[A-Za-z0-9_.:-]{1,64}$"
# Such as 5.8E+17. A Reddit id can look like 1e234, so that is let through.
ROUNDED_NUMBER = re.compile(r"\d([.,]\d+[eE]\+?|[eE]\+)\d+|\d{16,}[.,]0+")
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
    if ROUNDED_NUMBER.fullmatch(id):
        raise ValueError("was rounded, as spreadsheets do to long numbers; export the ids as text")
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
    except ValueError, OverflowError:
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


class _AboutPost(_Event):
    id: Id


class PostEvent(_AboutPost):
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


class EditEvent(_AboutPost):
    """New text for a post. Of several edits the newest wins."""

    type: Literal["edit"]
    text: Text
    edited_at: Time


class DeleteEvent(_AboutPost):
    """Removes a post's text and author for good."""

    type: Literal["delete"]


class AccountDeleteEvent(_Event):
    """Deletes every post of an author for good, also those that arrive later."""

    type: Literal["delete_account"]
    author_id: Id


class AccountStatusEvent(_Event):
    """Hides an author's posts while the account is not active. The latest status counts."""

    type: Literal["account_status"]
    author_id: Id
    active: bool
    changed_at: Time


EVENT_TYPES: dict[str, type[_Event]] = {
    "post": PostEvent,
    "edit": EditEvent,
    "delete": DeleteEvent,
    "delete_account": AccountDeleteEvent,
    "account_status": AccountStatusEvent,
}


def event_from(fields: dict[str, Any]) -> Report:
    """Return what the event reports, or raise InvalidRecord, which never quotes it."""
    kind = fields.get("type", "post")
    if not isinstance(kind, str) or kind not in EVENT_TYPES:
        raise InvalidRecord("type must be post, edit, delete, delete_account or account_status")
    try:
        event = vars(EVENT_TYPES[kind].model_validate(fields))
    except ValidationError as error:
        reason = describe(error).replace(
            "parent_id is missing", "parent_id is missing (a source has null)"
        )
        raise InvalidRecord(reason) from None
    del event["type"]
    if kind == "delete_account":
        return AccountDeletion(**event)
    if kind == "account_status":
        return AccountStatus(**event)
    post = Post(**event, arrived=kind == "post", deleted=kind == "delete")
    # Escapes can make what we would publish six times as large as what we read.
    loose_parts = post.text, post.url or "", post.lang or "", *(post.author or ())
    may_be_large = sum(map(len, loose_parts)) > MAX_RECORD_BYTES / 8 or len(loose_parts) > 50
    if may_be_large and len(format_event(post)) > MAX_RECORD_BYTES:
        raise InvalidRecord(_too_large(MAX_RECORD_BYTES))
    return post


def checked(report: Report) -> Report:
    """Return the report as it would come out of Kafka, or raise InvalidRecord."""
    return event_from(_fields(report))


def format_event(report: Report) -> bytes:
    return json.dumps(_fields(report), ensure_ascii=False, separators=(",", ":")).encode()


def _fields(report: Report) -> dict[str, Any]:
    kind = "account_status" if isinstance(report, AccountStatus) else "delete_account"
    if isinstance(report, Post):
        kind = "post" if report.arrived else "delete" if report.deleted else "edit"
    fields = {"type": kind}
    for name in EVENT_TYPES[kind].model_fields:
        if name == "type":
            continue
        value = getattr(report, name)
        if value is not None or name == "parent_id":
            fields[name] = value.isoformat() if isinstance(value, datetime) else value
    return fields


def _too_large(max_bytes: int) -> str:
    return f"the record is too large: the limit is {max_bytes:,} bytes"


def parse_json(record: bytes, max_bytes: int) -> Any:
    """Return a record's JSON value, or raise InvalidRecord, which never quotes it."""
    if len(record) > max_bytes:
        raise InvalidRecord(_too_large(max_bytes))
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
        raise InvalidRecord(TOO_DEEP) from None
    except ValueError:
        raise InvalidRecord("a number has too many digits") from None
    if record.count(b"[") + record.count(b"{") > MAX_NESTING and _depth(value) > MAX_NESTING:
        raise InvalidRecord(TOO_DEEP)
    return value


def _depth(value: Any) -> int:
    depth, level = 0, [value]
    while True:
        nests = [each for each in level if isinstance(each, dict | list)]
        if not nests:
            return depth
        depth += 1
        level = [v for each in nests for v in (each.values() if isinstance(each, dict) else each)]
