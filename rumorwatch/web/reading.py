"""From the database to what the desk shows."""

import heapq
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, Literal

from sqlalchemy import Connection

from models.conversation.post import Post
from models.conversation.scores import N_EVIDENCE, STANCES
from models.conversation.speakers import speaker_of
from models.conversation.thread import Thread, ThreadRef
from rumorwatch.web import responses
from rumorwatch.web.wording import why_ranked
from storage.alerts.records import mutes_in_force
from storage.reading import desk, reports
from storage.stories.moves import last_move
from storage.stories.naming import living_story
from storage.threads.changes import posts_of

Layout = Literal["tree", "time"]

STORIES_PER_PAGE = 25
POSTS_PER_PAGE = 200
# A verdict's form lists so many threads of a story.
THREADS_LISTED = 100
MAX_CHART_POINTS = 300


def read_queue(connection: Connection, search: desk.Search, page: int) -> responses.Queue:
    rows = desk.queue(connection, search, (page - 1) * STORIES_PER_PAGE, STORIES_PER_PAGE)
    if not rows and page > 1:
        return read_queue(connection, search, 1)
    paging = _paging(rows[0]["n_matching"] if rows else 0, STORIES_PER_PAGE, page)
    stories = [{**row, "why": why_ranked(row)} for row in rows]
    return responses.Queue.model_validate({"stories": stories, **paging})


def read_verdicts(connection: Connection, page: int) -> responses.Judgments:
    rows = reports.latest_verdicts(connection, (page - 1) * STORIES_PER_PAGE, STORIES_PER_PAGE)
    if not rows and page > 1:
        return read_verdicts(connection, 1)
    paging = _paging(rows[0]["n_matching"] if rows else 0, STORIES_PER_PAGE, page)
    return responses.Judgments.model_validate({"verdicts": rows, **paging})


def read_story(connection: Connection, story_id: int, limit: int | None = None) -> responses.Story:
    story_id = living_story(connection, story_id)
    report = reports.story_report(connection, story_id, limit)
    move = last_move(connection, [story_id])
    return responses.Story.model_validate(
        {
            "story_id": story_id,
            "summary": report.story,
            "judgment": report.verdict,
            "threads": report.threads,
            "history": report.history,
            "seen": report.history[0]["verdict_id"] if report.history else 0,
            "last_move": move and move._asdict(),
        }
    )


def read_thread(
    connection: Connection,
    name: str,
    at: int | None = None,
    layout: Layout = "tree",
    page: int | None = 1,
) -> responses.ThreadPage:
    """A thread's page, as it stood after `at` posts if that is given. No `page` lists all posts."""
    ref = reports.find_thread(connection, name)
    score = reports.thread_score(connection, ref)
    curve = desk.curve_of(connection, ref) if score else []
    posts = _Posts(connection, ref, curve, at)
    evidence = reports.evidence_of(connection, ref, score) if posts.is_whole else []
    story_id = score and score["story_id"]
    suggested_id = score["suggested_verdict_id"] if score else None
    source = posts.thread.source
    return responses.ThreadPage.model_validate(
        {
            **ref._asdict(),
            "source": source and posts.shown(source),
            "model": score and score["model"],
            "judgment": reports.verdict_on(connection, ref),
            "summary": score,
            "suggestion": reports.verdict_by_id(connection, suggested_id),
            "story": story_id and read_story(connection, story_id, THREADS_LISTED),
            "n_posts": len(curve),
            "known": curve[:at][-1] if curve else None,
            "chart": _thinned(curve),
            "stances": posts.stances(),
            "evidence": posts.evidence([row["post_id"] for row in evidence if row["rank"]]),
            "conversation": posts.conversation(layout, page),
            "alerts": desk.alerts_of(connection, ref),
            "is_muted": any(
                mute.thread == ref and not mute.rule for mute in mutes_in_force(connection)
            ),
        }
    )


class _Posts:
    """A thread's posts, as far as they were known at some point."""

    def __init__(
        self,
        connection: Connection,
        ref: ThreadRef,
        curve: Sequence[Mapping[Any, Any]],
        at: int | None,
    ) -> None:
        self.connection = connection
        self.ref = ref
        self.thread = Thread(*ref, posts_of(connection, ref))
        self.readings = desk.readings_of(connection, ref)
        self.positions = {point["post_id"]: point["n_posts"] for point in curve[:at]}
        self.is_whole = len(self.positions) == len(curve)
        counted = (post for post in self.thread.timeline if post.id in self.positions)
        self.attention = {post.id: self.readings[post.id]["attention"] or 0 for post in counted}
        self.total_attention = sum(self.attention.values())
        self.replies = [self.thread.posts[id] for id in self.attention if id != ref.thread_id]

    def shown(self, post: Post, depth: int = 0, words: Any = ()) -> dict[str, Any]:
        reading = self.readings.get(post.id)
        attention = self.attention.get(post.id)
        return {
            "post_id": post.id,
            "parent_id": post.tree_parent_id,
            "depth": depth,
            "position": self.positions.get(post.id),
            "author_id": post.author_id,
            "created_at": post.created_at,
            "text": post.text,
            "url": post.url,
            "is_deleted": post.deleted,
            "stance": reading and reading["stance"],
            "model_stance": reading and reading["model_stance"],
            "attention": attention and attention / self.total_attention,
            # A word has no text once the post has been edited.
            "words": [word for word in words if word["text"]],
        }

    def stances(self) -> dict[str, int]:
        speakers = {(speaker_of(post), self.readings[post.id]["stance"]) for post in self.replies}
        counts = Counter(stance for _, stance in speakers)
        return {stance: counts[stance] for stance in STANCES}

    def evidence(self, stored: list[str]) -> list[dict[str, Any]]:
        """The stored evidence or, for an earlier moment, the replies with the most attention."""
        heeded = (post.id for post in self.replies if self.attention[post.id])
        ids = (
            stored
            if self.is_whole
            else heapq.nlargest(N_EVIDENCE, heeded, self.attention.__getitem__)
        )
        words = desk.words_of_posts(self.connection, self.ref, ids)
        undeleted = (self.thread.posts[id] for id in ids if id in self.attention)
        return [self.shown(post, words=words.get(post.id, ())) for post in undeleted]

    def conversation(self, layout: Layout, page: int | None) -> dict[str, Any]:
        in_order = (
            self.thread.walk() if layout == "tree" else ((1, p) for p in self.thread.timeline)
        )
        listed = [
            (depth, post)
            for depth, post in in_order
            if post.id != self.thread.id and (self.is_whole or post.id in self.positions)
        ]
        size = POSTS_PER_PAGE if page else len(listed) or 1
        paging = _paging(len(listed), size, page or 1)
        chosen = listed[(paging["page"] - 1) * size :][:size]
        return {"posts": [self.shown(post, depth) for depth, post in chosen], **paging}


def _paging(n_items: int, size: int, page: int) -> dict[str, int]:
    n_pages = max(math.ceil(n_items / size), 1)
    return {"n_items": n_items, "n_pages": n_pages, "page": min(page, n_pages)}


def _thinned(curve: Sequence[Any]) -> Sequence[Any]:
    if len(curve) <= MAX_CHART_POINTS:
        return curve
    return [curve[i * (len(curve) - 1) // (MAX_CHART_POINTS - 1)] for i in range(MAX_CHART_POINTS)]
