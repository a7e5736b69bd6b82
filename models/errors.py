"""Failures that a user can act on."""


class RumorwatchError(Exception):
    """An error for the user: one sentence that names the cause, shown without a traceback."""


class InvalidRecord(RumorwatchError):
    """One record cannot be used. The records around it still can."""


# What reading JSON of the wrong shape can raise.
MALFORMED = ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError


def cause_of_malformed(error: Exception) -> str:
    return f"the field {error} is missing" if isinstance(error, KeyError) else str(error)


class NotFound(RumorwatchError):
    """No post, thread or story has that name."""


class Outdated(RumorwatchError):
    """Someone else has changed it since the user last saw it."""
