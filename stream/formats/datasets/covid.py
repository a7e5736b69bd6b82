"""The COVID-19 rumor set: a table of claims, and a table of flat replies for some of them."""

import csv
import difflib
import html
import io
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import PurePosixPath
from typing import NamedTuple

from models.conversation.post import Post
from models.conversation.scores import STANCES, Stance, Veracity
from models.conversation.text import storable
from models.datasets.corpus import COVID_EVENT, Corpus

CLAIMS = "twitter.csv"
VERACITIES: dict[str, Veracity] = {"T": "true", "F": "false", "U": "unverified"}
TIME = re.compile(r"\w{3} \w{3} \d\d \d\d:\d\d:\d\d \+0000 \d{4}$")
# A claim has no date. It takes that of its first reply or, with no dated reply, this one.
START = datetime(2020, 1, 1, tzinfo=UTC)


class Claim(NamedTuple):
    number: str
    text: str
    veracity: Veracity


class Reply(NamedTuple):
    text: str
    created_at: datetime | None
    stance: Stance | None


def is_wanted(name: PurePosixPath) -> bool:
    is_ours = name.name.lower() == CLAIMS or name.stem.isdigit()
    return name.suffix.lower() == ".csv" and name.parent.name.lower() == "twitter" and is_ours


def read_rows(name: PurePosixPath, content: bytes) -> Iterator[tuple[int, dict[str, str]]]:
    """Yield each row of a table by its column names, with its line number."""
    reader = csv.reader(io.StringIO(content.decode("utf-8-sig"), newline=""))
    rows = (row for row in reader if any(map(str.strip, row)))
    # Two files leave the stance column without a name.
    header = [re.sub(r"^unnamed.*", "stance", cell.strip().lower()) for cell in next(rows, [])]
    is_claims = name.name.lower() == CLAIMS
    needed = ("no.", "label", "content", "source") if is_claims else ("comment", "time", "stance")
    missing = [column for column in needed if column not in header]
    if missing:
        raise ValueError(
            f"the first row lacks {', '.join(missing)} among its comma-separated names"
        )
    for row in rows:
        yield reader.line_num, dict(zip(header, row, strict=False))


class Tables:
    """Collects the rows, which can be joined only once all the files are read."""

    def __init__(self) -> None:
        # By `source`, which is the name of a file of replies.
        self.claims: dict[str, list[Claim]] = defaultdict(list)
        self.replies: dict[str, list[Reply]] = defaultdict(list)

    def add_row(self, name: PurePosixPath, row: dict[str, str]) -> None:
        if name.name.lower() != CLAIMS:
            self.replies[name.stem].append(_reply(row))
        elif veracity := VERACITIES.get(row["label"].strip().upper()):
            claim = Claim(row["no."].strip(), _text(row["content"]), veracity)
            self.claims[row["source"].strip()].append(claim)
        else:
            raise ValueError("the label is not T, F or U")

    def add_to(self, corpus: Corpus) -> None:
        for source, claims in self.claims.items():
            # Some claims share a source. Its replies go to the first, so that none counts twice.
            _add_thread(corpus, claims[0], self.replies[source])
            for claim in claims[1:]:
                _add_thread(corpus, claim, [])


def _reply(row: dict[str, str]) -> Reply:
    text, time = row["comment"], row.get("time", "").strip()
    # In some rows a broken character swallowed the comma between the text and its time.
    swallowed = None if TIME.match(time) else TIME.search(text)
    if swallowed:
        text, time = text[: swallowed.start()], swallowed[0]
    created_at = None
    with suppress(ValueError):
        created_at = datetime.strptime(time, "%a %b %d %H:%M:%S %z %Y")
    spelt = difflib.get_close_matches(row.get("stance", "").strip().lower(), STANCES, 1, 0.8)
    return Reply(_text(text), created_at, next((s for s in STANCES if s in spelt), None))


def _text(cell: str) -> str:
    return storable(html.unescape(cell))


def _add_thread(corpus: Corpus, claim: Claim, replies: list[Reply]) -> None:
    id = f"{COVID_EVENT}-{claim.number}"
    start = min((reply.created_at for reply in replies if reply.created_at), default=START)
    corpus.posts.append(Post("x", id, None, id, start, claim.text))
    corpus.events[id], corpus.veracity[id] = COVID_EVENT, claim.veracity
    seen = set()
    for number, (text, created_at, stance) in enumerate(replies, 1):
        # A row with no time is a scrap of the reply above it, and some replies are listed twice.
        if created_at and (text, created_at) not in seen:
            seen.add((text, created_at))
            corpus.posts.append(Post("x", f"{id}-{number}", id, id, created_at, text))
            if stance:
                corpus.stances[f"{id}-{number}"] = stance
