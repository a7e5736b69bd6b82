import csv
import json
import random
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy.exc import ProgrammingError

from rumorwatch.cli.operation.demo import SAMPLE
from storage.database import open_database
from storage.schema.tables import metadata
from storage.schema.views import ANALYST_ROLE
from stream.formats.inputs import Files
from tests.builders import disputed, post, scored_from_scratch
from tests.cookbook import RECIPES
from tests.sql import column, query


@pytest.fixture
def analyst(engine):
    return open_database(engine.url.set(username=ANALYST_ROLE).render_as_string())


@pytest.fixture
def sample(pipeline):
    """The demo's conversations, ending just now, and imported in shuffled pieces."""
    posts = list(Files([SAMPLE]).read(pytest.fail))
    shift = datetime.now(UTC) - posts[-1].created_at
    posts = [replace(post, created_at=post.created_at + shift) for post in posts]
    shuffled = random.Random(0).sample(posts, len(posts))
    for start in range(0, len(posts), 8):
        pipeline.feed(*shuffled[start : start + 8])
    return posts


def test_the_cookbook(sample, analyst, predictor):
    answers = {title: query(analyst, sql) for title, sql in RECIPES.items()}
    dam = [post for post in sample if post.root_id == "dam"]
    curve = scored_from_scratch(predictor, dam)["dam"].curve()
    denials = [point for point in curve if point.stance == "deny"]

    assert answers.pop("Most disputed in the last hour")[0][1:3] == ("dam", len(denials))
    assert {row[1]: row[2] for row in answers.pop("Fastest growing")} == {
        "dam": 2,
        "ferry": 3,
        "vault": 3,
        "bread": 1,
    }
    times = {row[1]: row[2] for row in answers.pop("Time to first denial")}
    assert times["dam"] == denials[0].event_time - dam[0].created_at
    assert times["bread"] is None

    early = [post for post in dam if post.created_at <= dam[0].created_at + timedelta(minutes=30)]
    then = scored_from_scratch(predictor, early)["dam"].score().latest
    assert answers.pop("A thread's score at minute 30") == [
        pytest.approx((14, then.assessment, *then.probabilities), abs=1e-5)
    ]
    words = answers.pop("The words behind a score")
    assert [rank for rank, *_ in words] == [1, 2, 3]
    assert all(word in text for *_, text, strongest in words for word in strongest)
    assert list(answers) == ["Verdict flips"]


def test_the_cookbook_finds_a_flip(pipeline, analyst):
    pipeline.feed(*disputed("s", 4))
    pipeline.feed(
        replace(
            post("s", text="Happy birthday, my love"), edited_at=datetime.now(UTC), arrived=False
        )
    )
    [flip] = query(analyst, RECIPES["Verdict flips"])
    assert flip[3:] == ("uncertain", "not_rumor", 5)


def test_the_analyst_can_read_the_views_and_nothing_else(analyst):
    views = column(
        analyst, "SELECT table_name FROM information_schema.views WHERE table_schema = 'analytics'"
    )
    assert [query(analyst, f"SELECT * FROM analytics.{view}") for view in views] == [[]] * 12
    forbidden = [f"SELECT * FROM {table}" for table in metadata.tables]
    for sql in [*forbidden, "DELETE FROM analytics.deliveries", "CREATE TABLE analytics.mine ()"]:
        with pytest.raises(ProgrammingError, match="permission denied"):
            query(analyst, sql)


def test_every_view_and_column_has_a_comment(engine):
    sql = """
        SELECT (obj_description(attrelid), col_description(attrelid, attnum)) IS NOT NULL
        FROM pg_attribute JOIN pg_class ON oid = attrelid
        WHERE relnamespace = 'analytics'::regnamespace
    """
    assert set(column(engine, sql)) == {True}


def test_csv_keeps_formulas_as_text_and_json_lines_keeps_every_value(pipeline, command, tmp_path):
    texts = ["=1+1", " +cmd", "@friend hi", "-2", "\tx", 'naïve, "quoted";=1\nline', ""]
    pipeline.feed(*(post(f"p{i}", text=text, author={"posts": 1}) for i, text in enumerate(texts)))
    sql = "SELECT text, -1 AS number, author FROM posts WHERE text LIKE '%' ORDER BY post_id"
    command("export", sql, "--out", str(tmp_path / "posts.csv"))
    with (tmp_path / "posts.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["text"] for row in rows] == [f"'{text}" for text in texts[:5]] + texts[5:]
    assert (rows[0]["number"], rows[0]["author"]) == ("-1", '{"posts": 1}')

    lines = [
        json.loads(line) for line in command("export", "posts", "--format", "jsonl").splitlines()
    ]
    assert sorted(line["text"] for line in lines) == sorted(texts)
    assert lines[0]["created_at"] == "2026-03-01T12:00:00+00:00"


def test_export_keeps_big_numbers_and_nulls(command):
    sql = "SELECT 12345678901234567891::numeric AS big, NULL AS nothing, '' AS empty;"
    assert command("export", sql).splitlines()[1] == '12345678901234567891,,""'
    assert json.loads(command("export", sql, "--format", "jsonl"))["big"] == 12345678901234567891


def test_an_export_that_fails_halfway_leaves_the_old_file(command, tmp_path):
    (tmp_path / "out.csv").write_text("old")
    sql = "SELECT 1 / (6000 - n) FROM generate_series(1, 9000) n"
    assert "division by zero" in command(
        "export", sql, "--out", str(tmp_path / "out.csv"), expect=1
    )
    assert [path.read_text() for path in tmp_path.glob("out*")] == ["old"]


@pytest.mark.parametrize(
    ("what", "cause"),
    [
        ("post", "There is no view post; there are alerts,"),
        ("SELECT nothing FROM posts", 'column "nothing" does not exist'),
        ("SELECT 1; COMMIT; DELETE FROM rumorwatch.posts", 'syntax error at or near ";"'),
        ("SELECT 1 AS a, 2 AS a", "Two columns are named a"),
        ("SELECT nextval('rumorwatch.threads_key_seq')", "read-only transaction"),
    ],
)
def test_a_wrong_export_is_one_sentence(command, what, cause):
    [sentence] = command("export", what, expect=1).splitlines()
    assert cause in sentence
