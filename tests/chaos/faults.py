"""The faults. Each is given a stage with events in flight, and returns when it has ended."""

import os
import shutil
import subprocess
import time
from contextlib import suppress

import psutil

from rumorwatch.services.home import is_alive
from storage.threads.ingest import lock_platform
from stream.runtime.broker import SESSION_TIMEOUT_S
from tests.acceptance.running import eventually
from tests.chaos.stage import PLATFORM, STALL_TIMEOUT_S, WORKERS
from tests.sql import column, query

DISK_BYTES = 8 * 2**30
N_EVENTS = 50


def kill(*processes):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    eventually(lambda: not any(map(is_alive, processes)))


def any_worker(stage, role=""):
    return stage.app.child(stage.chance.choice([name for name in WORKERS if role in name]))


def kill_ingest(stage):
    kill(any_worker(stage, "ingest"))


def kill_scorer(stage):
    kill(any_worker(stage, "scorer"))


def kill_relay(stage):
    kill(any_worker(stage, "relay"))


def kill_ingest_before_its_commit(stage):
    with stage.app.engine.begin() as connection:
        lock_platform(connection, PLATFORM)
        stage.feed(N_EVENTS)
        time.sleep(2)
        kill(stage.app.child("ingest"), stage.app.child("ingest-2"))


def kill_everything(stage):
    kill(psutil.Process(stage.app.up.pid), *stage.app.family())
    stage.app.up.communicate()
    started = time.monotonic()
    stage.start()
    return started


def freeze_past_a_rebalance(stage):
    worker = any_worker(stage, stage.chance.choice(["ingest", "scorer"]))
    worker.suspend()
    try:
        stage.feed(N_EVENTS)
        time.sleep(SESSION_TIMEOUT_S + 3)
        stage.feed(N_EVENTS)
    finally:
        worker.resume()


def freeze_for_good(stage):
    any_worker(stage).suspend()
    stage.feed(N_EVENTS)
    time.sleep(STALL_TIMEOUT_S)


def hang_for_good(stage):
    flag = f"hang-{stage.chance.choice(['ingest', 'scorer'])}"
    with stage.flag(flag):
        stage.feed(N_EVENTS)
        eventually(lambda: not (stage.flags / flag).exists())
    time.sleep(STALL_TIMEOUT_S)


def join_and_leave(stage):
    role = stage.chance.choice(["ingest", "scorer"])
    newcomer = stage.app.spawn("run", role, stderr=subprocess.DEVNULL)
    try:
        beating = "SELECT 1 FROM rumorwatch.workers WHERE pid = :pid"
        eventually(lambda: stage.feed(1) and column(stage.app.engine, beating, pid=newcomer.pid))
        stage.feed(N_EVENTS)
    finally:
        newcomer.terminate()
        newcomer.wait(60)


def restart_broker(stage):
    broker = stage.app.child("kafka")
    broker.terminate()
    eventually(lambda: not is_alive(broker))


def kill_broker(stage):
    kill(stage.app.child("kafka"))


def crash_postgres(stage):
    server = stage.app.child("postgres")
    kill(*stage.chance.choice([[server], [server, *server.children()], server.children()[-1:]]))


def drop_connections(stage):
    """From the workers' side, to both servers, and then from the side of Postgres."""
    for name in WORKERS:
        (stage.flags / f"drop-{stage.app.child(name).pid}").touch()
    eventually(lambda: not any(stage.flags.glob("drop-*")))
    stage.feed(N_EVENTS)
    others = "backend_type = 'client backend' AND pid <> pg_backend_pid()"
    query(
        stage.app.engine, f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE {others}"
    )


def fill_disk(stage):
    disk = stage.app.folder
    assert os.path.ismount(disk), "only a file system of its own may be filled"
    resize(disk, shutil.disk_usage(disk).used + 64 * 2**20)
    with (disk / "filler").open("wb", buffering=0) as filler:
        for _ in range(8):
            with suppress(OSError):
                while True:
                    filler.write(bytes(2**16))
            # It gives up after 15 seconds if the broker has died.
            if not stage.feed(N_EVENTS // 2):
                break
            time.sleep(0.5)
    (disk / "filler").unlink()
    resize(disk, DISK_BYTES)


def resize(disk, n_bytes):
    subprocess.run(["mount", "-o", f"remount,size={n_bytes}", disk], check=True)


def receiver_down(stage):
    stage.inbox.answers = [503] * 10_000
    stage.feed(N_EVENTS)
    time.sleep(4)
    stage.inbox.answers = []


def crash_parser(stage):
    with stage.flag("parser"):
        stage.feed(N_EVENTS, stage.probes("A poisonous record")[0])
        eventually(lambda: column(stage.app.engine, "SELECT 1 FROM analytics.dead_letters"))
        stage.recover()
    stage.app.run("dead-letters", "resend", "--all")


def crash_model(stage, how="model-raises"):
    """It ends once the thread has been set aside, and the others have been scored."""
    poisoned, *others = stage.probes("A poisonous claim")[:1] + stage.probes()
    done = """
        SELECT count(*) FROM rumorwatch.threads
        WHERE (thread_id = ANY(:others) AND n_posts = 1) OR (thread_id = :id AND retry_at > now())
    """
    ids = {"id": poisoned.id, "others": [other.id for other in others]}
    with stage.flag(how):
        stage.feed(N_EVENTS, poisoned, *others)
        eventually(lambda: column(stage.app.engine, done, **ids) == [1 + len(others)])
        time.sleep(0.5)


def crash_scorer_by_a_thread(stage):
    crash_model(stage, "model-dies")


# How many of each are in a deck. Those that take a minute are rarer.
DECK = {
    **dict.fromkeys((kill_ingest, kill_scorer, kill_relay, crash_postgres, drop_connections), 4),
    **dict.fromkeys((freeze_past_a_rebalance, join_and_leave, receiver_down), 3),
    **dict.fromkeys((kill_ingest_before_its_commit, kill_everything, fill_disk), 2),
    **dict.fromkeys((restart_broker, kill_broker, crash_parser, crash_model), 2),
    **dict.fromkeys((freeze_for_good, hang_for_good, crash_scorer_by_a_thread), 1),
}


def schedule(n_faults, chance, kinds):
    """Whole decks, shuffled, so that every kind comes up."""
    faults = []
    while len(faults) < n_faults:
        deck = [fault for fault in kinds for _ in range(DECK[fault])]
        faults += chance.sample(deck, len(deck))
    return faults[:n_faults]
