"""The desk's pages."""

from typing import Annotated, Any

from fastapi import APIRouter, Depends, Request
from fastapi.responses import HTMLResponse

from rumorwatch.services.health import pulse
from rumorwatch.web import api, responses
from rumorwatch.web.dependencies import Reader
from rumorwatch.web.templating import render
from storage.database import snapshot
from storage.reading import desk, reports

router = APIRouter(include_in_schema=False, default_response_class=HTMLResponse)

N_PROBLEMS_LISTED = 10


@router.get("/")
def queue(
    connection: Reader, search: api.Searching, queue: Annotated[responses.Queue, Depends(api.queue)]
) -> str:
    return render("queue", queue=queue, search=search, pulse=pulse(connection))


@router.get("/stories/{story_id}")
def story(connection: Reader, story: Annotated[responses.Story, Depends(api.story)]) -> str:
    return render("story", story=story, pulse=pulse(connection))


@router.get("/thread")
def thread(
    connection: Reader,
    thread: Annotated[responses.ThreadPage, Depends(api.thread)],
    layout: str = "tree",
) -> str:
    return render("thread", thread=thread, layout=layout, pulse=pulse(connection))


@router.get("/verdicts")
def verdicts(
    connection: Reader, listed: Annotated[responses.Judgments, Depends(api.verdicts_in_force)]
) -> str:
    return render("verdicts", listed=listed, pulse=pulse(connection))


@router.get("/health")
def health(request: Request, report: Annotated[dict[str, Any], Depends(api.health)]) -> str:
    with snapshot(request.app.state.engine) as connection:
        return render(
            "health",
            report=report,
            dead_letters=desk.latest_dead_letters(connection, N_PROBLEMS_LISTED),
            deliveries=reports.troubled_deliveries(connection)[-N_PROBLEMS_LISTED:],
            pulse=pulse(connection),
        )
