import pytest

from tests.acceptance.running import App


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    """`rumorwatch up` with no settings."""
    with App(tmp_path_factory.mktemp("app")).running() as app:
        yield app
