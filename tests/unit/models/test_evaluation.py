import random

import pytest
from sklearn.metrics import accuracy_score, f1_score

from models import resuming
from models.datasets.cases import Labelled, split_validation
from models.evaluation.metrics import figures
from models.evaluation.tables import TABLES
from models.evaluation.tasks import Tasks
from models.khoo import fit
from models.streaming.training.readers import Readers
from stream.formats.datasets.reading import read_corpus
from tests.labelled import (
    evaluated_rows,
    run,
    twitter15_record,
    write_covid,
    write_fold,
    write_pheme,
    write_twitter15,
)


def tasks_of(*paths):
    return Tasks(Labelled(read_corpus(paths, pytest.fail)), seed=0)


def test_measures_agree_with_scikit_learn():
    rng = random.Random(0)
    labels, said = rng.choices("abc", [5, 2, 1], k=200), rng.choices("abc", k=200)
    result = figures(labels, said, "abc", ["e"] * 200, list(map(str, range(200))))
    assert [result[name]["pooled"] for name in ("accuracy", "weighted_f1", "macro_f1")] == (
        pytest.approx(
            [
                accuracy_score(labels, said),
                f1_score(labels, said, average="weighted"),
                f1_score(labels, said, average="macro"),
            ],
            abs=1e-4,
        )
    )


def test_pooling_weighs_cases_and_the_mean_weighs_events():
    events = ["large"] * 3 + ["small"]
    accuracy = figures("aaaa", "aaab", "ab", events, list("1234"))["accuracy"]
    assert (accuracy["pooled"], accuracy["mean_over_events"]) == (0.75, 0.5)


def test_the_interval_is_the_binomial_one_and_wider_when_posts_share_threads():
    labels, said = "a" * 400, "a" * 200 + "b" * 200

    def interval(threads):
        return figures(labels, said, "ab", ["e"] * 400, threads)["accuracy"]["interval"]

    assert interval([str(i) for i in range(400)]) == pytest.approx([0.451, 0.549], abs=0.01)
    assert interval([str(i // 4) for i in range(400)]) == pytest.approx([0.402, 0.598], abs=0.02)


def test_no_case_is_on_two_sides_of_any_fold(tmp_path):
    tasks = tasks_of(*(write(tmp_path) for write in (write_twitter15, write_pheme, write_covid)))
    folds = [
        (name, fold)
        for name, table in TABLES.items()
        for fold in table.task(tasks, max(table.percents, default=0)).folds
    ]
    assert len({name for name, _ in folds}) == 9
    for name, fold in folds:
        ids = [case.post.id for case in fold.train + fold.validation + fold.test]
        assert len(ids) == len(set(ids))
        assert {c.group for c in fold.train}.isdisjoint(c.group for c in fold.validation)
        if name.endswith("events"):
            assert fold.name not in {case.event for case in fold.train + fold.validation}


def test_a_thread_in_two_data_sets_is_on_one_side_of_validation(tmp_path):
    for data_set in ("twitter15", "twitter16"):
        write_fold(
            tmp_path, 0, [twitter15_record(i, i % 4, ["a", "b"]) for i in range(100)], data_set
        )
    sides = split_validation(tasks_of(tmp_path).labelled.veracity, seed=0)
    train, validation = ({case.thread.id.partition("-")[2] for case in side} for side in sides)
    assert (len(validation), train & validation) == (10, set())


def test_in_domain_training_posts_come_before_the_tested_ones(tmp_path):
    [fold] = tasks_of(write_covid(tmp_path)).health(70, with_news=False).folds
    latest = max(case.post.created_at for case in fold.train + fold.validation)
    assert (len(fold.test), latest < min(case.post.created_at for case in fold.test)) == (12, True)


def test_the_papers_preprocessing(tmp_path):
    alone = twitter15_record("alone", 1, ["a claim", "RT @bbc: a claim"])
    answered = twitter15_record("answered", 1, ["a claim", "a claim", "RT @bbc: a claim. Sure?"])
    write_fold(tmp_path, 0, [alone, answered])
    write_fold(tmp_path, 1, [twitter15_record("other", 0, ["a claim", "no"])])
    first, second = tasks_of(tmp_path).twitter("twitter15").folds
    assert [(c.thread.id, len(c.thread.timeline)) for c in first.test] == [
        ("twitter15-answered", 2)
    ]
    assert {case.thread.id: case.label for case in second.train + second.validation} == {
        "twitter15-alone": "unverified",
        "twitter15-answered": "true",
    }


def test_a_run_prints_saves_plots_and_resumes(tmp_path, monkeypatch):
    data, out = write_twitter15(tmp_path / "data"), tmp_path / "out"
    command = "eval", "--paper", "khoo", "--arch", "plan", "--data", data, "--out", out
    printed = run(*command, "--no-time-delay")
    rows = evaluated_rows(out)
    assert {model: row["accuracy"]["pooled"] for (_, model), row in rows.items()} == pytest.approx(
        {"chance": 0.25, "commonest": 0.25, "source-only": 0.25, "plan": 1}, abs=0.1
    )
    assert rows["twitter15", "plan"]["paper"] == 0.845
    assert "| Total trees " in printed
    assert (out / "twitter15.png").read_bytes().startswith(b"\x89PNG")

    trained, real_fit = [], fit.Trainer.fit
    monkeypatch.setattr(fit.Trainer, "fit", lambda *a: trained.append(a[0]) or real_fit(*a))
    assert run(*command, "--no-time-delay") == printed
    assert not trained
    run(*command, "--no-time-delay", "--epochs", 1)
    write_fold(data, 1, [twitter15_record(f"new{i}", i % 2, ["a", "b"]) for i in range(4)])
    run(*command, "--no-time-delay", "--epochs", 1)
    assert len(trained) == 4
    monkeypatch.setattr(resuming, "_code_digest", lambda: "a later version")
    run(*command, "--no-time-delay", "--epochs", 1)
    assert len(trained) == 6


@pytest.mark.usefixtures("few_written")
def test_the_streaming_model_never_trains_on_the_stances_of_a_tested_event(tmp_path, monkeypatch):
    seen, train = [], Readers.train

    def recording(self, examples, scope):
        seen.append({example.event for example in examples} - {"written"})
        return train(self, examples, scope)

    monkeypatch.setattr(Readers, "train", recording)
    tables = "--table", "rumor-events", "--table", "stance-events"
    run("eval", *tables, "--epochs", 30, "--data", write_pheme(tmp_path), "--out", tmp_path / "out")
    assert seen == [{"sydneysiege"}, {"ferguson"}] * 2
    rows = evaluated_rows(tmp_path / "out")
    assert rows["rumor-events", "stream"]["macro_f1"]["pooled"] > 0.9
    assert rows["stance-events", "stream"]["macro_f1"]["pooled"] > 0.9


def test_a_trained_model_is_judged_as_it_is(tmp_path):
    data, model = write_twitter15(tmp_path / "data"), tmp_path / "model"
    run("train", "--arch", "bu-rvnn", "--data", data, "--out", model)
    run("eval", "--model", model, "--data", write_pheme(tmp_path / "other"), "--out", tmp_path)
    [row] = evaluated_rows(tmp_path).values()
    assert (row["n"], row["accuracy"]["pooled"]) == (32, 1)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("eval --arch plan --table twitter16", "twitter16 needs Twitter16"),
        ("eval --arch plan --table health", "needs --arch to be one of stream, aker"),
        ("eval --paper aker", "stance-events needs RumourEval"),
        ("train --arch aker", "Training needs more posts with a stance"),
        ("train --arch plan --vectors missing.txt", "missing.txt: No such file"),
    ],
)
def test_what_cannot_be_done_is_refused_with_its_cause(tmp_path, arguments, cause):
    data = write_twitter15(tmp_path / "data", n_threads=4)
    assert cause in run(*arguments.split(), "--data", data, "--out", tmp_path / "out", expect=1)


def test_an_option_of_another_model_is_refused():
    message = run("train", "--time-delay", "--data", "any", "--out", "any", expect=2)
    assert "--time-delay is only for plan" in message
