"""PHEME and RumourEval, which share one layout: a folder per thread and a file per post."""

import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

from models.datasets.files import MAX_FILE_BYTES, read_files
from models.datasets.payloads import parse_reddit, parse_tweet
from models.errors import RumorwatchError
from models.post import Post
from models.progress import Track, untracked
from models.scores import STANCES, Stance, Veracity

POST_FOLDERS = {"source-tweets", "reactions", "source-tweet", "replies"}
TRAINING_KEYS = {"rumoureval-subtaskA-train.json", "rumoureval-subtaskA-dev.json", "train-key.json"}
# RumourEval 2019's Twitter dev set is 2017's test set, so neither is ever trained on.
HELD_OUT_KEYS = {"subtaskA.json", "dev-key.json"}
LABEL_FILES = {"annotation.json"} | TRAINING_KEYS | HELD_OUT_KEYS


@dataclass
class Corpus:
    posts: list[Post] = field(default_factory=list)
    # By thread id. A veracity of None marks a non-rumor.
    events: dict[str, str] = field(default_factory=dict)
    veracity: dict[str, Veracity | None] = field(default_factory=dict)
    # By post id.
    stances: dict[str, Stance] = field(default_factory=dict)
    held_out_stances: dict[str, Stance] = field(default_factory=dict)


def read_corpus(
    paths: Iterable[Path], on_bad_record: Callable[[str], None], track: Track = untracked
) -> Corpus:
    """Read data sets into one corpus, reporting each bad file and going on without it."""
    corpus = Corpus()
    for path in paths:
        n_posts = len(corpus.posts)
        for name, content in track(read_files(path, _is_wanted), f"Reading {path.name}"):
            try:
                _add_file(corpus, name, content)
            except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
                where = name if path.is_dir() else f"{path}:{name}"
                cause = f"the field {error} is missing" if isinstance(error, KeyError) else error
                on_bad_record(f"{where}: {cause}")
        if len(corpus.posts) == n_posts:
            raise RumorwatchError(f"{path} holds no PHEME or RumourEval conversations.")
    return corpus


def holds_conversations(path: Path) -> bool:
    """Whether an archive can be read to its end and has posts in it."""
    try:
        return sum(1 for _ in read_files(path, _is_wanted)) > 0
    except RumorwatchError:
        return False


def _is_wanted(name: PurePosixPath) -> bool:
    # Copies made on a Mac hold a ._ file beside each real one.
    is_json = name.suffix == ".json" and not name.name.startswith(".")
    return is_json and (name.parent.name in POST_FOLDERS or name.name in LABEL_FILES)


def _add_file(corpus: Corpus, name: PurePosixPath, content: bytes) -> None:
    if len(content) > MAX_FILE_BYTES:
        raise ValueError(f"the file is larger than {MAX_FILE_BYTES:,} bytes")
    record = json.loads(content)
    if name.name == "annotation.json":
        corpus.veracity[name.parent.name] = _veracity(record)
    elif name.name in LABEL_FILES:
        labels = corpus.stances if name.name in TRAINING_KEYS else corpus.held_out_stances
        key = record.get("subtaskaenglish", record)
        labels.update({id: stance for id, stance in key.items() if stance in STANCES})
    else:
        thread = name.parent.parent
        parse = parse_reddit if "kind" in record else parse_tweet
        if post := parse(record, thread.name):
            corpus.posts.append(post)
        # PHEME's event names outrank RumourEval's, whose test threads have no event folder.
        if thread.parent.name in ("rumours", "non-rumours"):
            corpus.events[thread.name] = thread.parent.parent.name.removesuffix("-all-rnr-threads")
        else:
            corpus.events.setdefault(thread.name, thread.parent.name)


def _veracity(annotation: dict[str, Any]) -> Veracity | None:
    if annotation["is_rumour"] != "rumour":
        return None
    if str(annotation.get("misinformation")) == "1":
        return "false"
    return "true" if str(annotation.get("true")) == "1" else "unverified"
