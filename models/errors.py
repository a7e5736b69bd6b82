"""Failures that a user can act on."""


class RumorwatchError(Exception):
    """Its message is one sentence that names the cause, and is shown without a traceback."""


class InvalidRecord(RumorwatchError):
    """One record cannot be used. The records around it still can."""
