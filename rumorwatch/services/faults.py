"""Saying what an exception was about without its message, which can quote a post or a secret."""

import linecache
import os
import textwrap
import traceback

MAX_CODE_CHARACTERS = 160


def describe_fault(error: BaseException) -> str:
    """Name the exception's type, what it found missing, and the code that raised it.

    All of that comes from source code or from the operating system, and none from data.
    """
    detail = _detail(error)
    description = type(error).__name__ + (f" ({detail})" if detail else "")
    frames = traceback.extract_tb(error.__traceback__)
    if not frames:
        return description
    last = frames[-1]
    code = textwrap.shorten(_code(last), MAX_CODE_CHARACTERS, placeholder=" ...")
    return f"{description} at {last.filename}:{last.lineno}" + (f", in `{code}`" if code else "")


def _detail(error: BaseException) -> str | None:
    if isinstance(error, OSError) and type(error).__module__ == "builtins" and error.errno:
        return os.strerror(error.errno)
    if isinstance(error, ImportError) and error.name:
        return f"importing {error.name}"
    # A name that was given to getattr() may be data, so it must be one that the code spells out.
    if isinstance(error, AttributeError) and error.name in _names_in_code(error):
        return f"{type(error.obj).__name__} has no {error.name}"
    return None


def _names_in_code(error: BaseException) -> set[str]:
    frames = traceback.walk_tb(error.__traceback__)
    return {name for frame, _ in frames for name in frame.f_code.co_names}


def _code(frame: traceback.FrameSummary) -> str:
    first = frame.lineno or 1
    return "".join(linecache.getlines(frame.filename)[first - 1 : frame.end_lineno or first])
