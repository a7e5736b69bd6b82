"""The JSON API. The page's actions go through it too."""

from typing import Annotated, Any

from fastapi import APIRouter, Depends, HTTPException, Path, Query, Request, Response
from pydantic import BaseModel, ConfigDict, Field

from models.conversation.scores import Stance, Verdict
from rumorwatch.services.health import health_report
from rumorwatch.web import reading, responses
from rumorwatch.web.access.guard import COOKIE
from rumorwatch.web.dependencies import Reader, Writer
from rumorwatch.web.tracking import fetch_conversation
from storage.alerts import records as alerts
from storage.reading import reports
from storage.reading.desk import Order, Search, Show
from storage.stories import judgments
from storage.stories.judgments import Signature
from stream.alerts.rules import Duration

router = APIRouter(prefix="/api")

SESSION_S = 30 * 86_400
NAMING = "The id of any post in the thread, or PLATFORM/ID."
Page = Annotated[int, Query(ge=1, le=10**6)]
StoryId = Annotated[int, Path(ge=1, lt=2**63)]


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Signed(Body):
    analyst: str
    reason: str = Field("", description="The grounds, such as a link to a source.")

    @property
    def signature(self) -> Signature:
        return Signature(self.analyst, self.reason)


class NewVerdict(Signed):
    target: str = Field(description=f"story/12, or a thread. {NAMING}")
    on_story: bool = Field(False, description="Judge the whole story that the thread is in now.")
    verdict: Verdict | None = Field(description="Null withdraws the one in force.")


class NewLabel(Signed):
    post: str = Field(description="Its id, or PLATFORM/ID.")
    stance: Stance | None = Field(description="Null withdraws the one in force.")


class Merge(Body):
    stories: list[str] = Field(description="Two or more, each as story/12, or by a thread in it.")


class Split(Body):
    threads: list[str] = Field(min_length=1, description=NAMING)


class Mute(Body):
    thread: str = Field(description=NAMING)
    duration: Duration | None = Field(None, description="Such as 2h. Null is until it is unmuted.")


class Unmute(Body):
    thread: str = Field(description=NAMING)


class Link(Body):
    url: str = Field(max_length=2000, pattern=r"^[^\x00]*$")


class Login(Body):
    token: str


class Done(BaseModel):
    message: str
    subject: str = Field(description="The story, thread or post that it concerned.")


def search_of(
    q: Annotated[str, Query(max_length=200, description="Words that a claim has.")] = "",
    show: Show = "open",
    order: Order = "need",
) -> Search:
    return Search(q, show, order)


Searching = Annotated[Search, Depends(search_of)]


@router.get("/stories")
def queue(connection: Reader, search: Searching, page: Page = 1) -> responses.Queue:
    """The queue: stories ranked by how much they need a look."""
    return reading.read_queue(connection, search, page)


@router.get("/stories/{story_id}")
def story(connection: Reader, story_id: StoryId) -> responses.Story:
    return reading.read_story(connection, story_id)


@router.get("/thread")
def thread(
    connection: Reader,
    id: Annotated[str, Query(description=NAMING)],
    at: Annotated[int | None, Query(ge=1, description="As it stood after so many posts.")] = None,
    layout: reading.Layout = "tree",
    page: Page = 1,
) -> responses.ThreadPage:
    return reading.read_thread(connection, id, at, layout, page)


@router.get("/health")
def health(request: Request) -> dict[str, Any]:
    """The same as `rumorwatch status --json`."""
    return health_report(request.app.state.settings, request.app.state.engine)


@router.post("/verdicts")
def record_verdict(connection: Writer, new: NewVerdict) -> Done:
    subject = judgments.judge(connection, new.target, new.verdict, new.signature, new.on_story)
    return Done(message=f"Verdict {'recorded' if new.verdict else 'withdrawn'}.", subject=subject)


@router.post("/labels")
def record_label(connection: Writer, new: NewLabel) -> Done:
    subject = judgments.label_post(connection, new.post, new.stance, new.signature)
    return Done(message=f"Stance {'corrected' if new.stance else 'restored'}.", subject=subject)


@router.post("/merges")
def merge_stories(connection: Writer, merge: Merge) -> Done:
    story_id = judgments.merge_stories(connection, merge.stories)
    return Done(message="Merged into one story.", subject=f"story/{story_id}")


@router.post("/splits")
def split_story(connection: Writer, split: Split) -> Done:
    story_id = judgments.split_story(connection, split.threads)
    return Done(message="Moved to a story of its own.", subject=f"story/{story_id}")


@router.post("/mutes")
def mute_thread(connection: Writer, mute: Mute) -> Done:
    """Keep a thread's alerts from the webhooks."""
    thread = reports.find_thread(connection, mute.thread)
    alerts.mute(connection, None, thread, mute.duration)
    return Done(message="Alerts muted.", subject=str(thread))


@router.post("/unmutes")
def unmute_thread(connection: Writer, unmute: Unmute) -> Done:
    thread = reports.find_thread(connection, unmute.thread)
    alerts.unmute(connection, None, thread)
    return Done(message="Alerts are on.", subject=str(thread))


@router.post("/tracks")
def track(request: Request, link: Link) -> Done:
    """Fetch a conversation, as `rumorwatch track --once` does."""
    message = "Fetched. New replies follow while `rumorwatch watch` runs for its platform."
    return Done(message=message, subject=fetch_conversation(request.app.state.settings, link.url))


@router.post("/session")
def log_in(request: Request, response: Response, login: Login) -> Done:
    """Trade the token for a cookie. Programs send `Authorization: Bearer TOKEN` instead."""
    guard = request.app.state.guard
    if not guard.is_token(login.token.strip()):
        raise HTTPException(401, "That is not the desk's token.")
    is_https = guard.address.url.startswith("https:")
    response.set_cookie(COOKIE, guard.session, SESSION_S, secure=is_https, httponly=True)
    return Done(message="Signed in.", subject="session")
