"""The desk's pages."""

from typing import Annotated

from fastapi import APIRouter, Depends, Request
from fastapi.responses import HTMLResponse

from rumorwatch.services.health import summary
from rumorwatch.services.health.report import health_report
from rumorwatch.web import api, responses
from rumorwatch.web.dependencies import Pulse
from rumorwatch.web.templating import render
from storage.database import snapshot
from storage.reading import desk, reports

router = APIRouter(include_in_schema=False, default_response_class=HTMLResponse)

N_PROBLEMS_LISTED = 10


@router.get("/")
def queue(
    pulse: Pulse, search: api.Searching, queue: Annotated[responses.Queue, Depends(api.queue)]
) -> str:
    return render("queue", queue=queue, search=search, pulse=pulse)


@router.get("/stories/{story_id}")
def story(pulse: Pulse, story: Annotated[responses.Story, Depends(api.story)]) -> str:
    return render("story", story=story, pulse=pulse)


@router.get("/thread")
def thread(
    pulse: Pulse,
    thread: Annotated[responses.ThreadPage, Depends(api.thread)],
    layout: str = "tree",
) -> str:
    return render("thread", thread=thread, layout=layout, pulse=pulse)


@router.get("/verdicts")
def verdicts(
    pulse: Pulse, listed: Annotated[responses.Judgments, Depends(api.verdicts_in_force)]
) -> str:
    return render("verdicts", listed=listed, pulse=pulse)


@router.get("/health")
def health(request: Request) -> str:
    state, kafka = request.app.state, request.app.state.kafka.latest()
    report = health_report(state.settings, state.engine, kafka)
    with snapshot(state.engine) as connection:
        return render(
            "health",
            report=report,
            dead_letters=desk.latest_dead_letters(connection, N_PROBLEMS_LISTED),
            deliveries=reports.troubled_deliveries(connection)[-N_PROBLEMS_LISTED:],
            pulse=summary.pulse(connection, kafka),
        )
