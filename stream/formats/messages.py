"""What subscribers receive. Messages hold ids, links and scores, and never a post's text."""

from datetime import datetime
from typing import Literal
from urllib.parse import quote

from pydantic import BaseModel, Field

from models.conversation.scores import Assessment, Verdict
from models.conversation.thread import ThreadRef


def thread_path(thread: ThreadRef) -> str:
    """Where the desk shows it."""
    return f"/thread?id={quote(str(thread))}"


class Message(BaseModel):
    version: Literal[1] = Field(default=1, description="Raised only by a breaking change.")
    id: str = Field(description="The same on every repeat of this message, and on no other.")
    platform: str
    thread_id: str
    seq: int = Field(description="Rises with each message about the thread.")


class InStory(Message):
    story_id: int | None = None
    verdict: Verdict | None = Field(default=None, description="An analyst's. It outranks the rest.")
    suggested_verdict: Verdict | None = Field(
        default=None, description="That of another thread of the story. Nobody has confirmed it."
    )


class ScoreMessage(InStory):
    """A thread was rescored, or its verdict changed."""

    type: Literal["score"] = "score"
    model: str
    n_posts: int
    assessment: Assessment
    p_rumor: float | None
    p_true: float | None
    p_false: float | None
    p_unverified: float | None
    story_p_rumor: float | None = None
    story_p_true: float | None = None
    story_p_false: float | None = None
    story_p_unverified: float | None = None
    evidence: list[str] = Field(description="Up to three reply ids, strongest first.")
    url: str | None = Field(description="The link to the source post.")
    trajectory_seq: int = Field(description="The matching `seq` in analytics.trajectory.")
    event_time: datetime
    scored_at: datetime


class MergeMessage(Message):
    """Posts counted in this thread turned out to belong to another."""

    type: Literal["merge"] = "merge"
    post_ids: list[str]
    into_thread_id: str
    retired: bool = Field(description="The source is among them, so no more scores follow.")


class ErasureMessage(Message):
    """Posts were deleted. Drop whatever you hold of them."""

    type: Literal["erasure"] = "erasure"
    post_ids: list[str]
    retired: bool = Field(description="The source is gone, and so are its scores.")


class Denial(BaseModel):
    post_id: str
    url: str | None


class AlertMessage(InStory):
    """A rule began or ceased to hold for a thread."""

    type: Literal["alert"] = "alert"
    alert_id: str = Field(description="Shared by the firing message and its resolved one.")
    status: Literal["firing", "resolved"]
    rule: str
    summary: str
    reasons: list[str] = Field(description="The conditions that were met, with their values.")
    metrics: dict[str, int | float | str | None] = Field(
        description="All that rules can ask about."
    )
    window_seconds: float = Field(description="The period that `metrics.growth` covers.")
    follows_up: str | None = Field(
        default=None, description="In a webhook: the earlier `alert_id` on the same story."
    )
    denials: list[Denial] = Field(description="Up to three, by distinct authors, strongest first.")
    url: str | None = Field(description="The link to the source post.")
    page_url: str | None = Field(default=None, description="The thread's page on the desk.")
    trajectory_seq: int = Field(description="The matching `seq` in analytics.trajectory.")
    event_time: datetime


class AlertGroup(BaseModel):
    rule: str
    alerts: list[AlertMessage]


class WebhookBody(BaseModel):
    """One webhook request: the alerts of one rule that came close together, oldest first."""

    type: Literal["rumorwatch.alerts"] = "rumorwatch.alerts"
    timestamp: datetime = Field(description="The latest `event_time` among the alerts.")
    data: AlertGroup
