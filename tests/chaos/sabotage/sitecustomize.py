"""Plants faults inside the workers of a chaos run. A file in CHAOS_FLAGS turns each one on."""

import importlib.util
import os
import signal
import socket
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

FLAGS = Path(os.environ["CHAOS_FLAGS"])
POISON = "poisonous"


def take(flag):
    """True for the one worker that gets to it first."""
    try:
        (FLAGS / flag).unlink()
    except FileNotFoundError:
        return False
    return True


def hang_if_told(role):
    if take(f"hang-{role}"):
        threading.Event().wait()


def drop_connections_when_told():
    while True:
        time.sleep(0.05)
        for descriptor in os.listdir("/proc/self/fd") if take(f"drop-{os.getpid()}") else ():
            with suppress(OSError), socket.socket(fileno=os.dup(int(descriptor))) as connection:
                if connection.getpeername():
                    connection.shutdown(socket.SHUT_RDWR)


def sabotage_parser():
    from stream.formats import records

    read_record = records.read_record

    def read(record, max_bytes):
        hang_if_told("ingest")
        if POISON.encode() in record and (FLAGS / "parser").exists():
            raise RuntimeError(record)
        return read_record(record, max_bytes)

    records.read_record = read


def sabotage_model():
    from models.serving.predictor import Predictor

    read_posts = Predictor.read

    def read(predictor, posts):
        hang_if_told("scorer")
        for text in (post.text for _, post in posts if POISON in post.text):
            if (FLAGS / "model-dies").exists():
                os.kill(os.getpid(), signal.SIGKILL)
            if (FLAGS / "model-raises").exists():
                raise RuntimeError(text)
        read_posts(predictor, posts)

    Predictor.read = read


def acknowledge_before_the_commit():
    """The agent's own source, with those two steps swapped."""
    spec = importlib.util.find_spec("stream.ingest.agent")
    lines = Path(spec.origin).read_text().splitlines()
    [at] = [number for number, line in enumerate(lines) if "await stream.ack(" in line]
    assert "to_thread(handle" in lines[at - 2]
    lines[at - 3 : at + 1] = lines[at - 1 : at + 1] + lines[at - 3 : at - 1]
    sys.modules[spec.name] = agent = importlib.util.module_from_spec(spec)
    exec("\n".join(lines), vars(agent))


if sys.orig_argv[-2] == "run":
    threading.Thread(target=drop_connections_when_told, daemon=True).start()
    if sys.orig_argv[-1] == "scorer":
        sabotage_model()
    if sys.orig_argv[-1] == "ingest":
        sabotage_parser()
        if (FLAGS / "acknowledge-early").exists():
            acknowledge_before_the_commit()
