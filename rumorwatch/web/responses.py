"""What the API returns. The pages are drawn from the same objects."""

from datetime import datetime

from pydantic import BaseModel, Field

from models.conversation.scores import Assessment, Stance, Verdict


class Figures(BaseModel):
    assessment: Assessment
    p_rumor: float | None
    p_true: float = Field(description="This and the next two assume a rumor, and sum to 1.")
    p_false: float
    p_unverified: float


class Judgment(BaseModel):
    verdict: Verdict
    story_id: int | None = Field(description="Null for a verdict on the thread alone.")
    analyst: str
    reason: str
    recorded_at: datetime


class ThreadSummary(Figures):
    platform: str
    thread_id: str
    claim: str
    n_posts: int
    event_time: datetime
    verdict: Verdict | None


class StorySummary(ThreadSummary):
    """`platform`, `thread_id` and `claim` are those of its lead thread."""

    story_id: int
    n_threads: int


class QueueItem(StorySummary):
    authors: int = Field(description="Accounts that have replied, summed over its threads.")
    growth: int = Field(description="Those that first did in the hour before `event_time`.")
    support_authors: int
    deny_authors: int
    query_authors: int
    comment_authors: int
    is_alerting: bool
    sparkline: list[float] = Field(description="p_rumor along the lead thread.")


class Paging(BaseModel):
    page: int
    n_pages: int
    n_items: int


class Queue(Paging):
    stories: list[QueueItem]


class Story(BaseModel):
    story_id: int
    summary: StorySummary | None = Field(description="Null until a scorer has pooled it.")
    judgment: Judgment | None
    threads: list[ThreadSummary] = Field(description="The largest first.")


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
    story: Story | None
    n_posts: int
    known: ChartPoint | None = Field(description="The score at `at`, or the latest.")
    chart: list[ChartPoint] = Field(description="The curve, thinned to at most 300 points.")
    stances: dict[Stance, int] = Field(description="Accounts with a reply of each stance.")
    evidence: list[ShownPost]
    conversation: Conversation
    alerts: list[ThreadAlert]
    is_muted: bool
