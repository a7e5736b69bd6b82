import json
import re
import traceback
from copy import replace
from datetime import timedelta
from pathlib import Path

import pytest
from click.testing import CliRunner

from models.errors import RumorwatchError
from rumorwatch.cli import main
from rumorwatch.settings import Settings, load_settings

MANUAL = Path(__file__).parents[3] / "docs" / "operation.md"
SECRET = "hunter2-hunter2-hunter2"


@pytest.fixture
def load(monkeypatch):
    def load_with(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(f"RUMORWATCH_{name.removeprefix('RUMORWATCH_')}", value)
        return load_settings()

    return load_with


def test_the_manual_has_a_row_for_each_setting():
    section = MANUAL.read_text().partition("## Settings")[2].partition("\n## ")[0]
    documented = re.findall(r"^\| `(\w+)` \|", section, re.MULTILINE)
    assert documented == [name.upper() for name in Settings.model_fields]


def test_an_empty_variable_is_unset(load):
    settings = load(**{name.upper(): "" for name in Settings.model_fields})
    assert settings.model_fields_set == set()


def test_secrets_are_not_shown(load):
    names = "DATABASE_URL KAFKA_PASSWORD MAVEN_URL WEBHOOK_URL WEBHOOK_SECRET WEB_TOKEN X_TOKEN"
    settings = load(MASTODON_TOKEN=SECRET, **dict.fromkeys(names.split(), SECRET))
    assert settings.x_token == SECRET
    assert SECRET not in f"{settings} {settings!r}"


@pytest.mark.parametrize(
    ("name", "value", "problem"),
    [
        ("RETENTION", "1m", "must be at least 1d; m means minutes"),
        ("STALL_TIMEOUT", "5s", "must be at least 30s"),
        ("ALERT_MAX_AGE", "soon", 'must be a duration like "30s", "5m", "2h" or "1d"'),
        ("KAFKA_PORT", "70000", "must be a number from 1 to 65535"),
        ("KAFKA_SASL_MECHANISM", "md5", "must be one of PLAIN, SCRAM-SHA-256, SCRAM-SHA-512"),
        ("X_DAILY_CAP", "0", "must be a number from 1 to 2147483647"),
        ("X_TOKEN", "hunter2 hunter2", "has a space or a character that no token has"),
        ("WEB_TOKEN", "hunter2", "needs 16 characters at least"),
        ("WEB_ADDRESS", "8750", "must be host:port, like 127.0.0.1:8750"),
        ("WEB_URL", "https://a.test/desk", "must be like https://desk.example.org, no path"),
        ("BLUESKY_JETSTREAM", "https://a.test", "must be an address like wss://example.org"),
        ("MASTODON_SERVER", "a b", "must look like mastodon.social"),
    ],
)
def test_a_wrong_value_is_one_sentence_that_names_the_variable(load, name, value, problem):
    with pytest.raises(RumorwatchError) as raised:
        load(**{name: value})
    assert str(raised.value) == f"RUMORWATCH_{name} {problem}."
    assert "hunter2" not in "".join(traceback.format_exception(raised.value))


def test_a_child_gets_the_same_settings(load, tmp_path):
    inherited = load(
        KAFKA="kafka://a:1, b:2",
        RETENTION="3650d",
        STALL_TIMEOUT="1.5m",
        ALERT_MAX_AGE="0s",
        ALERTS="rules.toml",
        X_DAILY_CAP="7",
        X_TOKEN=f"Bearer {SECRET}",
        MASTODON_SERVER="Example.test",
        WEBHOOK_URL="https://a.test",
    )
    assert (inherited.kafka, inherited.retention) == ("a:1,b:2", timedelta(days=3650))
    settings = replace(inherited, home=tmp_path, webhook_url=None)
    assert dict(load(**settings.as_environment())) == dict(settings)


def test_status_reports_a_wrong_setting_as_json():
    result = CliRunner().invoke(main, ["status", "--json"], env={"RUMORWATCH_KAFKA": "a b"})
    report = json.loads(result.stdout)
    assert (result.exit_code, report["ready"], report["lag"]) == (1, False, None)
    assert report["problems"][0].startswith("RUMORWATCH_KAFKA must be host:port")
