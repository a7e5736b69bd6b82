import json
import socket
import subprocess
import sys

import pytest
from click.testing import CliRunner

from rumorwatch.cli import main
from storage.database import public_url
from tests.builders import conversation, delete, post, write_events


def invoke(*arguments, **environment):
    return CliRunner().invoke(
        main, list(map(str, arguments)), env=environment, catch_exceptions=False
    )


@pytest.fixture
def closed_port():
    """Bound, so that nothing else can be there, and not listening."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


def test_score_json_has_the_documented_shape(tmp_path):
    result = invoke(
        "score", write_events(tmp_path / "e", [*conversation("s", 6), delete("s-2")]), "--json"
    )
    line = json.loads(result.stdout)
    assert list(line) == [
        *("platform", "thread_id", "model", "n_posts", "assessment"),
        *("p_rumor", "p_true", "p_false", "p_unverified", "evidence", "posts", "curve"),
        "explanation",
    ]
    assert [p["id"] for p in line["posts"]] == ["s", "s-1", "s-3", "s-4", "s-5"]
    assert sum(p["attention"] for p in line["posts"]) == pytest.approx(1)
    assert [point["n_posts"] for point in line["curve"]] == [1, 2, 3, 4, 5]
    assert (line["n_posts"], line["p_false"]) == (5, pytest.approx(line["curve"][-1]["p_false"]))


def test_score_names_a_bad_line_goes_on_and_fails(tmp_path):
    path = write_events(tmp_path / "events.jsonl", [post("s"), post("orphan", "elsewhere")])
    path.write_bytes(b"{}\n" + path.read_bytes())
    result = invoke("score", path, "--json")
    assert (result.exit_code, json.loads(result.stdout)["assessment"]) == (1, "too_early")
    assert f"{path}:1: it is neither an event nor a payload" in result.stderr
    assert "missing or deleted source: 1 post." in result.stderr


def test_a_post_cannot_drive_the_terminal(tmp_path):
    path = write_events(
        tmp_path / "e", [post("s\x1b[2J", text="\x1b]0;title\x07[bold]x\r\u202ey :smile:")]
    )
    output = invoke("score", path).stdout
    assert " ]0;title [bold]x  y :smile:" in output
    assert not set(output) & set("\x1b\x07\r\u202e")


@pytest.mark.parametrize(
    ("arguments", "environment", "cause"),
    [
        ("score absent.jsonl", {}, "There is no file or folder absent.jsonl."),
        ("score {events} --model absent", {}, "Cannot read the model file absent/model.json"),
        ("score {events}", {"RUMORWATCH_DEVICE": "cuda:99"}, "'cuda:99' is not available"),
        ("replay {events}", {}, "rumorwatch is not running in"),
        (
            "replay {events}",
            {"RUMORWATCH_KAFKA": "127.0.0.1:{port}"},
            "Cannot use Kafka at 127.0.0.1",
        ),
        (
            "replay {events}",
            {"RUMORWATCH_KAFKA": "http://a b"},
            "RUMORWATCH_KAFKA must be host:port",
        ),
        ("show 1", {"RUMORWATCH_DATABASE_URL": "sqlite:///a.db"}, "must look like postgresql://"),
        ("show 1", {"RUMORWATCH_DATABASE_URL": "postgres://me:a@secret@db/x"}, "percent-encoded"),
        (
            "show 1",
            {"RUMORWATCH_DATABASE_URL": "postgres://me:secret@127.0.0.1:{port}/x"},
            "Connection refused",
        ),
    ],
)
def test_a_failure_is_one_sentence(tmp_path, closed_port, arguments, environment, cause):
    events = write_events(tmp_path / "events.jsonl", [post("s")])
    environment = {name: value.format(port=closed_port) for name, value in environment.items()}
    result = invoke(*arguments.format(events=events).split(), **environment)
    assert result.exit_code == 1
    [sentence] = result.stderr.splitlines()
    assert cause in sentence
    assert "secret" not in sentence


def test_status_says_not_ready_when_nothing_runs():
    result = invoke("status", "--json")
    assert (result.exit_code, json.loads(result.stdout)["ready"]) == (1, False)


def test_a_printed_database_url_has_no_password():
    url = "postgresql+psycopg2://me:secret@db:5433/news?password=secret&sslmode=require"
    assert public_url(url) == "postgresql://me@db:5433/news?sslmode=require"


def loaded_by(program):
    """The modules that have been imported when the program ends."""
    report = "import atexit, sys; atexit.register(lambda: print(*sys.modules, file=sys.stderr))"
    command = [sys.executable, "-c", f"{report}\n{program}"]
    return set(subprocess.run(command, capture_output=True, text=True, check=True).stderr.split())


@pytest.mark.parametrize("arguments", [["--help"], ["alerts", "backtest", "--help"]])
def test_help_loads_no_heavy_library(arguments):
    loaded = loaded_by(f"from rumorwatch.cli import main; main({arguments})")
    assert "click" in loaded
    assert loaded.isdisjoint({"torch", "sqlalchemy", "kafka", "numpy", "pydantic", "rich"})


def test_only_the_scorer_imports_torch():
    roles = "stream.ingest.agent, stream.ingest.batch, stream.relay.worker, rumorwatch.web.app"
    assert "torch" not in loaded_by(f"import {roles}, rumorwatch.services.instance")
