"""The TOML file of rules and receivers."""

import tomllib
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from models.errors import RumorwatchError
from stream.alerts.receivers import Receiver
from stream.alerts.rules import DEFAULT_RULES, Rule
from stream.formats.validation import describe


def load_rules(path: Path | None) -> tuple[Rule, ...]:
    """The file's rules or, if it has none, the default ones."""
    return tuple(_entries(path, "rule", Rule)) or DEFAULT_RULES


def load_receivers(path: Path | None, default: Mapping[str, str] | None) -> list[Receiver]:
    """The file's receivers, and the one that the environment describes."""
    receivers, rules = (
        _entries(path, "receiver", Receiver),
        {rule.name for rule in load_rules(path)},
    )
    for receiver in receivers:
        if unknown := set(receiver.rules or ()) - rules:
            raise RumorwatchError(
                f'{path}: receiver "{receiver.name}": there is no rule "{min(unknown)}".'
            )
    if default:
        receivers.append(
            _validate(Receiver, {"name": "default", **default}, "RUMORWATCH_WEBHOOK_*")
        )
        _refuse_repeats(receivers, f"{path} and RUMORWATCH_WEBHOOK_URL: receiver")
    return receivers


def _entries[Entry: (Rule, Receiver)](
    path: Path | None, table: str, kind: type[Entry]
) -> list[Entry]:
    tables = _read(path).get(table, []) if path else []
    if not (isinstance(tables, list) and all(isinstance(fields, dict) for fields in tables)):
        raise RumorwatchError(
            f"{path}: each {table} must start with [[{table}]], in double brackets."
        )
    entries = [
        _validate(kind, fields, f'{path}: {table} "{fields.get("name", number)}"')
        for number, fields in enumerate(tables, 1)
    ]
    _refuse_repeats(entries, f"{path}: {table}")
    return entries


def _read(path: Path) -> dict[str, Any]:
    try:
        document = tomllib.loads(path.read_text("utf-8-sig"))
    except OSError as error:
        raise RumorwatchError(f"Cannot read {path}: {error.strerror}.") from error
    except ValueError as error:
        raise RumorwatchError(f"{path} is not TOML in UTF-8: {error}.") from error
    if not document:
        raise RumorwatchError(f"{path} has no [[rule]] and no [[receiver]].")
    if unknown := document.keys() - {"rule", "receiver"}:
        raise RumorwatchError(f'{path}: "{min(unknown)}" is neither [[rule]] nor [[receiver]].')
    return document


def _validate[Entry: (Rule, Receiver)](
    kind: type[Entry], fields: Mapping[str, Any], where: str
) -> Entry:
    try:
        return kind.model_validate(fields)
    except ValidationError as error:
        cause = describe(error)
        if fields.keys() - kind.model_fields.keys():
            cause += f"; the settings are {', '.join(kind.model_fields)}"
        raise RumorwatchError(f"{where}: {cause}.") from None


def _refuse_repeats[Entry: (Rule, Receiver)](entries: Sequence[Entry], where: str) -> None:
    for name, count in Counter(entry.name for entry in entries).items():
        if count > 1:
            raise RumorwatchError(f'{where} "{name}" is defined twice.')
