"""The `rumorwatch` command."""

import atexit
import gc
import sys

lazy from rumorwatch.cli import main


def run() -> None:
    # By default, collecting garbage takes a tenth of the time that imports do.
    gc.set_threshold(50_000)
    if sys.argv[1:2] == ["status"]:
        # Health checks run it often, and it is over before any garbage matters.
        gc.disable()
        atexit.register(gc.freeze)
    main(prog_name="rumorwatch")


if __name__ == "__main__":
    run()
