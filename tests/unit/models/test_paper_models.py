import json
import random
from dataclasses import replace

import numpy as np
import pytest
import torch

from models.architectures import KHOO_ARCHITECTURES, SHIPPED_MODEL
from models.conversation.scores import NON_RUMOR, VERACITIES
from models.conversation.thread import Thread, build_threads
from models.datasets.cases import Case, Labelled
from models.errors import RumorwatchError
from models.khoo import fit, vectors
from models.khoo.examples import Example, thinned
from models.khoo.network import Shapes
from models.khoo.words import Texts
from models.options import Options
from models.progress import untracked
from models.saved_model import read_model
from stream.formats.datasets.reading import read_corpus
from tests.builders import (
    TEXTS,
    assert_same_scores,
    conversation,
    post,
    predictor_of,
    scored_from_scratch,
    write_events,
)
from tests.labelled import REACTIONS, run, save_untrained, untrained, write_twitter15

CLASSES = (*VERACITIES, NON_RUMOR)


@pytest.mark.parametrize("arch", KHOO_ARCHITECTURES)
def test_a_trained_model_learns_from_replies_and_is_served(arch, tmp_path):
    out = tmp_path / "model"
    run("train", "--arch", arch, "--data", write_twitter15(tmp_path / "data"), "--out", out)
    posts = [post(name, text="a claim") for name in "01"]
    posts += [post(f"{i}-{j}", str(i), minute=j, text=REACTIONS[i]) for i in (0, 1) for j in (1, 2)]
    lines = run("score", write_events(tmp_path / "posts.jsonl", posts), "--json", MODEL=out)
    hoax, confirmed = map(json.loads, lines.splitlines())
    assert hoax["model"].startswith(f"{arch}-")
    assert hoax["p_false"] > 0.5 < confirmed["p_true"]
    assert sorted(hoax["evidence"]) == ([] if arch.endswith("rvnn") else ["0-1", "0-2"])
    assert (hoax["posts"][0]["attention"] is None) == arch.endswith("rvnn")


@pytest.mark.parametrize("arch", KHOO_ARCHITECTURES)
def test_any_order_of_arrival_gives_the_score_that_training_computes(arch, tmp_path):
    predictor, posts = (
        predictor_of(save_untrained(tmp_path, arch, max_posts=20)),
        conversation("s", 26),
    )
    rng = random.Random(0)
    state = predictor.new_state(Thread("test", "s"))
    for change in [*rng.sample(posts, len(posts)), replace(posts[3], text=TEXTS[2])]:
        state.thread.update([change])
        predictor.catch_up([state])
    # Deleting from the end leaves nothing new to score, and yet moves all the attention.
    for deleted in posts[:14:-1]:
        state.thread.update([replace(deleted, deleted=True, text="")])
        predictor.catch_up([state])
    others = conversation("a", 30, seed=1) + conversation("z", 2)
    expected = scored_from_scratch(predictor, [*state.thread.posts.values(), *others])["s"]
    assert_same_scores(state, expected)
    assert [e.post_id for e in state.score().evidence] == [
        e.post_id for e in expected.score().evidence
    ]

    model = untrained(arch)
    for n_posts in (1, 7, 15):
        prefix = Case(Thread("test", "s", state.thread.timeline[:n_posts]), 0, "true", "", "")
        [logits] = fit.all_logits(model, fit.make_examples(model, [prefix]))
        trained = [1 - float(logits.softmax(0)[3]), *logits[:3].softmax(0).tolist()]
        assert state.curve()[n_posts - 1].probabilities == pytest.approx(trained, abs=1e-5)


def test_posts_past_the_stated_maximum_get_a_stance_and_move_nothing(tmp_path):
    predictor = predictor_of(save_untrained(tmp_path, "sta-plan", max_posts=5))
    curve = scored_from_scratch(predictor, conversation("s", 9))["s"].curve()
    assert len({point.probabilities for point in curve}) == 5
    assert {(point.probabilities, point.salience) for point in curve[5:]} == {
        (curve[4].probabilities, 0)
    }
    assert sum(point.salience for point in curve) == pytest.approx(1)
    assert len({point.stance for point in curve[5:]}) > 1


def test_retweets_are_left_out_in_serving_as_in_training(tmp_path):
    predictor, posts = predictor_of(save_untrained(tmp_path, "sta-plan")), conversation("s", 6)
    retweets = [post(f"rt{i}", "s", minute=i + 0.5, text=f"RT @a: {TEXTS[0]}") for i in range(6)]
    plain, flooded = (
        scored_from_scratch(predictor, p)["s"].score() for p in (posts, posts + retweets)
    )
    assert flooded.latest.probabilities == pytest.approx(plain.latest.probabilities, abs=1e-6)
    assert [e.post_id for e in flooded.evidence] == [e.post_id for e in plain.evidence]


def test_a_model_of_rumors_alone_has_no_p_rumor(tmp_path):
    model = save_untrained(tmp_path / "model", "plan", classes=VERACITIES)
    events = write_events(tmp_path / "posts.jsonl", conversation("s", 5))
    score = json.loads(run("score", events, "--json", "--model", model))
    assert (score["p_rumor"], score["assessment"]) == (None, "uncertain")
    assert "if a rumor, true 0." in run("score", events, "--model", model)


def test_a_veracity_model_is_refused_as_a_stance_model(tmp_path):
    with pytest.raises(RumorwatchError, match="does not tell stance; name it in RUMORWATCH_MODEL"):
        predictor_of(None, save_untrained(tmp_path, "plan"))


def test_the_shipped_model_keeps_its_name(predictor):
    assert predictor.models.name == read_model(SHIPPED_MODEL).name


def test_thinning_keeps_the_source_a_word_of_each_post_and_true_parents():
    # Post i has i + 1 words, all with the id i, is in time bin i, and answers post i - 1.
    numbers = np.arange(30)
    whole = Example(
        Texts(numbers.repeat(numbers + 1), numbers + 1), Shapes(numbers - 1, numbers, [30])
    )
    torch.manual_seed(0)
    sizes = set()
    for _ in range(100):
        (ids, lengths), (parents, kept, [n_posts]) = thinned(whole)
        sizes.add(n_posts)
        assert (kept[0], lengths.min() >= 1) == (0, True)
        assert ids.tolist() == kept.repeat(lengths).tolist()
        assert parents.tolist() == [i - 1 if kept[i] - 1 in kept else -1 for i in range(n_posts)]
    assert min(sizes) <= 2 < 25 <= max(sizes)


@pytest.fixture
def train_plan(tmp_path):
    cases = Labelled(read_corpus([write_twitter15(tmp_path / "data")], pytest.fail)).veracity
    trainer = fit.Trainer.of("plan", False, Options(epochs=4), None, torch.device("cpu"))

    def train(name, track=untracked):
        return trainer.fit(CLASSES, cases[:60], cases[60:], tmp_path / name, track)

    return train


def test_interrupted_training_goes_on_to_the_same_weights(train_plan, monkeypatch):
    monkeypatch.setattr(fit, "CHECKPOINT_INTERVAL_S", 0)

    def interrupted(epochs, _):
        yield from epochs[:2]
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train_plan("twice", interrupted)
    ran = []
    resumed, scores = train_plan("twice", lambda epochs, _: ran.extend(epochs) or epochs)
    whole, same_scores = train_plan("once")
    assert (ran, scores) == ([2, 3], same_scores)
    torch.testing.assert_close(resumed.network.state_dict(), whole.network.state_dict())


def test_the_epoch_that_is_kept_is_the_best_on_validation(train_plan, monkeypatch):
    scores, heads, predict = iter([0.2, 0.9, 0.4, 0.1]), [], fit.predict

    def recording(model, examples):
        heads.append(model.network.head.weight.clone())
        return predict(model, examples)

    monkeypatch.setattr(fit, "measure", lambda *_: next(scores))
    monkeypatch.setattr(fit, "predict", recording)
    model, _ = train_plan("best")
    assert [model.network.head.weight.equal(head) for head in heads] == [False, True, False, False]


def read_vectors(tmp_path, content):
    (tmp_path / "vectors.txt").write_bytes(content.encode())
    threads = build_threads([post("s", text="a rare hoax")])
    read = vectors.vectors_for(str(tmp_path / "vectors.txt"), threads)
    return [{word: v.tolist() for word, v in part.items()} for part in (read.common, read.rare)]


@pytest.mark.parametrize(
    "content",
    [
        "the 1 -1\na -1 1\nunused 9 9\nhoax 3 4\n",
        "\ufeff4 2\r\nThe 1.0 -1 \r\nthe 7 7\r\n\r\na\t-1\t1\r\nhoax 3e0 4",
        "the 1 -1\n. . . 5 5\n\xa0 6 6\na -1 1\nHoax 3 4\n",
    ],
    ids=["glove", "word2vec, as saved on Windows", "with spaces in words"],
)
def test_vector_files_give_the_common_words_and_those_of_the_data(tmp_path, monkeypatch, content):
    monkeypatch.setattr(vectors, "N_COMMON_WORDS", 2)
    assert read_vectors(tmp_path, content) == [{"the": [1, -1], "a": [-1, 1]}, {"hoax": [3, 4]}]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("a 1 2\nhoax 3\n", "vectors.txt:2: a line of GloVe's format"),
        ("a 1 2\nhoax 3 nan\n", "vectors.txt:2"),
        ("a,1,2\n", "vectors.txt:1"),
        ("other 1 2\n", "none of the words"),
        ("", "none of the words"),
    ],
)
def test_a_bad_vector_file_is_refused_with_its_cause(tmp_path, content, cause):
    with pytest.raises(RumorwatchError, match=cause):
        read_vectors(tmp_path, content)


def test_the_paper_preset_leaves_the_given_vectors_as_they_are(tmp_path):
    (tmp_path / "glove.txt").write_text("hoax 1 -1\nunseen -1 1\n")
    data, out = write_twitter15(tmp_path / "data", n_threads=8), tmp_path / "model"
    options = "--preset", "paper", "--epochs", 1, "--vectors", tmp_path / "glove.txt"
    run("train", "--arch", "sta-hitplan", "--time-delay", *options, "--data", data, "--out", out)
    classifier = predictor_of(out).models.veracity.classifier
    table, ids = classifier.network.words.weight, classifier.vocabulary.ids
    assert table[[ids["hoax"], ids["unseen"]]].flatten().tolist() == pytest.approx(
        [0.3, -0.3, -0.3, 0.3]
    )
