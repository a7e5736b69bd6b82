"""`rumorwatch models`."""

from copy import replace
from pathlib import Path

import click
lazy from sqlalchemy import Engine

from models.architectures import SHIPPED_MODEL
from rumorwatch.cli.options import pass_settings
lazy from models.errors import RumorwatchError
lazy from models.saved_model import read_model
lazy from rumorwatch.scoring import configured_predictor
lazy from rumorwatch.services.connections import connect_database
lazy from rumorwatch.settings import Settings, load_settings
lazy from rumorwatch.terminal.console import tell
lazy from storage.database import snapshot, transact
lazy from storage.upkeep import model_versions

SHIPPED = "shipped"


@click.group("models", invoke_without_command=True)
@click.pass_context
def versions(context: click.Context) -> None:
    """List the model's versions, or switch between them while the scorers run."""
    if context.invoked_subcommand:
        return
    settings = load_settings()
    with snapshot(connect_database(settings)) as connection:
        stored = model_versions.versions(connection)
        in_use = model_versions.version_in_use(connection)
    print(f"{' ' if in_use else '*'} {SHIPPED}")
    for name, adapted_from, created_at in stored:
        origin = f"  adapted from {adapted_from}" if adapted_from else ""
        print(f"{'*' if name == in_use else ' '} {name}  {created_at:%Y-%m-%d %H:%M} UTC{origin}")
    if settings.model:
        tell(f"RUMORWATCH_MODEL keeps a scorer that has it set on {settings.model}.")


@versions.command()
@click.argument("version")
@pass_settings
def use(settings: Settings, version: str) -> None:
    """Switch to a listed version, or to a folder that `train` wrote."""
    engine = _connect_unpinned(settings)
    stored = {row.name for row in transact(engine, model_versions.versions)}
    if version not in (SHIPPED, *stored):
        version = SHIPPED if _names_the_shipped(version) else _add_folder(settings, engine, version)
    transact(engine, model_versions.switch_to, None if version == SHIPPED else version)
    tell(f"The scorers now use {version}.")


@versions.command()
@pass_settings
def rollback(settings: Settings) -> None:
    """Go back to the version that was in use before this one."""
    name = transact(_connect_unpinned(settings), model_versions.roll_back)
    tell(f"The scorers are back on {name or SHIPPED}.")


@versions.command()
@click.argument("version")
@pass_settings
def remove(settings: Settings, version: str) -> None:
    """Delete a version that is not in use."""
    transact(connect_database(settings), model_versions.remove_version, version)
    tell(f"Removed {version}.")


def _connect_unpinned(settings: Settings) -> Engine:
    if settings.model:
        raise RumorwatchError(
            "RUMORWATCH_MODEL pins the model. Unset it, here and for the scorers, to switch "
            "versions; `rumorwatch models use FOLDER` takes its place."
        )
    return connect_database(settings)


def _names_the_shipped(name: str) -> bool:
    return name == read_model(SHIPPED_MODEL).name


def _add_folder(settings: Settings, engine: Engine, name: str) -> str:
    folder = Path(name)
    if not (name and folder.is_dir()):
        raise RumorwatchError(f"There is no version or folder {name}; see `rumorwatch models`.")
    # Loaded first, as a model that does not load would stop every scorer.
    version = configured_predictor(replace(settings, model=folder)).models.name.partition("+")[0]
    transact(engine, model_versions.add_version, version, folder, None)
    return version
