"""Each live source and its real client library, between a local stand-in and the pipeline."""

import json
import signal
import subprocess
import threading
import time
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime, timedelta

import pytest
from kafka import KafkaProducer
from kafka.errors import MessageSizeTooLargeError

from stream.broker import POSTS_TOPIC, Broker, Publisher
from stream.sources import bluesky, failures, feed, http
from stream.sources.mastodon import polling
from stream.sources.mastodon import source as mastodon
from stream.sources.running import keep_listening
from stream.sources.selection import having_terms, is_reply
from stream.sources.x import compliance, intake
from stream.sources.x import source as x
from stream.sources.x.client import XClient
from stream.sources.x.rules import Rules
from stream.sources.x.searches import Searches
from tests.acceptance.running import App, eventually
from tests.builders import NOON
from tests.payloads import comment, jetstream, jetstream_account, now, status, uri, x_post
from tests.platforms.base import CLOSE, DROP, SILENCE, TOKEN
from tests.platforms.bluesky import Bluesky
from tests.platforms.mastodon import Mastodon
from tests.platforms.x import X
from tests.sql import column, query

# Each stands for a way to lose a connection, and the status, if any, that the next try meets.
OUTAGES = [(DROP, None), (CLOSE, 429), (SILENCE, 503)]


@pytest.fixture(autouse=True)
def hurried(monkeypatch, app):
    for table in ("sources", "gaps", "conversations"):
        query(app.engine, f"DELETE FROM rumorwatch.{table}")
    moment = timedelta(seconds=0.2)
    for module, values in {
        http: {"SILENCE_S": 1.5},
        failures.Backoff: {"MAX_WAIT_S": 0.1},
        Rules: {"INTERVAL_S": 0},
        Searches: {"INTERVAL_S": 0},
        intake: {"SETTLING": timedelta(seconds=1.5)},
        compliance.ComplianceCheck: {"INTERVAL_S": 0.2},
        mastodon: {"TIMELINE_INTERVAL_S": 0.1},
        polling: {"REQUEST_INTERVAL_S": 0.01, "SOONEST": moment},
    }.items():
        for name, value in values.items():
            monkeypatch.setattr(module, name, value)


class StoppableFeed(feed.Feed):
    stopping = False

    def advance(self, *arguments, **position):
        super().advance(*arguments, **position)
        if self.stopping:
            raise KeyboardInterrupt

    def wait(self, seconds):
        super().wait(min(seconds, 1))


@contextmanager
def listening(app, name, make_source, stand_in=None):
    def listen():
        with suppress(KeyboardInterrupt):
            keep_listening(source)

    with closing(Publisher(Broker((app.kafka,)))) as publisher:
        source = make_source(StoppableFeed(name, app.engine, publisher))
        (thread := threading.Thread(target=listen)).start()
        try:
            eventually(lambda: source_status(app, name)[0] == "connected", 20)
            yield source
        finally:
            source.feed.stopping = True
            thread.join()
            if stand_in:
                stand_in.stream = None


def source_status(app, name):
    return query(
        app.engine, "SELECT state, detail FROM rumorwatch.sources WHERE name = :n", n=name
    )[0]


def gaps(app):
    return column(app.engine, "SELECT reason FROM rumorwatch.gaps")


def wait_for(app, thread_id, texts):
    def stored():
        sql = "SELECT text FROM analytics.posts WHERE thread_id = :id"
        return sorted(column(app.engine, sql, id=thread_id))

    with suppress(AssertionError):
        eventually(lambda: stored() == sorted(texts), 30)
    assert stored() == sorted(texts)


def is_stored(app, *ids):
    return bool(
        column(app.engine, "SELECT id FROM rumorwatch.posts WHERE id = ANY(:ids)", ids=[*ids])
    )


def through_outages(stand_in, path, post):
    """Call `post` with the number of each outage, while the source is cut off."""
    for number, (end, refusal) in enumerate(OUTAGES):
        stand_in.failures[path] = [refusal] * bool(refusal)
        n_connections, started = stand_in.n_connections, time.monotonic()
        stand_in.push(end)
        post(number)
        eventually(lambda n=n_connections: stand_in.n_connections > n, 30)
        # The stand-ins ask for a second's wait.
        assert not refusal or time.monotonic() - started >= 1


def bluesky_source(server, wanted):
    return lambda feed: bluesky.BlueskySource(feed, wanted, server.jetstream_url, server.url)


def test_bluesky_terms_through_outages_repeats_and_reordering(app):
    with (
        Bluesky().running() as server,
        listening(app, "bluesky", bluesky_source(server, having_terms(["dam"]))),
    ):
        claim = jetstream("b1", "The dam burst")
        server.emit(jetstream("b2", "early", "b1"), jetstream("c1", "cats"), claim, claim)
        server.push(
            "not JSON",
            json.dumps(jetstream("broken") | {"commit": {"collection": "app.bsky.feed.post"}}),
        )
        server.emit(jetstream("c2", "a dam reply", "c1"), jetstream("c1", operation="delete"))
        wait_for(app, uri("b1"), ["The dam burst", "early"])
        through_outages(
            server,
            "/subscribe",
            lambda n: server.emit(jetstream(f"m{n}", f"missed {n}", "b2", "b1")),
        )
        server.emit(
            jetstream("b2", "edited", "b1", operation="update"),
            jetstream("m0", operation="delete"),
            jetstream_account("m1", "deleted"),
            jetstream_account("m2", "deactivated"),
        )
        wait_for(app, uri("b1"), ["The dam burst", "edited", "missed 2"])
    assert not is_stored(app, uri("c1"), uri("c2"))
    assert (gaps(app), source_status(app, "bluesky")) == ([], ("stopped", None))


def test_the_firehose_passes_conversations_with_replies_and_fetches_their_sources(app):
    with Bluesky().running() as server, listening(app, "bluesky", bluesky_source(server, is_reply)):
        server.know(jetstream("old", "from before"))
        server.failures["getPosts"] = [429, 500]
        server.emit(*(jetstream(f"quiet{i}") for i in range(2000)), jetstream("held", "held"))
        server.emit(jetstream("f1", "one", "held"), jetstream("f2", "two", "old"))
        wait_for(app, uri("held"), ["held", "one"])
        wait_for(app, uri("old"), ["from before", "two"])
    assert not is_stored(app, *(uri(f"quiet{i}") for i in range(2000)))


def test_a_position_is_saved_only_once_kafka_has_the_events(app, monkeypatch):
    def fail(_):
        raise MessageSizeTooLargeError

    with Bluesky().running() as server, closing(Publisher(Broker((app.kafka,)))) as publisher:
        server.emit(jetstream("lost", "dam"))
        broken = feed.Feed("bluesky", app.engine, publisher)
        broken.reach(before := datetime.now(UTC) - timedelta(seconds=5), now=True)
        monkeypatch.setattr(publisher, "publish", fail)
        with pytest.raises(MessageSizeTooLargeError):
            keep_listening(bluesky_source(server, having_terms(["dam"]))(broken))
        assert feed.Feed("bluesky", app.engine, publisher).reached == before


def with_settings(app, **settings):
    other = App(app.folder, **settings)
    other.engine = app.engine
    return other


def test_the_commands_resume_after_kill_9_show_gaps_and_track_a_link(app):
    with Bluesky().running() as server:
        user = with_settings(app, BLUESKY_JETSTREAM=server.jetstream_url, BLUESKY_API=server.url)
        long_ago = int((time.time() - 40 * 3600) * 10**6)
        first = user.spawn("watch", "bluesky", "dam")
        try:
            eventually(lambda: server.stream)
            server.emit(jetstream("k1", "dam", time_us=long_ago))
            saved = "SELECT extract(epoch FROM (position->>'watched_until')::timestamptz) * 1000000"
            saved += " FROM rumorwatch.sources"
            eventually(lambda: column(app.engine, saved) == [long_ago])
        finally:
            first.kill()
            first.wait()
        server.stream = None
        server.log = [jetstream("k2", "while it was down", "k1")]
        second = user.spawn("watch", "bluesky", "dam", stderr=subprocess.PIPE)
        try:
            wait_for(app, uri("k1"), ["dam", "while it was down"])
            [source] = app.status()["sources"]
            assert (source["state"], source["n_gaps"]) == ("connected", 1)
            assert "replay does not reach that far back" in app.run("status").stdout
            assert "Another `watch`" in user.run("watch", "bluesky", expect=1).stderr

            chain = [jetstream(f"t{i}", f"t{i}", i and f"t{i - 1}", "t0") for i in range(120)]
            server.know(*chain, jetstream("side", "side", "t0"))
            link = "https://bsky.app/profile/t3.example.org/post/t3"
            assert "running watcher" in user.run("track", link).stderr
            server.emit(jetstream("after", "after", "t5", "t0"))
            wait_for(app, uri("t0"), [*(f"t{i}" for i in range(120)), "side", "after"])
            assert "no such post" in user.run("track", f"{link}x", expect=1).stderr
        finally:
            second.send_signal(signal.SIGTERM)
            _, said = second.communicate(timeout=30)
    assert (second.returncode, "Stopped, after publishing" in said) == (0, True)


def x_source(server, terms=("dam",), daily_cap=1000):
    return lambda feed: x.XSource(feed, list(terms), XClient(TOKEN, server.url), daily_cap)


def follows(server, id):
    return any(f"conversation_id:{id}" in rule["value"] for rule in server.rules)


def test_x_through_outages_with_rules_searches_edits_and_deletions(app, monkeypatch):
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
        monkeypatch.setattr(compliance, "PERIOD", timedelta(0))
        with listening(app, "x", x_source(server), server):
            wait_for(app, "100", [*texts, "while stopped"])
            wait_for(app, "200", ["another dam"])
            monkeypatch.setattr(intake, "QUIET", timedelta(0))
            eventually(lambda: len(server.rules) == 2, 20)
        assert {token for path, _, token in server.requests if path.endswith("load")} == {None}
        assert {"100", "102"} <= set(server.uploaded)
        assert column(app.engine, "SELECT usage FROM rumorwatch.sources") == [server.n_billed]
    assert (is_stored(app, "900"), gaps(app)) == (False, [])


def test_x_stops_reading_at_the_daily_cap_also_after_a_restart(app):
    with X().running() as server:
        with listening(app, "x", x_source(server, daily_cap=12), server) as source:
            server.post(*(x_post(str(300 + i), "dam") for i in range(30)))
            eventually(lambda: source_status(app, "x")[0] == "waiting", 20)
            assert "12 of 12 posts today" in app.run("status").stdout
            assert gaps(app) == ["the daily cap of 12 posts is reached"]
        assert source.feed.n_published == 12
        with pytest.raises(KeyboardInterrupt):
            keep_listening(x_source(server, daily_cap=12)(source.feed))
        assert server.n_connections == 1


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
    earlier = (datetime.now(UTC) - timedelta(hours=1)).isoformat()
    with X().running() as server:
        for id in (500, 600):
            server.post(
                *(x_post(str(id + i), "old", i and str(id), created_at=earlier) for i in range(30))
            )
        with listening(app, "x", x_source(server, terms=(), daily_cap=50), server) as source:
            x_source(server)(feed.Feed("x", app.engine, source.feed.publisher)).fetch("500")
            eventually(lambda: any("start_time" in query for _, query, _ in server.requests), 20)
        assert server.n_billed == 31
        user = with_settings(app, X_TOKEN=TOKEN, X_API=server.url)
        assert "cap of 50" in user.run("track", "https://x.com/a/status/600", expect=1).stderr
    assert gaps(app) == [
        "the conversation 600 is incomplete, as the daily cap of 50 posts is reached"
    ]


def test_x_makes_up_for_what_it_missed_while_kafka_held_it_up(app, monkeypatch):
    monkeypatch.setattr(x, "MAX_STALL_S", 1)
    with X().running() as server, listening(app, "x", x_source(server), server) as source:
        publish = source.feed.publish

        def stalling(reports):
            source.feed.publish = publish
            server.push(DROP)
            server.post(x_post("801", "dam, unheard"))
            time.sleep(3)
            publish(reports)

        source.feed.publish = stalling
        server.post(x_post("800", "dam"))
        wait_for(app, "801", ["dam, unheard"])


def test_the_time_that_track_covers_is_read_again_by_the_next_watch(app):
    with closing(Publisher(Broker((app.kafka,)))) as publisher:

        def opened(is_tracking):
            return feed.Feed("bluesky", app.engine, publisher, is_tracking)

        first, second, third = (NOON + timedelta(hours=hours) for hours in range(3))
        opened(True).reach(first, now=True)
        assert opened(False).reached == first
        opened(False).reach(second, now=True)
        opened(True).reach(third, now=True)
        assert (opened(False).reached, opened(True).reached) == (second, third)


def mastodon_source(server, token=TOKEN):
    return lambda feed: mastodon.MastodonSource(feed, having_terms(["dam"]), server.url, token)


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
        server.post(status("1", "dam"), *(status(str(2 + i), "reply", "1") for i in range(70)))
        with listening(app, "mastodon:b.test", mastodon_source(server, token=None)):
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


def test_a_bad_token_stops_the_command_with_a_clear_message(app):
    with X().running() as x_server, Mastodon().running() as server:
        settings = {"X_API": x_server.url, "MASTODON_SERVER": server.url}
        user = with_settings(app, X_TOKEN="SECRET", MASTODON_TOKEN="SECRET", **settings)
        for platform, setting in (("x", "X_TOKEN"), ("mastodon", "MASTODON_TOKEN")):
            said = user.run("watch", platform, "dam", expect=1).stderr
            assert ("refused the token" in said, f"RUMORWATCH_{setting}" in said) == (True, True)
    sources = app.status()["sources"]
    assert [source["state"] for source in sources] == ["failed"] * 2
    assert "SECRET" not in json.dumps(sources)


def test_raw_payloads_on_the_input_topic(app):
    page = {"data": [x_post("700", "raw"), {"id": "701", "text": "bare"}]}
    with closing(KafkaProducer(bootstrap_servers=app.kafka)) as producer:
        for payload in (page, jetstream("raw", "raw"), status("70", "raw"), comment("c", "raw")):
            producer.send(POSTS_TOPIC, json.dumps(payload).encode()).get()
    for thread_id in ("700", uri("raw"), "70", "s"):
        wait_for(app, thread_id, ["raw"])
    [reason] = column(app.engine, "SELECT reason FROM analytics.dead_letters")
    assert "ask X for tweet.fields" in reason
