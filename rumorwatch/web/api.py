"""The JSON API. The page's actions go through it too."""

from typing import Annotated, Any

from fastapi import APIRouter, Depends, Path, Query, Request
from pydantic import BaseModel, ConfigDict, Field

from models.conversation.scores import Stance, Verdict
from models.errors import NotFound
from rumorwatch.services.health.report import health_report
from rumorwatch.terminal.console import counted
from rumorwatch.web import reading, responses
from rumorwatch.web.dependencies import Reader, Writer
from rumorwatch.web.tracking import fetch_conversation
from storage.alerts import records
from storage.reading import reports
from storage.reading.desk import Order, Search, Show
from storage.reading.health import dismiss_watch
from storage.stories import labels, moves, verdicts
from storage.stories.naming import Signature
from stream.alerts.rules import Duration

router = APIRouter(prefix="/api")

NAMING = "The id of any post in the thread, or PLATFORM/ID."
Page = Annotated[int, Query(ge=1, le=10**6)]
RowId = Annotated[int, Field(ge=0, lt=2**63)]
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
    claim: str | None = Field(None, description="The claim in the analyst's words.")
    threads: list[str] | None = Field(
        None, description="For a story: only these threads, and their word-for-word copies."
    )
    excluded: list[str] = Field([], description="For a story: not these threads.")
    seen: RowId | None = Field(
        None, description="The story's `seen`. If a verdict has come since, the answer is 409."
    )


class OnVerdict(Body):
    verdict_id: RowId
    analyst: str


class OnSuggestion(OnVerdict):
    thread: str = Field(description=NAMING)


class NewLabel(Signed):
    post: str = Field(description="Its id, or PLATFORM/ID.")
    stance: Stance | None = Field(description="Null withdraws the one in force.")


class Merge(Body):
    stories: list[str] = Field(description="Two or more, each as story/12, or by a thread in it.")


class Split(Body):
    threads: list[str] = Field(min_length=1, description=NAMING)


class Undo(Body):
    story: str = Field(description="As story/12, or by a thread in it.")
    move_id: RowId | None = Field(None, description="Its `last_move`. If not, the answer is 409.")


class Mute(Body):
    thread: str = Field(description=NAMING)
    duration: Duration | None = Field(None, description="Such as 2h. Null is until it is unmuted.")


class Unmute(Body):
    thread: str = Field(description=NAMING)


class Link(Body):
    url: str = Field(max_length=2000, pattern=r"^[^\x00]*$")


class Dismissal(Body):
    source: str = Field(pattern=r"^[!-~]+$", description="Its name, such as bluesky.")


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


@router.get("/verdicts")
def verdicts_in_force(connection: Reader, page: Page = 1) -> responses.Judgments:
    return reading.read_verdicts(connection, page)


@router.post("/verdicts")
def record_verdict(connection: Writer, new: NewVerdict) -> Done:
    scope = verdicts.Scope(new.target, new.on_story, new.threads, new.excluded, new.seen)
    recorded = verdicts.judge(connection, scope, new.verdict, new.signature, new.claim or "")
    return _done("recorded" if new.verdict else "withdrawn", recorded)


@router.post("/withdrawals")
def withdraw_verdict(connection: Writer, on: OnVerdict) -> Done:
    """Withdraw this verdict. If it has been replaced since, the answer is 409."""
    return _done("withdrawn", verdicts.withdraw(connection, on.verdict_id, Signature(on.analyst)))


@router.post("/renewals")
def renew_verdict(connection: Writer, on: OnVerdict) -> Done:
    """Say that this verdict still stands, after an edit or a comeback."""
    return _done("renewed", verdicts.renew(connection, on.verdict_id, Signature(on.analyst)))


@router.post("/confirmations")
def confirm_suggestion(connection: Writer, on: OnSuggestion) -> Done:
    recorded = verdicts.confirm(connection, on.thread, on.verdict_id, Signature(on.analyst))
    return _done("confirmed", recorded)


@router.post("/rejections")
def reject_suggestion(connection: Writer, on: OnSuggestion) -> Done:
    """Say that the thread makes another claim than this verdict is about."""
    story_id = verdicts.reject(connection, on.thread, on.verdict_id, Signature(on.analyst))
    return Done(message="Rejected. It has a story of its own.", subject=f"story/{story_id}")


def _done(deed: str, recorded: verdicts.Recorded) -> Done:
    extent = counted(len(recorded.threads), "thread")
    return Done(message=f"Verdict {deed} for {extent}.", subject=recorded.subject)


@router.post("/labels")
def record_label(connection: Writer, new: NewLabel) -> Done:
    subject = labels.label_post(connection, new.post, new.stance, new.signature)
    return Done(message=f"Stance {'corrected' if new.stance else 'restored'}.", subject=subject)


@router.post("/merges")
def merge_stories(connection: Writer, merge: Merge) -> Done:
    story_id = moves.merge_stories(connection, merge.stories)
    return Done(message="Merged into one story.", subject=f"story/{story_id}")


@router.post("/splits")
def split_story(connection: Writer, split: Split) -> Done:
    story_id = moves.split_story(connection, split.threads)
    return Done(message="Moved to a story of its own.", subject=f"story/{story_id}")


@router.post("/undos")
def undo_move(connection: Writer, undo: Undo) -> Done:
    """Undo a story's last merge or split."""
    story_ids = moves.undo_move(connection, undo.story, undo.move_id)
    return Done(message="Undone.", subject=f"story/{story_ids[0]}")


@router.post("/mutes")
def mute_thread(connection: Writer, mute: Mute) -> Done:
    """Keep a thread's alerts from the webhooks."""
    thread = reports.find_thread(connection, mute.thread)
    records.mute(connection, None, thread, mute.duration)
    return Done(message="Alerts muted.", subject=str(thread))


@router.post("/unmutes")
def unmute_thread(connection: Writer, unmute: Unmute) -> Done:
    thread = reports.find_thread(connection, unmute.thread)
    records.unmute(connection, None, thread)
    return Done(message="Alerts are on.", subject=str(thread))


@router.post("/tracks")
def track(request: Request, link: Link) -> Done:
    """Fetch a conversation, as `rumorwatch track --once` does."""
    message = "Fetched. New replies follow while `rumorwatch watch` runs for its platform."
    return Done(message=message, subject=fetch_conversation(request.app.state.settings, link.url))


@router.post("/dismissals")
def dismiss_source(connection: Writer, dismissal: Dismissal) -> Done:
    """End the warning of a source that has stopped or failed, until it is watched again."""
    if not dismiss_watch(connection, dismissal.source):
        raise NotFound("No source of that name has stopped or failed.")
    return Done(message="The desk no longer warns of it.", subject=dismissal.source)
