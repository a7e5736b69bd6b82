"""Model versions, and which is in use. They are kept here so that every scorer can reach them."""

import io
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from sqlalchemy import Connection, Engine, Row, select
from sqlalchemy.dialects.postgresql import insert

from models.architectures import MODEL_FILES
from models.errors import RumorwatchError
from storage.database import lock, transact
from storage.schema.story_tables import model_switches, model_versions

type AnyRow = Row[*tuple[Any, ...]]


def add_version(connection: Connection, name: str, folder: Path, adapted_from: str | None) -> None:
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as files:
        for file in MODEL_FILES:
            if (folder / file).exists():
                files.writestr(file, (folder / file).read_bytes())
    version = insert(model_versions).values(
        name=name, adapted_from=adapted_from, archive=archive.getvalue()
    )
    connection.execute(version.on_conflict_do_nothing())


@contextmanager
def unpacked(engine: Engine, name: str | None) -> Iterator[Path | None]:
    """Unpack a stored version into a temporary folder. None, the shipped model, yields None."""
    if not name:
        yield None
        return
    query = select(model_versions.c.archive).where(model_versions.c.name == name)
    archive = transact(engine, lambda connection: connection.execute(query).scalar_one())
    with TemporaryDirectory() as folder, zipfile.ZipFile(io.BytesIO(archive)) as files:
        files.extractall(folder)
        yield Path(folder)


def versions(connection: Connection) -> Sequence[AnyRow]:
    query = select(*model_versions.c["name", "adapted_from", "created_at"])
    return connection.execute(query.order_by(model_versions.c.created_at)).all()


def remove_version(connection: Connection, name: str) -> None:
    """Delete a stored version. A rollback that would have led to it leads to the shipped model."""
    lock(connection, "model")
    if name == version_in_use(connection):
        raise RumorwatchError(f"{name} is in use; switch to another version first.")
    if not connection.execute(
        model_versions.delete().where(model_versions.c.name == name)
    ).rowcount:
        raise RumorwatchError(f"There is no stored version {name}; see `rumorwatch models`.")
    switches = model_switches.update().where(model_switches.c.name == name)
    connection.execute(switches.values(name=None))


def version_in_use(connection: Connection) -> str | None:
    latest = _latest_switch(connection)
    return latest.name if latest else None


def was_ever_switched(connection: Connection) -> bool:
    return _latest_switch(connection) is not None


def switch_to(connection: Connection, name: str | None) -> None:
    lock(connection, "model")
    latest = _latest_switch(connection)
    if name != (latest and latest.name):
        connection.execute(
            model_switches.insert().values(name=name, previous_id=latest and latest.id)
        )


def roll_back(connection: Connection) -> str | None:
    """Return to the version before this one. Each further call goes one further back."""
    lock(connection, "model")
    latest = _latest_switch(connection)
    if not (latest and (latest.name or latest.previous_id)):
        raise RumorwatchError("There is no earlier version to go back to.")
    earlier = select(*model_switches.c["name", "previous_id"])
    row = connection.execute(earlier.where(model_switches.c.id == latest.previous_id)).first()
    connection.execute(model_switches.insert().values(row._asdict() if row else {"name": None}))
    return row.name if row else None


def _latest_switch(connection: Connection) -> AnyRow | None:
    query = select(model_switches).order_by(model_switches.c.id.desc()).limit(1)
    return connection.execute(query).first()
