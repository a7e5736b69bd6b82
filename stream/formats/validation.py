"""Pydantic's findings as a line that names each field and its fault, and quotes no input."""

from pydantic import ValidationError

PHRASES = {
    "missing": "is missing",
    "extra_forbidden": "is not a known setting",
    "list_type": "must be a list, in square brackets",
    "too_short": "must not be empty",
}


def describe(error: ValidationError) -> str:
    faults = []
    for fault in error.errors():
        message = fault["msg"].removeprefix("Value error, ").removeprefix("Input ")
        # A fault in an item of a list is a sentence of its own.
        field = [f"{name}{':' * (len(fault['loc']) > 1)}" for name in fault["loc"][:1]]
        faults.append(" ".join([*field, PHRASES.get(fault["type"], message)]))
    return "; ".join(faults)
