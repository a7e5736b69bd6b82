from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from models.streaming.training import written
from tests.builders import predictor_of
from tests.environment import TEST_DATA, forget_settings

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
forget_settings()


@pytest.fixture(autouse=True)
def private_home(tmp_path, monkeypatch):
    monkeypatch.setenv("RUMORWATCH_HOME", str(tmp_path / "home"))


@pytest.fixture(scope="session")
def predictor():
    return predictor_of()


@pytest.fixture
def few_written(monkeypatch):
    """A twentieth of the written examples, as training on them all takes half a minute."""
    every = written._labelled
    monkeypatch.setattr(written, "_labelled", lambda name: list(every(name))[::20])


@pytest.fixture(scope="session")
def public_data():
    if not TEST_DATA:
        pytest.skip("RUMORWATCH_TEST_DATA does not name a folder with the public data sets")
    return Path(TEST_DATA)
