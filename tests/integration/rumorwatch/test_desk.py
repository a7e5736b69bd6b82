from dataclasses import replace
from datetime import timedelta

import pytest
import requests

from models.errors import RumorwatchError
from rumorwatch.services.ports import LOOPBACK, listening
from rumorwatch.settings import load_settings
from rumorwatch.web import reading
from rumorwatch.web.access.address import Address
from rumorwatch.web.access.links import sign_in_link
from tests.builders import claim_thread, conversation, delete, disputed, recently
from tests.integration.desk import serving
from tests.sql import column, query

TOKEN = "0123456789abcdef"
VERDICT = {"target": "hot", "verdict": "false", "analyst": "desk"}

client = requests.Session()


@pytest.fixture
def desk(engine):
    with serving(engine) as url:
        client.get(sign_in_link(engine, url))
        yield url


@pytest.fixture
def busy(pipeline, desk):
    old = disputed("old", start=recently() - timedelta(days=30))
    old[0] = replace(old[0], text="Reports say that 100% of the ballots were burnt")
    cake = claim_thread("cake", "I baked a lovely cake today", ["Yum", "Well done", "Nice"])
    pipeline.feed(*old, *cake, *disputed("hot", start=recently()))
    return desk


def listed(desk, **search):
    stories = client.get(f"{desk}/api/stories", search).json()["stories"]
    return [story["thread_id"] for story in stories]


def test_the_queue_ranks_searches_filters_and_pages(busy, monkeypatch):
    assert listed(busy) == listed(busy, show="all") == ["hot", "old", "cake"]
    assert listed(busy, q="BURNT ballots") == listed(busy, q="%") == ["old"]
    assert client.post(f"{busy}/api/verdicts", json=VERDICT).ok
    assert (listed(busy), listed(busy, show="judged")) == (["old", "cake"], ["hot"])
    monkeypatch.setattr(reading, "STORIES_PER_PAGE", 2)
    assert listed(busy, show="all", page=2) == ["cake"]


def test_a_thread_at_an_earlier_moment_has_nothing_later(pipeline, desk):
    posts = conversation("s", 12)
    pipeline.feed(*posts[:6])
    then = client.get(f"{desk}/api/thread", {"id": "s"}).json()
    pipeline.feed(*posts[6:])
    recalled = client.get(f"{desk}/api/thread", {"id": "s", "at": 6}).json()
    assert recalled["n_posts"] == 12
    for name in ("known", "stances"):
        assert recalled[name] == then[name]
    for one, other in zip(recalled["evidence"], then["evidence"], strict=True):
        assert (one["post_id"], one["words"]) == (other["post_id"], other["words"])
    assert recalled["conversation"]["n_items"] == 5


def test_every_page_is_drawn_for_an_empty_install_and_a_retired_thread(pipeline, desk):
    assert "rumorwatch watch bluesky" in client.get(desk).text
    pipeline.feed(*conversation("s", 4), *conversation("orphan", 3)[1:])
    pipeline.feed(delete("s"))
    for name in ("s", "orphan-1"):
        assert "was deleted, or has not arrived" in client.get(f"{desk}/thread?id={name}").text
    assert client.get(f"{desk}/thread?id=nothing").status_code == 404
    assert "/api/verdicts" in client.get(f"{desk}/api/openapi.json").json()["paths"]


def test_a_dead_feed_is_announced_on_every_page(busy, engine):
    query(
        engine,
        "INSERT INTO rumorwatch.sources (name, state, seen_at) "
        "VALUES ('bluesky', 'connected', now() - interval '1 hour')",
    )
    for path in ("/", "/thread?id=hot", "/stories/1", "/health"):
        assert "bluesky is dead" in client.get(busy + path).text


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "elsewhere.test"},
        {"Host": "localhost.elsewhere.test"},
        {"Origin": "http://elsewhere.test"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
    ],
    ids=str,
)
def test_another_site_can_neither_read_nor_post(busy, engine, headers):
    assert client.get(f"{busy}/api/stories", headers=headers).status_code in (403, 421)
    assert not client.post(f"{busy}/api/verdicts", json=VERDICT, headers=headers).ok
    assert column(engine, "SELECT count(*) FROM analytics.verdicts") == [0]


@pytest.mark.parametrize(
    ("name", "value"), [("ADDRESS", "0.0.0.0:80"), ("URL", "https://desk.test")]
)
def test_beyond_loopback_a_token_is_required(monkeypatch, name, value):
    monkeypatch.setenv(f"RUMORWATCH_WEB_{name}", value)
    with pytest.raises(RumorwatchError, match="needs RUMORWATCH_WEB_TOKEN"):
        Address.configured(load_settings())
    monkeypatch.setenv("RUMORWATCH_WEB_TOKEN", TOKEN)
    assert Address.configured(load_settings()).token == TOKEN


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_the_track_box_does_not_reach_into_the_private_network(desk, scheme):
    with listening(LOOPBACK, 0) as private:
        link = f"{scheme}://{LOOPBACK}:{private.getsockname()[1]}/@someone/1"
        answer = client.post(f"{desk}/api/tracks", json={"url": link})
        assert "only from public servers" in answer.json()["detail"]
        private.setblocking(False)
        with pytest.raises(BlockingIOError):
            private.accept()
