"""What the API returns. The pages are drawn from the same objects."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field

from models.conversation.scores import Assessment, Stance, Verdict


class Figures(BaseModel):
    assessment: Assessment
    p_rumor: float | None
    p_true: float = Field(description="This and the next two assume a rumor, and sum to 1.")
    p_false: float
    p_unverified: float


class Judgment(BaseModel):
    verdict_id: int
    verdict: Verdict | None = Field(description="Null for a withdrawal, which only a history has.")
    story_id: int | None = Field(description="Null for a verdict that was recorded on one thread.")
    n_threads: int = Field(description="How many threads it covers or, if it has ended, covered.")
    claim: str | None = Field(description="In the analyst's words.")
    analyst: str
    reason: str
    recorded_at: datetime
    is_current: bool
    confirms_id: int | None = Field(description="The verdict whose claim and reason it repeats.")


class ListedJudgment(Judgment):
    thread: str | None = Field(description="One of its threads, as PLATFORM/ID.")
    post_text: str | None = Field(description="That thread's source, unless it is deleted.")


class ThreadSummary(Figures):
    platform: str
    thread_id: str
    claim: str
    n_posts: int
    event_time: datetime
    verdict: Verdict | None
    verdict_id: int | None
    edited_since_verdict: bool
    suggested_verdict: Verdict | None = Field(
        description="Nobody has confirmed it for this thread."
    )
    suggested_verdict_id: int | None


class StorySummary(ThreadSummary):
    """`platform`, `thread_id`, `claim` and the verdicts are those of its lead thread."""

    story_id: int
    n_threads: int
    n_judged: int
    needs_check: bool
    comeback: int = Field(description="Accounts gained since its verdict, if it is back. Else 0.")


class QueueItem(StorySummary):
    authors: int = Field(description="Accounts that have replied, summed over its threads.")
    growth: int = Field(description="Those that first did in the hour before `event_time`.")
    support_authors: int
    deny_authors: int
    query_authors: int
    comment_authors: int
    new_in_last_hour: int = Field(description="Those that first did in the hour before now.")
    posters: int = Field(description="Accounts that posted the claim.")
    copies: int = Field(description="The most accounts that posted it in the same words.")
    followers: int = Field(description="Of the accounts that posted it, where known.")
    why: list[str] = Field(description="What puts it where it is in the queue, in words.")
    is_alerting: bool
    sparkline: list[float] = Field(description="p_rumor along the lead thread.")


class Paging(BaseModel):
    page: int
    n_pages: int
    n_items: int


class Queue(Paging):
    stories: list[QueueItem]


class Judgments(Paging):
    verdicts: list[ListedJudgment]


class Move(BaseModel):
    id: int
    kind: Literal["merge", "split"]
    recorded_at: datetime


class Story(BaseModel):
    story_id: int
    summary: StorySummary | None = Field(description="Null until a scorer has pooled it.")
    judgment: Judgment | None
    threads: list[ThreadSummary] = Field(description="The largest first.")
    history: list[Judgment] = Field(
        description="Its latest verdicts and withdrawals, newest first."
    )
    seen: int = Field(description="Send it back with a verdict, to overwrite none that is newer.")
    last_move: Move | None = Field(description="The merge or split that can be undone.")


class ChartPoint(Figures):
    n_posts: int
    event_time: datetime


class Word(BaseModel):
    start: int
    end: int
    weight: float


class ShownPost(BaseModel):
    post_id: str
    parent_id: str | None
    depth: int
    position: int | None = Field(description="In time order, from 1. Null if it is not counted.")
    author_id: str | None
    created_at: datetime
    text: str
    url: str | None = Field(description="As its producer gave it, so not safe to link unchecked.")
    is_deleted: bool
    stance: Stance | None
    model_stance: Stance | None
    attention: float | None
    words: list[Word] = []


class Conversation(Paging):
    posts: list[ShownPost]


class ThreadAlert(BaseModel):
    rule: str
    status: str
    fired_at: datetime
    reasons: list[str]
    withheld: str | None


class ThreadPage(BaseModel):
    platform: str
    thread_id: str
    source: ShownPost | None
    model: str | None
    judgment: Judgment | None
    summary: ThreadSummary | None = Field(description="Null unless it has a score.")
    suggestion: Judgment | None = Field(description="The verdict that is suggested for it.")
    story: Story | None
    n_posts: int
    known: ChartPoint | None = Field(description="The score at `at`, or the latest.")
    chart: list[ChartPoint] = Field(description="The curve, thinned to at most 300 points.")
    stances: dict[Stance, int] = Field(description="Accounts with a reply of each stance.")
    evidence: list[ShownPost]
    conversation: Conversation
    alerts: list[ThreadAlert]
    is_muted: bool
