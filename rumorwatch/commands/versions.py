"""`rumorwatch models`."""

from dataclasses import replace
from pathlib import Path

from sqlalchemy import Engine

from models.architectures import SHIPPED_MODEL
from models.errors import RumorwatchError
from rumorwatch.scoring import configured_predictor
from rumorwatch.services.connections import connect_database
from rumorwatch.settings import Settings
from rumorwatch.terminal.console import tell
from storage.database import snapshot, transact
from storage.upkeep import model_versions

SHIPPED = "shipped"


def list_versions(settings: Settings) -> None:
    with snapshot(connect_database(settings)) as connection:
        versions = model_versions.versions(connection)
        in_use = model_versions.version_in_use(connection)
    print(f"{' ' if in_use else '*'} {SHIPPED}")
    for name, adapted_from, created_at in versions:
        origin = f"  adapted from {adapted_from}" if adapted_from else ""
        print(f"{'*' if name == in_use else ' '} {name}  {created_at:%Y-%m-%d %H:%M} UTC{origin}")
    if settings.model:
        tell(f"RUMORWATCH_MODEL keeps a scorer that has it set on {settings.model}.")


def use_version(settings: Settings, name: str) -> None:
    engine = _connect_unpinned(settings)
    stored = {version.name for version in transact(engine, model_versions.versions)}
    if name not in (SHIPPED, *stored):
        name = SHIPPED if _names_the_shipped(name) else _add_folder(settings, engine, name)
    transact(engine, model_versions.switch_to, None if name == SHIPPED else name)
    tell(f"The scorers now use {name}.")


def roll_back(settings: Settings) -> None:
    name = transact(_connect_unpinned(settings), model_versions.roll_back)
    tell(f"The scorers are back on {name or SHIPPED}.")


def remove_version(settings: Settings, name: str) -> None:
    transact(connect_database(settings), model_versions.remove_version, name)
    tell(f"Removed {name}.")


def _connect_unpinned(settings: Settings) -> Engine:
    if settings.model:
        raise RumorwatchError(
            "RUMORWATCH_MODEL pins the model. Unset it, here and for the scorers, to switch "
            "versions; `rumorwatch models use FOLDER` takes its place."
        )
    return connect_database(settings)


def _names_the_shipped(name: str) -> bool:
    from models.saved_model import read_model

    return name == read_model(SHIPPED_MODEL).name


def _add_folder(settings: Settings, engine: Engine, name: str) -> str:
    if not (name and (folder := Path(name)).is_dir()):
        raise RumorwatchError(f"There is no version or folder {name}; see `rumorwatch models`.")
    # Loaded first, as a model that does not load would stop every scorer.
    version = configured_predictor(replace(settings, model=folder)).models.name.partition("+")[0]
    transact(engine, model_versions.add_version, version, folder, None)
    return version
