import math

import pytest

from stream.sources import feed
from stream.sources.running import keep_listening
from stream.sources.x import source as x
from stream.sources.x.client import XClient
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
from tests.payloads import x_post
from tests.platforms.base import DROP, TOKEN
from tests.platforms.x import X
from tests.sql import column


def x_source(server, terms=("dam",), daily_cap=1000, max_stall_s=math.inf):
    client = XClient(TOKEN, server.url, TIMEOUT_S)
    return lambda feed: x.XSource(feed, list(terms), client, daily_cap, max_stall_s)


def follows(server, id):
    return any(f"conversation_id:{id}" in rule["value"] for rule in server.rules)


def test_x_through_outages_with_rules_searches_edits_and_deletions(app):
    with X().running() as server:
        users_rules = list(server.rules)
        with listening(app, "x", x_source(server), server):
            claim = x_post("100", "dam burst")
            server.failures["/recent"] = [429]
            # These replies come before their rule does.
            server.post(x_post("101", "first", "100"), claim, claim, x_post("900", "cats"))
            eventually(lambda: follows(server, "100"), 20)
            server.post(x_post("103", "child", "102", "100"), x_post("102", "parent", "100"))
            through_outages(
                server, "/stream", lambda n: server.post(x_post(f"11{n}", f"missed {n}", "100"))
            )
            server.post(x_post("150", "dam holds", edit_history_tweet_ids=["100", "150"]))
            server.post(x_post("151", "to the edit", "150"))
            texts = [
                "dam holds",
                "child",
                "parent",
                "missed 0",
                "missed 1",
                "missed 2",
                "to the edit",
            ]
            wait_for(app, "100", [*texts, "first"])
        assert server.rules == users_rules

        server.post(x_post("160", "while stopped", "100"), x_post("200", "another dam"))
        server.deleted = {"101"}
        server.clock.skip(hours=12)
        with listening(app, "x", x_source(server), server):
            wait_for(app, "100", [*texts, "while stopped"])
            wait_for(app, "200", ["another dam"])
            server.clock.skip(hours=6)
            eventually(lambda: len(server.rules) == 2, 20)
        assert {token for path, _, token in server.requests if path.endswith("load")} == {None}
        assert {"100", "102"} <= set(server.uploaded)
        assert column(app.engine, "SELECT usage FROM rumorwatch.sources") == [server.n_billed]
    assert (is_stored(app, "900"), gaps(app)) == (False, [])


def test_x_stops_reading_at_the_daily_cap_also_after_a_restart(app):
    with X().running() as server:
        with listening(app, "x", x_source(server, daily_cap=38), server) as source:
            server.post(*(x_post(str(300 + i), "dam") for i in range(30)))
            eventually(lambda: source_status(app, "x")[0] == "waiting", 20)
            assert "36 of 38 posts" in app.run("status").stdout
            assert gaps(app) == ["the daily cap, the price of 38 posts, is reached"]
        assert source.feed.n_published == 12
        with pytest.raises(KeyboardInterrupt):
            keep_listening(x_source(server, daily_cap=38)(source.feed))
        assert server.n_connections == 1


def test_searching_x_costs_no_more_than_the_cap_when_every_post_has_another_author(app):
    with X().running() as server:
        replies = (x_post(str(1001 + i), "reply", "1000", author_id=str(i)) for i in range(60))
        server.post(x_post("1000", "claim"), *replies)
        user = with_settings(app, X_TOKEN=TOKEN, X_API=server.url)
        user.run("track", "--daily-cap", "90", "https://x.com/a/status/1000", expect=1)
    # A lookup and two pages of ten. A third could have cost 93 in all.
    assert column(app.engine, "SELECT usage FROM rumorwatch.sources") == [server.n_billed] == [63]
    sizes = [query["max_results"] for path, query, _ in server.requests if "search" in path]
    assert sizes == ["29", "19"]


def test_tracking_a_reply_on_x_fetches_every_page_of_its_conversation(app):
    with X().running() as server:
        replies = [x_post(str(401 + i), f"reply {i}", "400") for i in range(25)]
        server.post(x_post("400", "claim"), *replies)
        user = with_settings(app, X_TOKEN=TOKEN, X_API=server.url)
        assert "show x/400" in user.run("track", "--once", "https://x.com/a/status/407").stderr
        texts = ["claim", *(reply["text"] for reply in replies)]
        wait_for(app, "400", texts)
        with listening(app, "x", x_source(server, terms=()), server):
            server.post(x_post("499", "later", "400"))
            wait_for(app, "400", [*texts, "later"])


def test_a_tracked_x_conversation_is_paid_for_once_and_a_cut_off_one_is_a_gap(app):
    with X().running() as server:
        for id in (500, 600):
            server.post(
                *(x_post(str(id + i), "old", i and str(id)) for i in range(30)), hours_ago=1
            )
        with listening(app, "x", x_source(server, terms=(), daily_cap=80), server) as source:
            x_source(server)(feed.Feed("x", app.engine, source.feed.publisher)).fetch("500")
            eventually(lambda: any("start_time" in query for _, query, _ in server.requests), 20)
        # A lookup and three pages, each with the one author.
        assert server.n_billed == 31 + 2 * 4
        user = with_settings(app, X_TOKEN=TOKEN, X_API=server.url)
        assert (
            "price of 80 posts" in user.run("track", "https://x.com/a/status/600", expect=1).stderr
        )
    assert gaps(app) == [
        "the conversation 600 is incomplete, as the daily cap, the price of 80 posts, is reached"
    ]


def test_x_makes_up_for_what_it_missed_while_kafka_held_it_up(app):
    with (
        X().running() as server,
        listening(app, "x", x_source(server, max_stall_s=x.MAX_STALL_S), server) as source,
    ):
        publish = source.feed.publish

        def stalling(reports):
            source.feed.publish = publish
            server.push(DROP)
            server.post(x_post("801", "dam, unheard"))
            server.clock.skip(minutes=2)
            publish(reports)

        source.feed.publish = stalling
        server.post(x_post("800", "dam"))
        wait_for(app, "801", ["dam, unheard"])
