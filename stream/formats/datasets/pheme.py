"""PHEME and RumourEval, which share one layout: a folder per thread and a file per post."""

import json
from pathlib import PurePosixPath
from typing import Any

from models.conversation.scores import STANCES, Veracity
from models.datasets.corpus import Corpus
from stream.formats.platforms import reddit, twitter

POST_FOLDERS = {"source-tweets", "reactions", "source-tweet", "replies"}
TRAINING_KEYS = {"rumoureval-subtaskA-train.json", "rumoureval-subtaskA-dev.json", "train-key.json"}
# RumourEval 2019's Twitter dev set is 2017's test set, so neither is ever trained on.
HELD_OUT_KEYS = {"subtaskA.json", "dev-key.json"}
LABEL_FILES = {"annotation.json"} | TRAINING_KEYS | HELD_OUT_KEYS


def is_wanted(name: PurePosixPath) -> bool:
    return name.suffix == ".json" and (name.parent.name in POST_FOLDERS or name.name in LABEL_FILES)


def add_file(corpus: Corpus, name: PurePosixPath, content: bytes) -> None:
    record = json.loads(content)
    if name.name == "annotation.json":
        corpus.veracity[name.parent.name] = _veracity(record)
        if story := record.get("category"):
            corpus.stories[name.parent.name] = str(story)
    elif name.name in LABEL_FILES:
        labels = corpus.stances if name.name in TRAINING_KEYS else corpus.held_out_stances
        key = record.get("subtaskaenglish", record)
        labels.update({id: stance for id, stance in key.items() if stance in STANCES})
    else:
        thread = name.parent.parent
        if "kind" in record:
            # A file also holds the replies to its post, which have files of their own.
            own = (reddit.split(record) or [])[:1]
            corpus.posts += [reddit.read_post(item, thread.name) for item in own]
        else:
            corpus.posts.append(twitter.read_status(record, thread.name))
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
