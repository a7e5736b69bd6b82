"""JSON Schemas for what goes in and comes out, drawn from the types in the code."""

from typing import Any

from pydantic import TypeAdapter

from stream.formats.events import (
    AccountDeleteEvent,
    AccountStatusEvent,
    DeleteEvent,
    EditEvent,
    PostEvent,
)
from stream.formats.messages import (
    AlertMessage,
    ErasureMessage,
    MergeMessage,
    ScoreMessage,
    WebhookBody,
)

TYPES: dict[str, Any] = {
    "event": PostEvent | EditEvent | DeleteEvent | AccountDeleteEvent | AccountStatusEvent,
    "scores": ScoreMessage | MergeMessage | ErasureMessage,
    "alerts": AlertMessage,
    "webhook": WebhookBody,
}


def json_schema(name: str) -> dict[str, Any]:
    schema = TypeAdapter(TYPES[name]).json_schema(
        mode="validation" if name == "event" else "serialization"
    )
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}
