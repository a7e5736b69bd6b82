from datetime import timedelta

import pytest

from stream.sources import failures, http
from stream.sources.mastodon import polling
from stream.sources.mastodon import source as mastodon
from stream.sources.x import compliance, daily_cap
from stream.sources.x.rules import Rules
from stream.sources.x.searches import Searches
from tests.acceptance.running import App
from tests.sql import query


@pytest.fixture(scope="package")
def app(tmp_path_factory):
    """One `rumorwatch up` for all the sources."""
    with App(tmp_path_factory.mktemp("app")).running() as app:
        yield app


@pytest.fixture(autouse=True)
def hurried(monkeypatch, app):
    for table in ("sources", "gaps", "conversations"):
        query(app.engine, f"DELETE FROM rumorwatch.{table}")
    moment = timedelta(seconds=0.2)
    for module, values in {
        http: {"SILENCE_S": 1.5},
        failures.Backoff: {"MAX_WAIT_S": 0.1},
        Rules: {"INTERVAL_S": 0},
        Searches: {"INTERVAL_S": 0},
        daily_cap: {"SETTLING": timedelta(seconds=1.5)},
        compliance.ComplianceCheck: {"INTERVAL_S": 0.2},
        mastodon: {"TIMELINE_INTERVAL_S": 0.1},
        polling: {"REQUEST_INTERVAL_S": 0.01, "SOONEST": moment},
    }.items():
        for name, value in values.items():
            monkeypatch.setattr(module, name, value)
