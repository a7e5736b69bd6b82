"""Replay conversations through real Kafka and Postgres under a seeded schedule of faults."""

import argparse
import os
import random
import shutil
import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from rumorwatch.bench.parts import threads_from
from rumorwatch.bench.workload import in_time_order
from tests.builders import predictor_of
from tests.chaos import faults
from tests.chaos.run import MAX_RECOVERY_S, check, inflict
from tests.chaos.stage import staging
from tests.environment import forget_settings
from tests.sql import row_counts

# A mount that only this run can see, and that ends with it.
OWN_MOUNTS = [
    "unshare",
    "--mount",
    *(["--map-current-user", "--keep-caps"] if os.geteuid() else []),
]


def arguments():
    names = {fault.__name__: fault for fault in faults.DECK}
    parser = argparse.ArgumentParser(prog="python -m tests.chaos", description=__doc__)
    parser.add_argument("--data", type=Path, action="append", help="default: made-up conversations")
    parser.add_argument("--faults", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", choices=names, action="append")
    parser.add_argument("--acknowledge-early", action="store_true", help="the check must then fail")
    parser.add_argument("--logs", type=Path, help="a folder to copy the logs to")
    given = parser.parse_args()
    given.kinds = [names[name] for name in given.only or names]
    return given


def succeeds(*command):
    return shutil.which(command[0]) and not subprocess.run(command, capture_output=True).returncode


def main(given, folder):
    disk = folder / "disk"
    disk.mkdir()
    mount = "mount", "-t", "tmpfs", "-o", f"size={faults.DISK_BYTES}", "tmpfs", disk
    if not (os.environ.get("CHAOS_OWN_MOUNTS") and succeeds(*mount)):
        print("No file system can be mounted here, so the disk is never filled.")
        given.kinds = [kind for kind in given.kinds if kind is not faults.fill_disk]
    posts, times = in_time_order(threads_from(given.data or [], None)), defaultdict(list)
    schedule = faults.schedule(given.faults, random.Random(given.seed), given.kinds)
    try:
        with staging(folder, posts, given.seed, given.acknowledge_early) as stage:
            for number, (name, seconds) in enumerate(inflict(stage, schedule), 1):
                print(f"{number:>4} {name:<30} back in {seconds:4.1f} s", flush=True)
                times[name].append(seconds)
            check(stage, predictor_of())
            print(f"Nothing is lost or doubled: {row_counts(stage.app.engine)}")
            print(f"{len(stage.inbox.alerts):,} alerts were delivered.")
    finally:
        if given.logs:
            shutil.copytree(disk / "home" / "logs", given.logs, dirs_exist_ok=True)
        succeeds("umount", "--lazy", disk)
    for name, own in sorted(times.items()):
        print(
            f"{name:<30} {len(own):>3} times, median {median(own):4.1f} s, most {max(own):4.1f} s"
        )
    if n_slow := sum(seconds > MAX_RECOVERY_S for own in times.values() for seconds in own):
        sys.exit(f"{n_slow} recoveries took over {MAX_RECOVERY_S} seconds.")


if __name__ == "__main__":
    given = arguments()
    if not os.environ.get("CHAOS_OWN_MOUNTS") and succeeds(*OWN_MOUNTS, "true"):
        os.execvpe("unshare", [*OWN_MOUNTS, *sys.orig_argv], os.environ | {"CHAOS_OWN_MOUNTS": "1"})
    forget_settings()
    with TemporaryDirectory() as folder:
        main(given, Path(folder))
