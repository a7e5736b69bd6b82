"""Noticing that a worker is stuck, and what its log says."""

import json
import subprocess
import sys

import pytest

from models.errors import RumorwatchError
from rumorwatch.services import logs, supervisor
from rumorwatch.services.home import Home
from rumorwatch.services.supervisor import Program, Supervisor
from stream.ingest import stall_detector
from stream.runtime.broker import Broker

WATCHED = """
import time
from rumorwatch.logs import log_as
from stream.watchdog import note_progress, start_watchdog, watched
log_as("scorer")
start_watchdog(0.3)
with watched("scoring"):
    for _ in range(30):
        time.sleep(0.05)
        note_progress()
    print("still here", flush=True)
    time.sleep(60)
"""
LEAKY = """
import logging
from rumorwatch.logs import log_as
log_as("relay")
secret = "hunter" + "2"
for _ in range(5):
    logging.getLogger("library").error("Node %d refused %r: %s", 7, secret, OSError(secret))
raise ValueError(secret)
"""


def run(script):
    return subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, timeout=50
    )


def test_a_worker_that_stops_making_progress_exits():
    result = run(WATCHED)
    assert (result.returncode, result.stdout) == (1, "still here\n")
    assert json.loads(result.stderr.splitlines()[0])["message"].startswith("No progress in scoring")


def test_a_worker_that_gives_up_during_the_start_is_quoted(tmp_path):
    keeper = Supervisor(Home(tmp_path))
    keeper.start(Program("scorer", [sys.executable, "-c", WATCHED]))
    with pytest.raises(RumorwatchError, match=r"start scorer: No progress in scoring, .* exits\.$"):
        keeper.wait_until(lambda: False)


@pytest.mark.parametrize("is_starting", [False, True])
def test_a_frozen_worker_is_killed_and_started_again(tmp_path, monkeypatch, is_starting):
    monkeypatch.setattr(supervisor, "INSPECTION_INTERVAL_S", 0.1)
    keeper = Supervisor(Home(tmp_path))
    try:
        keeper.start(Program("idle", ["sleep", "60"], max_idle_s=0.2))
        keeper.start(Program("server", ["sleep", "60"]))
        first = {name: child.process for name, child in keeper.children.items()}
        if is_starting:
            keeper.wait_until(lambda: keeper.children["idle"].process is not first["idle"])
        while keeper.children["idle"].process is first["idle"]:
            keeper.tend()
        assert (first["idle"].poll(), first["server"].poll()) == (-9, None)
    finally:
        keeper.stop_all()


def test_ingest_gives_up_only_when_it_has_work_and_does_none(monkeypatch):
    monkeypatch.setattr(stall_detector, "give_up", sys.exit)
    watcher = stall_detector.StallDetector(Broker(()), stall_timeout_s=0)
    monkeypatch.setattr(watcher, "_has_work", bool)
    for _ in range(3):
        watcher.check(set())
        with watcher.handling():
            watcher.check({1})
            watcher.check({1})
        watcher.check({1})
    watcher.check({1})
    with pytest.raises(SystemExit, match="reading from Kafka"):
        watcher.check({1})


def test_the_log_is_json_without_the_values_that_others_put_in_it():
    stderr = run(LEAKY).stderr
    library, fault = map(json.loads, stderr.splitlines())
    assert "hunter2" not in stderr
    assert (library["role"], library["message"]) == ("relay", "Node 7 refused <str>: <OSError>")
    assert (fault["error"], fault["stack"]) == ("ValueError", ["<string>:8 <module>"])


def test_a_full_log_makes_way_while_its_writer_has_it_open(tmp_path, monkeypatch):
    monkeypatch.setattr(logs, "MAX_LOG_BYTES", 5)
    with (tmp_path / "a.log").open("ab", buffering=0) as file:
        for line in (b"one\n", b"two\n", b"end\n"):
            file.write(line)
            logs.rotate(tmp_path / "a.log")
    assert [path.read_text() for path in sorted(tmp_path.iterdir())] == ["end\n", "one\ntwo\n"]
