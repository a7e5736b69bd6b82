from itertools import count

import pytest
from click.testing import CliRunner
from sqlalchemy import text

from rumorwatch.cli import main
from rumorwatch.services.embedded.postgres import running_postgres
from rumorwatch.services.home import Home
from storage.database import open_database
from storage.schema.migrate import migrate
from tests.integration.pipeline import Pipeline

database_numbers = count()


@pytest.fixture(scope="package")
def postgres(tmp_path_factory):
    with running_postgres(Home(tmp_path_factory.mktemp("postgres"))) as server:
        yield server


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
def pipeline(engine, predictor):
    return Pipeline(engine, predictor)


@pytest.fixture
def command(engine):
    """Runs the command line on the test's database, and returns what it prints."""

    def run(*arguments, expect=0):
        environment = {"RUMORWATCH_DATABASE_URL": engine.url.render_as_string()}
        result = CliRunner().invoke(main, arguments, env=environment, catch_exceptions=False)
        assert result.exit_code == expect, result.output
        return result.stderr if expect else result.stdout

    return run
