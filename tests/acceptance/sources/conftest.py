import pytest

from tests.acceptance.running import App
from tests.sql import query


@pytest.fixture(scope="package")
def app(tmp_path_factory):
    """One `rumorwatch up` for all the sources."""
    with App(tmp_path_factory.mktemp("app")).running() as app:
        yield app


@pytest.fixture(autouse=True)
def no_earlier_sources(app):
    for table in ("sources", "gaps", "conversations"):
        query(app.engine, f"DELETE FROM rumorwatch.{table}")
