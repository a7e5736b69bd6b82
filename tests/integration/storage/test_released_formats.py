"""What the released version stored opens whole. tests/stored/0006/README.md says what that is."""

import json
import lzma
import re
from dataclasses import replace
from datetime import UTC, datetime
from importlib.resources import files
from pathlib import Path

import pytest

from models.saved_model import read_model
from storage.database import transact
from storage.schema.migrate import migrate
from storage.upkeep.backup import check_backup, restore_backup
from storage.upkeep.model_versions import unpacked, version_in_use
from stream.formats.inputs import Files
from tests.builders import conversation, post, predictor_of
from tests.integration.pipeline import Pipeline
from tests.sql import assert_stored_as_from_scratch, column, query

STORED = Path(__file__).parents[2] / "stored" / "0006"
SAMPLE = Path(str(files("rumorwatch") / "sample" / "fictional.jsonl"))
MODEL_NAME = "stream-bb4134"


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


def load_dump(engine):
    with engine.begin() as connection:
        dump = lzma.decompress((STORED / "database.sql.xz").read_bytes()).decode()
        connection.connection.cursor().execute(dump)
    # The dump changes its session's settings.
    engine.dispose()
    migrate(engine)


def load_backup(engine):
    check_backup(STORED / "backup.zip")
    migrate(engine)
    transact(engine, restore_backup, STORED / "backup.zip")


@pytest.fixture(params=[load_dump, load_backup])
def upgraded(request, empty_database):
    request.param(empty_database)
    return empty_database


def view_rows(engine, view, columns):
    with engine.begin() as connection:
        connection.exec_driver_sql("SET LOCAL timezone = 'UTC'")
        rows = connection.exec_driver_sql(f"SELECT to_json(v) FROM analytics.{view} v").scalars()
        return [{name: row[name] for name in columns} for row in rows]


def in_order(rows):
    return sorted(rows, key=lambda row: json.dumps(row, sort_keys=True))


def approximately(value):
    """`pytest.approx` for nested JSON."""
    if isinstance(value, dict):
        return {key: approximately(part) for key, part in value.items()}
    if isinstance(value, list):
        return [approximately(part) for part in value]
    return pytest.approx(value, abs=1e-4) if isinstance(value, float) else value


def test_every_row_of_every_view_reads_as_it_did(upgraded):
    # A Mastodon post's id now names its server.
    recorded = {
        path.stem: json_lines(re.sub('"(111[12])"', r'"\1@social.example.org"', path.read_text()))
        for path in STORED.glob("views/*.jsonl")
    }
    assert len(recorded) == 11
    # A story now shows the verdict of its lead thread, wherever that was recorded.
    [ferry] = [story for story in recorded["stories"] if story["thread_id"] == "ferry"]
    ferry |= {"verdict": "true", "verdict_id": 3}
    for view, rows in recorded.items():
        assert in_order(view_rows(upgraded, view, rows[0])) == in_order(rows), view


def test_verdicts_and_labels_take_effect_as_new_ones_would(upgraded, predictor):
    [dam] = column(upgraded, "SELECT claim FROM analytics.threads WHERE thread_id = 'dam'")
    Pipeline(upgraded, predictor).feed(post("copy", text=dam), post("like", text=f"{dam} Run!"))
    judged = (
        "SELECT thread_id, verdict, suggested_verdict FROM analytics.threads WHERE story_id = 1"
    )
    assert set(query(upgraded, judged)) == {
        *((name, "false", None) for name in ("dam", "dam-copy", "reservoir", "copy")),
        ("like", None, "false"),
    }
    labelled = "SELECT stance FROM analytics.curve WHERE post_id IN ('dam-7', 'dam-8') ORDER BY seq"
    assert column(upgraded, labelled) == ["support", "deny"]


def test_mutes_and_the_model_version_survive(upgraded):
    mutes = "SELECT rule, platform, thread_id, until FROM rumorwatch.mutes ORDER BY id"
    assert query(upgraded, mutes) == [
        (None, "fictional", "vault", None),
        ("disputed-rumor", "fictional", "ferry", datetime(2051, 8, 27, 18, 46, 56, 297630, UTC)),
    ]
    assert transact(upgraded, version_in_use) == MODEL_NAME
    with unpacked(upgraded, MODEL_NAME) as folder:
        assert read_model(folder).name == MODEL_NAME


def test_the_pipeline_goes_on(upgraded, predictor):
    pipeline, sample = Pipeline(upgraded, predictor), list(Files([SAMPLE]).read(pytest.fail))
    n_points = "SELECT count(*) FROM analytics.trajectory"
    before = column(upgraded, n_points)
    pipeline.feed(*sample)
    assert column(upgraded, n_points) == before, "a replay was taken for news"

    reply = post("dam-late", "dam", "dam", text="This is false", platform="fictional")
    fresh = conversation("new", 4)
    pipeline.feed(replace(reply, author_id="newcomer"), *fresh)
    dam = "SELECT n_posts, seq, model, verdict FROM analytics.threads WHERE thread_id = 'dam'"
    assert query(upgraded, dam) == [(16, 17, MODEL_NAME, "false")]
    assert column(upgraded, "SELECT count(*) FROM analytics.alerts") == [1]
    assert_stored_as_from_scratch(upgraded, predictor_of(STORED / "model"), fresh)


def test_the_model_gives_the_scores_and_explanations_that_it_gave(command):
    printed = command("score", str(SAMPLE), "--model", str(STORED / "model"), "--json")
    recorded = json_lines((STORED / "scores.jsonl").read_text())
    scores = [{name: score[name] for name in recorded[0]} for score in json_lines(printed)]
    assert scores == approximately(recorded)
