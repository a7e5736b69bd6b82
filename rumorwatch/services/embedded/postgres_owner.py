"""Who owns the embedded Postgres under root, as which Postgres refuses to run."""

import grp
import os
import pwd
from collections.abc import Callable
from pathlib import Path

from models.errors import RumorwatchError

# Neither useradd nor systemd hands these out, and a rootless container still has them.
SPARE_IDS = range(60_706, 61_184)


def unclaimed_id() -> int:
    """A number that is no account's uid and no group's gid, so no other service runs under it."""
    for number in SPARE_IDS:
        if not (_is_known(pwd.getpwuid, number) or _is_known(grp.getgrgid, number)):
            return number
    raise RumorwatchError("No uid is free for Postgres; run rumorwatch as another user than root.")


def hand_over(folder: Path, owner: int) -> None:
    """Give a folder and all in it to this uid and gid, unless that has been done."""
    if folder.stat().st_uid == owner:
        return
    # Root holds it meanwhile. That shuts the last owner out, and shows if this was cut short.
    os.chown(folder, 0, 0)
    folder.chmod(0o700)
    for parent, folders, files in folder.walk():
        for name in (*folders, *files):
            os.chown(parent / name, owner, owner, follow_symlinks=False)
    os.chown(folder, owner, owner)


def _is_known(look_up: Callable[[int], object], number: int) -> bool:
    try:
        look_up(number)
    except KeyError:
        return False
    return True
