import json
import signal
import subprocess
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest
from kafka.errors import MessageSizeTooLargeError

from stream.runtime.broker import Publisher
from stream.sources import bluesky, feed
from stream.sources.running import keep_listening
from stream.sources.selection import having_terms, is_reply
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
from tests.builders import NOON
from tests.integration.desk import serving, signed_in
from tests.payloads import jetstream, jetstream_account, uri
from tests.platforms.bluesky import Bluesky
from tests.sql import column


def bluesky_source(server, wanted):
    return lambda feed: bluesky.BlueskySource(
        feed, wanted, server.jetstream_url, server.url, TIMEOUT_S
    )


@pytest.mark.parametrize("is_newer", [False, True], ids=["older format", "newer format"])
def test_bluesky_terms_through_outages_repeats_and_reordering(app, is_newer):
    # What one run deletes stays deleted, so each has posts of its own.
    v = "new" if is_newer else "old"
    with (
        Bluesky(is_newer).running() as server,
        listening(app, "bluesky", bluesky_source(server, having_terms(["dam"])), server),
    ):
        claim = jetstream(f"{v}b1", "The dam burst")
        server.emit(
            jetstream(f"{v}b2", "early", f"{v}b1"), jetstream(f"{v}c1", "cats"), claim, claim
        )
        server.push(
            "not JSON",
            json.dumps(jetstream("broken") | {"commit": {"collection": "app.bsky.feed.post"}}),
        )
        server.emit(
            jetstream(f"{v}c2", "a dam reply", f"{v}c1"), jetstream(f"{v}c1", operation="delete")
        )
        wait_for(app, uri(f"{v}b1"), ["The dam burst", "early"])
        through_outages(
            server,
            server.path,
            lambda n: server.emit(jetstream(f"{v}m{n}", f"missed {n}", f"{v}b2", f"{v}b1")),
        )
        server.emit(
            jetstream(f"{v}b2", "edited", f"{v}b1", operation="update"),
            jetstream(f"{v}m0", operation="delete"),
            jetstream_account(f"{v}m1", "deleted"),
            jetstream_account(f"{v}m2", "deactivated"),
        )
        wait_for(app, uri(f"{v}b1"), ["The dam burst", "edited"])
        back = jetstream_account(f"{v}m2", None)
        back["account"]["active"] = True
        server.emit(back)
        wait_for(app, uri(f"{v}b1"), ["The dam burst", "edited", "missed 2"])
    assert not is_stored(app, uri(f"{v}c1"), uri(f"{v}c2"))
    assert (gaps(app), source_status(app, "bluesky")) == ([], ("stopped", None))


@pytest.mark.parametrize(
    "message",
    ["not JSON", '{"a format": "yet to come"}', json.dumps(jetstream("u") | {"commit": {"op": 1}})],
    ids=["not JSON", "unknown frames", "unknown commits"],
)
def test_a_stream_that_cannot_be_understood_does_not_look_connected(app, message):
    with (
        Bluesky().running() as server,
        listening(app, "bluesky", bluesky_source(server, is_reply), server) as source,
    ):
        reached = source.feed.reached
        server.push(*[message] * 10, json.dumps(jetstream_account("u", "deactivated")))
        # It stays so on the next connection, which brings no post either.
        eventually(lambda: server.n_connections > 2, 20)
        expected = ("waiting", "no post that Jetstream sends can be understood")
        assert (source_status(app, "bluesky"), source.feed.reached) == (expected, reached)
        eventually(
            lambda: server.emit(jetstream("u")) or source_status(app, "bluesky")[0] == "connected",
            20,
        )


def test_the_firehose_passes_conversations_with_replies_and_fetches_their_sources(app):
    with (
        Bluesky().running() as server,
        listening(app, "bluesky", bluesky_source(server, is_reply), server),
    ):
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

    with Bluesky().running() as server, closing(Publisher(app.broker)) as publisher:
        server.emit(jetstream("lost", "dam"))
        broken = feed.Feed("bluesky", app.engine, publisher)
        before = datetime.now(UTC) - timedelta(seconds=5)
        broken.reach(before, at_once=True)
        monkeypatch.setattr(publisher, "publish", fail)
        with pytest.raises(MessageSizeTooLargeError):
            keep_listening(bluesky_source(server, having_terms(["dam"]))(broken))
        assert feed.Feed("bluesky", app.engine, publisher).reached == before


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


def test_the_time_that_track_covers_is_read_again_by_the_next_watch(app):
    with closing(Publisher(app.broker)) as publisher:

        def opened(is_tracking):
            return feed.Feed("bluesky", app.engine, publisher, is_tracking)

        first, second, third = (NOON + timedelta(hours=hours) for hours in range(3))
        opened(True).reach(first, at_once=True)
        assert opened(False).reached == first
        opened(False).reach(second, at_once=True)
        opened(True).reach(third, at_once=True)
        assert (opened(False).reached, opened(True).reached) == (second, third)


def test_the_desk_tracks_a_pasted_link(app, monkeypatch):
    with Bluesky().running() as server:
        monkeypatch.setenv("RUMORWATCH_HOME", str(app.home.path))
        monkeypatch.setenv("RUMORWATCH_BLUESKY_API", server.url)
        server.know(jetstream("d0", "pasted"), jetstream("d1", "its reply", "d0"))
        link = "https://bsky.app/profile/d1.example.org/post/d1"
        with serving(app.engine) as desk, signed_in(app.engine, desk) as client:
            found, missing = (
                client.post(f"{desk}/api/tracks", json={"url": url}) for url in (link, f"{link}x")
            )
    assert found.json()["subject"] == f"bluesky/{uri('d0')}"
    assert "no such post" in missing.json()["detail"]
    wait_for(app, uri("d0"), ["pasted", "its reply"])
