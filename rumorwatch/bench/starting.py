"""How long the commands take that people wait for."""

import os
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from statistics import median

from models.errors import RumorwatchError
from rumorwatch.bench.figures import Figure
from rumorwatch.roles import OWN_COMMAND
from rumorwatch.settings import Settings

N_REPEATS = 7


def starting(settings: Settings) -> Iterator[Figure]:
    environment = os.environ | settings.as_environment()
    with _up(environment) as seconds:
        yield Figure("The first `up`, until ready", seconds, "s")
    with _up(environment) as seconds:
        yield Figure("A later `up`", seconds, "s")
        for argument in ("--help", "status"):
            times = [_seconds(argument, environment) for _ in range(N_REPEATS)]
            yield Figure(f"`{argument}`", median(times), "s")


@contextmanager
def _up(environment: dict[str, str]) -> Iterator[float]:
    start = time.perf_counter()
    with subprocess.Popen([*OWN_COMMAND, "up"], env=environment, stdout=subprocess.PIPE) as up:
        try:
            if not (up.stdout and up.stdout.readline()):
                raise RumorwatchError("`rumorwatch up` did not start.")
            yield time.perf_counter() - start
        finally:
            up.terminate()
            up.communicate()


def _seconds(argument: str, environment: dict[str, str]) -> float:
    start = time.perf_counter()
    subprocess.run([*OWN_COMMAND, argument], env=environment, capture_output=True, check=True)
    return time.perf_counter() - start
