"""Erasures noted outside the database, so that a restore can repeat them after its loss.

The journal is a folder with a file for each erasure, which holds only its kind, platform and id.
Two journals are joined by copying their files into one folder.
"""

import hashlib
import json
import os
from pathlib import Path
from typing import get_args

from models.atomic_write import replacing
from models.errors import RumorwatchError
from storage.upkeep.mentions import Kind, Mention

JOURNAL_FOLDER = "erasures"


def format_note(erased: Mention) -> bytes:
    return json.dumps(erased._asdict()).encode()


def parse_note(note: bytes, place: str) -> Mention:
    """A damaged note raises `RumorwatchError`, as skipping it could bring a post back."""
    try:
        erased = Mention(**json.loads(note))
    except ValueError, TypeError:
        erased = None
    is_text = erased is not None and all(isinstance(part, str) for part in erased)
    if not (erased and is_text and erased.kind in get_args(Kind.__value__)):
        raise RumorwatchError(f"The note of an erasure in {place} is damaged; mend or remove it.")
    return erased


def add_to_journal(folder: Path, erased: Mention) -> None:
    """Returns once the note is on disk. Noting an erasure again changes nothing."""
    note = format_note(erased)
    with replacing(folder / f"{hashlib.sha256(note).hexdigest()}.json") as draft:
        draft.write_bytes(note)
        _sync(draft)
    _sync(folder)


def read_journal(folder: Path) -> set[Mention]:
    # Unlike glob, iterdir fails on a folder that cannot be read.
    notes = (path for path in folder.iterdir() if path.suffix == ".json")
    return {parse_note(path.read_bytes(), str(path)) for path in notes}


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
