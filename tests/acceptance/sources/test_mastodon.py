from datetime import UTC, datetime, timedelta

from stream.sources.mastodon import source as mastodon
from stream.sources.selection import having_terms
from tests.acceptance.running import eventually
from tests.acceptance.sources.listening import (
    TIMEOUT_S,
    gaps,
    is_stored,
    listening,
    source_status,
    through_outages,
    wait_for,
    with_settings,
)
from tests.payloads import now, status
from tests.platforms.base import TOKEN
from tests.platforms.mastodon import Mastodon
from tests.sql import query


def mastodon_source(server, token=TOKEN):
    return lambda feed: mastodon.MastodonSource(
        feed, having_terms(["dam"]), server.url, token, TIMEOUT_S
    )


def test_mastodon_through_outages_with_edits_deletions_and_private_replies(app):
    with Mastodon().running() as server:
        server.post(status("1", "before we began"))
        with listening(app, "mastodon:a.test", mastodon_source(server), server):
            claim = status("10", "dam burst")
            server.failures |= {"/context": [429, 404], "/statuses/10": [404]}
            server.post(claim, status("8", "dam, but late"), claim, status("11", "cats"))
            server.post(status("12", "reply", "10"), status("15", "to delete", "10"))
            server.post(
                status("13", "SECRET", "10", visibility="private"), status("14", "below", "13")
            )
            server.post(status("16", "dam SECRET", visibility="unlisted"))
            wait_for(app, "10@a.test", ["dam burst", "reply", "below", "to delete"])
            wait_for(app, "8@a.test", ["dam, but late"])
            through_outages(
                server, "/streaming/public", lambda n: server.post(status(f"2{n}", f"dam {n}"))
            )
            server.post(claim | {"content": "holds", "edited_at": now()})
            server.post(status("12", "edited", "10", edited_at=now()))
            server.delete("15")
            server.delete("8")
            wait_for(app, "10@a.test", ["holds", "edited", "below"])
            wait_for(app, "8@a.test", [])
        server.post(*(status(str(100 + i), "cats") for i in range(90)), status("200", "dam again"))
        with listening(app, "mastodon:a.test", mastodon_source(server), server):
            for id, text in {20: "dam 0", 21: "dam 1", 22: "dam 2", 200: "dam again"}.items():
                wait_for(app, f"{id}@a.test", [text])
    assert not is_stored(app, "11@a.test", "13@a.test", "16@a.test")
    assert gaps(app) == []


def test_mastodon_without_a_token_polls_and_records_what_it_cannot_get(app, monkeypatch):
    monkeypatch.setattr(mastodon, "MAX_PAGES", 1)
    with Mastodon().running() as server:
        # Once the first reply is deleted, the part that is cut off seems to start later.
        earlier = (datetime.now(UTC) - timedelta(seconds=1)).isoformat()
        server.post(status("1", "dam"), status("2", "reply", "1", created_at=earlier))
        server.post(*(status(str(3 + i), "reply", "1") for i in range(69)))
        with listening(app, "mastodon:b.test", mastodon_source(server, token=None), server):
            wait_for(app, "1@b.test", ["dam", *["reply"] * 60])
            server.post(status("1", "dam, edited", edited_at=now()))
            server.delete("2")
            wait_for(app, "1@b.test", ["dam, edited", *["reply"] * 60])
            server.statuses |= {str(i): status(str(i), "cats") for i in range(100, 200)}
            eventually(lambda: len(gaps(app)) == 2, 20)
    assert sorted(reason[:23] for reason in gaps(app)) == [
        "b.test gives only the f",
        "there was too much of t",
    ]


def test_track_follows_by_itself_and_keeps_the_token_from_other_servers(app):
    with Mastodon().running() as server, Mastodon().running() as own:
        server.post(status("1", "claim"), status("2", "reply", "1"), status("3", "deep", "2"))
        user = with_settings(app, MASTODON_SERVER=own.url, MASTODON_TOKEN=TOKEN)
        process, host = user.spawn("track", f"{server.url}/@a/3"), server.url.partition("//")[2]
        try:
            wait_for(app, f"1@{host}", ["claim", "reply", "deep"])
            eventually(lambda: source_status(app, f"mastodon:{host}")[0] == "connected")
            server.post(status("4", "later", "1"))
            query(app.engine, "UPDATE rumorwatch.conversations SET due_at = now()")
            wait_for(app, f"1@{host}", ["claim", "reply", "deep", "later"])
        finally:
            process.terminate()
            process.wait()
        assert {token for *_, token in server.requests} == {None}
