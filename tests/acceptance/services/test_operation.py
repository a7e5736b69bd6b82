import json
from operator import itemgetter

import requests
from prometheus_client.parser import text_string_to_metric_families

from tests.acceptance.running import App, eventually
from tests.builders import conversation, delete, write_events
from tests.sql import assert_stored_as_from_scratch

TOKEN = "a-token-of-some-length"


def samples(url):
    text = requests.get(f"{url}/metrics", headers={"Authorization": f"Bearer {TOKEN}"}).text
    families = text_string_to_metric_families(text)
    return {sample.name: sample.value for family in families for sample in family.samples}


def test_monitoring_and_erasing_and_then_a_restore_that_catches_up_from_kafka(tmp_path, predictor):
    early, later = conversation("a", 5), [*conversation("b", 4), delete("a-2")]
    with App(tmp_path, WEB_TOKEN=TOKEN).running() as app:
        url = app.status()["web_url"]
        app.run("replay", write_events(tmp_path / "early.jsonl", early), "--wait")
        answers = [requests.get(url + path) for path in ("/healthz", "/readyz", "/metrics")]
        assert [answer.status_code for answer in answers] == [200, 200, 401]
        eventually(lambda: samples(url).get("rumorwatch_score_delay_seconds_count") == 5)
        expected = {"ready": 1, "lag": 0, "threads": 1, "dead_letters": 0}
        assert {name: samples(url)[f"rumorwatch_{name}"] for name in expected} == expected

        assert "Erased 1 post" in app.run("erase", "--platform=test", "--post=a-4", "--yes").stderr
        app.run("backup", "backup.zip")
        app.run("replay", write_events(tmp_path / "later.jsonl", later), "--wait")
        assert "already running" in app.run("restore", "backup.zip", expect=1).stderr
        assert json.loads((app.home.folder("logs") / "relay.log").read_text())["role"] == "relay"

    assert "no dead letters" in app.run("dead-letters").stderr
    assert "give --replace" in app.run("restore", "backup.zip", expect=1).stderr
    assert "Restored 1 thread" in app.run("restore", "backup.zip", "--replace").stderr
    with app.running():
        eventually(lambda: itemgetter("threads", "lag")(app.status()) == (2, 0))
        assert_stored_as_from_scratch(app.engine, predictor, [*early, *later, delete("a-4")])


def test_bench_gives_ratios_and_keeps_away_from_the_users_own_services(tmp_path):
    app = App(tmp_path, KAFKA="127.0.0.1:1", WEBHOOK_URL="not even a URL")
    lines = app.run("bench", "pipeline", "--posts", "100", "--json").stdout.splitlines()
    first, *rest = map(json.loads, lines)
    assert (first["unit"], first["compared_with"][:12]) == ("replies a second", "the baseline")
    assert first["ratio"] > 0
    assert "Database" in {figure["measure"] for figure in rest}
