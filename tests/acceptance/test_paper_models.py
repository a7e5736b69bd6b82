import random

from tests.acceptance.running import App
from tests.builders import conversation, edit, predictor_of, write_events
from tests.labelled import run, write_pheme
from tests.sql import assert_stored_as_from_scratch, column


def test_the_pipeline_serves_sta_hitplan_with_akers_stances(tmp_path):
    data, veracity, stance = write_pheme(tmp_path / "data"), tmp_path / "plan", tmp_path / "aker"
    run("train", "--arch", "sta-hitplan", "--time-delay", "--data", data, "--out", veracity)
    run("train", "--arch", "aker", "--data", data, "--out", stance)
    reports = [*conversation("s", 30), *conversation("t", 5), edit("s-2", "that is a hoax")]
    random.Random(0).shuffle(reports)

    with App(tmp_path / "app", MODEL=veracity, STANCE_MODEL=stance).running() as app:
        for half in (reports[:18], reports[18:]):
            app.run("replay", write_events(tmp_path / "events.jsonl", half), "--wait")
        predictor = predictor_of(veracity, stance)
        assert_stored_as_from_scratch(app.engine, predictor, reports)
        assert (
            column(app.engine, "SELECT model FROM analytics.threads") == [predictor.models.name] * 2
        )
        sql = "SELECT stance FROM analytics.posts WHERE post_id = 's-2'"
        assert column(app.engine, sql) == ["deny"]
