"""The templates, and the few things that they cannot do themselves. All text is escaped."""

import base64
import hashlib
import re
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from models.conversation.thread import ThreadRef
from rumorwatch.terminal.console import counted
from rumorwatch.web import wording
from rumorwatch.web.reading import THREADS_LISTED
from rumorwatch.web.responses import ShownPost, ThreadPage
from storage.stories.verdicts import MAX_CLAIM_CHARACTERS
from stream.formats.messages import thread_path

STATIC = Path(__file__).parent / "static"
WEB_LINK = re.compile(r"https?://[^\s<>\"\\\x00-\x1f]+", re.IGNORECASE)
# It has only whole pairs of brackets, and leaves the sentence its punctuation.
LINK_IN_PROSE = re.compile(r"(https?://(?:[^\s<>\"()]|\([^\s<>\"()]*\))+(?<![.,;:!?'\]]))", re.I)
N_SHADES = 3


def safe_link(url: str | None) -> str | None:
    return url if url and WEB_LINK.fullmatch(url) else None


def highlighted(post: ShownPost) -> Iterator[tuple[str, int]]:
    """The post's text in pieces, each with its shade of attention, 0 for none."""
    strongest, end = max((word.weight for word in post.words), default=0), 0
    for word in sorted(post.words, key=lambda word: word.start):
        if word.start >= end:
            yield post.text[end : word.start], 0
            yield post.text[word.start : word.end], round(N_SHADES * word.weight / (strongest or 1))
            end = word.end
    yield post.text[end:], 0


def polyline(shares: Sequence[float]) -> str:
    """Points in a box of 100 by 100. A single share is a level line."""
    shares = [*shares, *shares] if len(shares) == 1 else shares
    step = 100 / max(len(shares) - 1, 1)
    return " ".join(f"{i * step:.2f},{100 - 100 * share:.1f}" for i, share in enumerate(shares))


def pieces_with_links(text: str) -> Iterator[tuple[str, bool]]:
    for number, piece in enumerate(LINK_IN_PROSE.split(text)):
        yield piece, bool(number % 2)


def with_query(path: str, **parameters: Any) -> str:
    return f"{path}?{urlencode({name: value for name, value in parameters.items() if value})}"


templates = Environment(
    loader=FileSystemLoader(STATIC.with_name("templates")),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
templates.filters |= {
    function.__name__: function
    for function in (
        *(wording.in_words, wording.ago, wording.moment, wording.percent),
        *(counted, highlighted, pieces_with_links, polyline, safe_link),
    )
}
templates.globals |= {
    "wording": wording,
    "THREADS_LISTED": THREADS_LISTED,
    "MAX_CLAIM_CHARACTERS": MAX_CLAIM_CHARACTERS,
    "with_query": with_query,
    "path_of": lambda thread: thread_path(ThreadRef(thread.platform, thread.thread_id)),
}


def render(name: str, **context: Any) -> str:
    return templates.get_template(f"{name}.html").render({"pulse": None, **context})


def report_of(thread: ThreadPage) -> str:
    """A thread's page as one file, which loads nothing and changes nothing."""
    style, script = ((STATIC / name).read_text("utf-8") for name in ("desk.css", "chart.js"))
    hashes = [
        base64.b64encode(hashlib.sha256(part.encode()).digest()).decode()
        for part in (style, script)
    ]
    policy = "default-src 'none'; style-src 'sha256-{}'; script-src 'sha256-{}'".format(*hashes)
    written = {"style": style, "script": script, "policy": policy, "at": datetime.now(UTC)}
    return render("report", thread=thread, written=written)
