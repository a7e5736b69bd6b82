"""Twitter15 and Twitter16 as the PLAN paper's authors processed them: a thread to a line."""

import html
import json
import re
from datetime import UTC, datetime, timedelta
from pathlib import PurePosixPath
from typing import Any

from models.conversation.post import Post
from models.conversation.scores import Veracity
from models.conversation.structure import TIME_BIN
from models.conversation.text import storable
from models.datasets.corpus import TWITTER_SETS, Corpus

# The same release holds PHEME in this form, with true and false the other way round.
LABELS: dict[str, dict[int, Veracity | None]] = {
    **{name: {0: "false", 1: "true", 2: "unverified", 3: None} for name in TWITTER_SETS},
    "pheme": {0: "true", 1: "false", 2: "unverified"},
}
PARENT, CHILD, UNKNOWN = 0, 1, 5
# Only delays are published, so every source gets this date.
START = datetime(2016, 1, 1, tzinfo=UTC)


def is_wanted(name: PurePosixPath) -> bool:
    """Whether a file is a test fold. Every thread is in one, and training files repeat them."""
    return name.suffix == ".json" and name.name.startswith("test") and "structure" in name.name


def set_name(name: PurePosixPath) -> str:
    for folder in reversed(name.parent.parts):
        if folder.lower() in LABELS:
            return folder.lower()
    raise ValueError(f"it has to be in a folder named {' or '.join(LABELS)}, as labels differ")


def add_thread(corpus: Corpus, data_set: str, folder: str, line: bytes) -> None:
    record = json.loads(line)
    if record["label"] not in LABELS[data_set]:
        raise ValueError(f"the label is not one of {', '.join(map(str, LABELS[data_set]))}")
    # The sets share threads with each other and with PHEME, under other labels and reply ids.
    id = f"{data_set}-{record['id_']}"
    corpus.posts += _posts(id, record)
    corpus.events[id] = data_set
    corpus.veracity[id] = LABELS[data_set][record["label"]]
    fold = re.fullmatch(r"split_(\d+)", folder)
    if fold and data_set in TWITTER_SETS:
        corpus.folds[id] = int(fold[1])


def _posts(thread_id: str, record: dict[str, Any]) -> list[Post]:
    texts = record["tweets"]
    if not (isinstance(texts, list) and texts):
        raise ValueError("tweets must be a list that begins with the source")
    ids = [thread_id, *(f"{thread_id}-{number}" for number in range(1, len(texts)))]
    # Some matrices cover more tweets than the record holds, and some rows are short.
    rows = [(row + [UNKNOWN] * len(ids))[: len(ids)] for row in record["structure"][: len(ids)]]
    if not len(ids) == len(rows) == len(record["time_delay"]):
        raise ValueError("each tweet needs a time_delay and a row of the structure")
    posts = []
    for number, (text, delay) in enumerate(zip(texts, record["time_delay"], strict=True)):
        parent = _parent(rows, number) if number else None
        posts.append(
            Post(
                platform="x",
                id=ids[number],
                parent_id=None if parent is None else ids[parent],
                root_id=thread_id,
                # Milliseconds keep the order within a bin.
                created_at=START + delay * TIME_BIN + timedelta(milliseconds=number),
                text=storable(html.unescape(text)),
            )
        )
    return posts


def _parent(rows: list[list[int]], post: int) -> int | None:
    """The number of a post's parent. Where all its ancestors are marked, that is the last."""
    marked = [other for other, mark in enumerate(rows[post]) if mark == PARENT]
    # About 2,400 links are marked only in the parent's row.
    claiming = [i for i in range(post) if (rows[i][post], rows[post][i]) == (CHILD, UNKNOWN)]
    return max(marked or claiming, default=None)
