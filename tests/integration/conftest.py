from itertools import count

import pytest
from sqlalchemy import text

from rumorwatch.embedded.postgres import EmbeddedPostgres
from rumorwatch.home import Home
from rumorwatch.supervisor import Supervisor
from storage.database import open_database
from storage.schema import migrate
from tests.integration.pipeline import Pipeline

database_numbers = count()


@pytest.fixture(scope="package")
def postgres(tmp_path_factory):
    home = Home(tmp_path_factory.mktemp("postgres"))
    supervisor, server = Supervisor(home), EmbeddedPostgres(home)
    try:
        server.start(supervisor)
        supervisor.wait_until(server.is_ready)
        yield server
    finally:
        supervisor.stop_all()
        server.clean_up()


@pytest.fixture
def empty_database(postgres):
    name = f"test_{next(database_numbers)}"
    admin = open_database(postgres.url)
    with admin.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        connection.execute(text(f"CREATE DATABASE {name}"))
        connection.execute(text(f"ALTER DATABASE {name} SET synchronous_commit = off"))
    admin.dispose()
    engine = open_database(postgres.url.replace("/rumorwatch?", f"/{name}?"))
    yield engine
    engine.dispose()


@pytest.fixture
def engine(empty_database):
    migrate(empty_database)
    return empty_database


@pytest.fixture
def pipeline(engine, scorer):
    return Pipeline(engine, scorer)
