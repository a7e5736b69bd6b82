from datetime import UTC, datetime, timedelta

import pytest

from stream.sources.mastodon import source as mastodon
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

OFF = ("disabled", "disabled")


def mastodon_source(server, token=TOKEN, terms=("dam",)):
    return lambda feed: mastodon.MastodonSource(feed, terms, server.url, token, TIMEOUT_S)


def test_mastodon_through_outages_with_edits_deletions_and_private_replies(app):
    with Mastodon("a.test").running() as server:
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
    with Mastodon("b.test").running() as server:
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


@pytest.mark.parametrize("token", [TOKEN, None], ids=["with a token", "without"])
def test_where_the_live_feed_is_off_the_terms_hashtags_are_read(app, token):
    host = f"off-{bool(token)}.test".lower()
    with Mastodon(host).running() as server:
        server.offer(live=OFF)
        source = mastodon_source(server, token, ["dam", "Power cut"])
        with listening(app, f"mastodon:{host}", source, server):
            # The two timelines each keep a position of their own.
            server.post(status("1", "#PowerCut"), status("2", "#dam"), status("3", "reply", "1"))
            server.post(status("4", "#cats"))
            wait_for(app, f"1@{host}", ["#PowerCut", "reply"])
            wait_for(app, f"2@{host}", ["#dam"])
            assert source_status(app, f"mastodon:{host}") == (
                "connected",
                "the live feed is off, so only the hashtags of local and remote posts are read",
            )
    assert not is_stored(app, f"4@{host}")


def test_a_live_feed_that_is_partly_turned_off_is_noticed_and_made_up_for(app):
    name, remote = "mastodon:part.test", {"id": "8", "acct": "a@elsewhere.test"}
    with (
        Mastodon("part.test").running() as server,
        listening(app, name, mastodon_source(server), server),
    ):
        server.offer(live=("public", "disabled"))
        server.post(status("1", "#dam", account=remote))
        server.clock.skip(minutes=10)
        wait_for(app, "1@part.test", ["#dam"])
        server.post(status("2", "local dam"))
        wait_for(app, "2@part.test", ["local dam"])
        assert source_status(app, name)[1] == (
            "the live feed of remote posts is off, so only local posts and the hashtags of remote "
            "posts are read"
        )


@pytest.mark.parametrize(
    ("level", "cause", "fix"),
    [("disabled", "is off", "to another"), ("authenticated", "needs a token", "MASTODON_TOKEN")],
)
def test_a_server_that_offers_no_timeline_is_refused_with_the_reason(app, level, cause, fix):
    with Mastodon().running() as server:
        server.offer(live=(level, level), hashtags=OFF)
        user = with_settings(app, MASTODON_SERVER=server.url)
        said = user.run("watch", "mastodon", "dam", expect=1).stderr
    assert (f"{cause}, and no hashtag timeline" in said, fix in said) == (True, True)


def test_a_conversation_that_is_cut_off_short_of_the_limit_is_a_gap(app):
    def conversation(id, n_replies, n_hidden=0):
        replies = [status(str(id + i), "reply", str(id)) for i in range(1, n_replies + 1)]
        for reply in replies[:n_hidden]:
            reply["visibility"] = "private"
        return status(str(id), "dam"), *replies

    with Mastodon("c.test").running() as server:
        server.post(*conversation(100, 61, n_hidden=1), *conversation(200, 70, n_hidden=15))
        server.post(
            status("300", "dam"), *(status(str(i + 1), "deep", str(i)) for i in range(300, 321))
        )
        # All of this one is given.
        server.post(*conversation(400, 60, n_hidden=1))
        with listening(app, "mastodon:c.test", mastodon_source(server, token=None), server):
            for id, replies in {
                100: ["reply"] * 59,
                200: ["reply"] * 45,
                300: ["deep"] * 20,
                400: ["reply"] * 59,
            }.items():
                wait_for(app, f"{id}@c.test", ["dam", *replies])
    assert sorted(gaps(app)) == [
        f"c.test gives only the first replies to {id}@c.test" for id in (100, 200, 300)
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


def test_two_servers_copies_of_a_conversation_are_one_thread(app):
    with Mastodon("home.test").running() as home, Mastodon("away.test").running() as away:
        home.post(status("1", "dam"), status("2", "first", "1"))
        away.post(status("51", "dam"), status("52", "first", "51"), status("53", "second", "52"))
        for own, copy in (("1", "51"), ("2", "52")):
            away.statuses[copy]["url"] = home.statuses[own]["url"]
        with listening(app, "mastodon:home.test", mastodon_source(home, token=None), home):
            wait_for(app, "1@home.test", ["dam", "first"])
        with listening(app, "mastodon:away.test", mastodon_source(away, token=None), away):
            wait_for(app, "1@home.test", ["dam", "first", "second"])
            away.statuses["53"]["in_reply_to_id"] = "51"
            away.delete("52")
            wait_for(app, "1@home.test", ["dam", "second"])
    assert not is_stored(app, "51@away.test", "52@away.test")
