"""Noticing that a worker is stuck, and what its log says."""

import json
import subprocess
import sys

import pytest

from models.errors import RumorwatchError
from rumorwatch.services import logs
from rumorwatch.services.home import Home
from rumorwatch.services.supervisor import Program, StartFailure, Supervisor
from rumorwatch.services.temporary_home import temporary_home
from stream.ingest import stall_detector
from stream.runtime.broker import Broker
from tests.clocks import SkippingClock

WATCHED = """
import time
from rumorwatch.services.logs import log_as
from stream.runtime.watchdog import note_progress, start_watchdog, watched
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
from rumorwatch.services.logs import log_as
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
    with pytest.raises(
        RumorwatchError, match=r"start scorer: No progress in scoring, .* exits\. Its"
    ):
        keeper.wait_until(lambda: False)


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("secret.no_padding(secret)", "AttributeError (str has no no_padding)"),
        ("getattr(os, secret)", "AttributeError"),
        ("import absent_library", "ModuleNotFoundError (importing absent_library)"),
        ("open(secret)", "FileNotFoundError (No such file or directory)"),
        ('raise ValueError(f"Bad token {secret}")', "ValueError"),
    ],
)
def test_a_failed_start_names_its_cause_and_a_log_that_lasts(tmp_path, monkeypatch, code, cause):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("SECRET", "hunter2")
    script = tmp_path / "worker.py"
    script.write_text(
        "import os\nfrom rumorwatch.services.logs import log_as\nlog_as('scorer')\n"
        f"secret = os.environ['SECRET']\n{code}"
    )
    with pytest.raises(StartFailure) as raised, temporary_home() as home:
        Supervisor(Home(home)).run(Program("scorer", [sys.executable, str(script)]))
    log = tmp_path / "rumorwatch" / "logs" / "scorer.log"
    assert str(raised.value) == (
        f"Could not start scorer: {cause} at {script}:5, in `{code}`. Its log is {log}"
    )
    assert "hunter2" not in log.read_text()


def test_a_worker_that_keeps_dying_is_restarted_ever_later_until_it_lasts(tmp_path):
    clock = SkippingClock()
    keeper = Supervisor(Home(tmp_path), clock)
    keeper.start(Program("dying", ["false"]))
    delays = []
    for lifetime_s in (0, 0, 0, 0, 0, 0, 60):
        child = keeper.children["dying"]
        child.process.wait()
        clock.sleep(lifetime_s)
        assert keeper.tend() == [child.process.pid]
        delays.append(child.restart_at - clock.monotonic())
        while keeper.children["dying"] is child:
            keeper.tend()
    keeper.stop_all()
    assert delays == pytest.approx([0.5, 1, 2, 4, 5, 5, 0.5], abs=0.2)


@pytest.mark.parametrize("is_starting", [False, True])
def test_a_frozen_worker_is_killed_and_started_again(tmp_path, is_starting):
    keeper = Supervisor(Home(tmp_path), SkippingClock())
    try:
        keeper.start(Program("idle", ["sleep", "60"], max_idle_s=120))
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
    clock = SkippingClock()
    watcher = stall_detector.StallDetector(Broker(()), stall_timeout_s=60, clock=clock)
    monkeypatch.setattr(watcher, "_has_work", bool)
    for _ in range(3):
        watcher.check(set())
        with watcher.handling():
            watcher.check({1})
            clock.sleep(61)
            watcher.check({1})
        watcher.check({1})
    watcher.check({1})
    clock.sleep(30)
    watcher.check({1})
    clock.sleep(31)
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
