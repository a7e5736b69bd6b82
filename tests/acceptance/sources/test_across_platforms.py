import json
from contextlib import closing

from kafka import KafkaProducer

from stream.runtime.broker import POSTS_TOPIC
from tests.acceptance.sources.listening import wait_for, with_settings
from tests.payloads import comment, jetstream, status, uri, x_post
from tests.platforms.mastodon import Mastodon
from tests.platforms.x import X
from tests.sql import column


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
    with closing(KafkaProducer(**app.kafka_config)) as producer:
        for payload in (page, jetstream("raw", "raw"), status("70", "raw"), comment("c", "raw")):
            producer.send(POSTS_TOPIC, json.dumps(payload).encode()).get()
    for thread_id in ("700", uri("raw"), "70@example.org", "s"):
        wait_for(app, thread_id, ["raw"])
    [reason] = column(app.engine, "SELECT reason FROM analytics.dead_letters")
    assert "ask X for tweet.fields" in reason
