import json

import pytest
import torch
from click.testing import CliRunner

from models.datasets.reading import read_corpus
from models.errors import RumorwatchError
from models.files import read_model
from models.progress import untracked
from models.training import recipe
from models.training.metrics import f1_report
from rumorwatch.cli import main
from tests.builders import post, scored_from_scratch, scorer_of, write_pheme_thread

RUMOR = "Unconfirmed reports of an explosion", ["That is false", "Any source?"]
CHATTER = "I baked a lovely cake today", ["Looks delicious", "Well done"]


@pytest.fixture
def data(tmp_path, monkeypatch):
    """Two events in which rumors and chatter are easy to tell apart."""
    monkeypatch.setattr(recipe, "MIN_THREADS_PER_CLASS", 4)
    root, stances = tmp_path / "data", {}
    for event, first_id in (("storm", 1000), ("fire", 2000)):
        for id in range(first_id, first_id + 80, 20):
            false = {"is_rumour": "rumour", "misinformation": 1}
            write_pheme_thread(root, event, id, false, RUMOR[1], f"{RUMOR[0]} {id}")
            write_pheme_thread(
                root, event, id + 10, {"is_rumour": "nonrumour"}, CHATTER[1], f"{CHATTER[0]} {id}"
            )
            stances |= {id: "support", id + 1: "deny", id + 2: "query", id + 11: "comment"}
    (root / "train-key.json").write_text(json.dumps(stances))
    return root


def train(data, work):
    return recipe.train(
        read_corpus([data], pytest.fail), recipe.Recipe(2, 0, work, torch.device("cpu"), untracked)
    )


def test_a_trained_model_learns_and_is_served(data, tmp_path):
    out = tmp_path / "model"
    arguments = [
        "train",
        "--arch",
        "stream",
        "--data",
        str(data),
        "--out",
        str(out),
        "--epochs",
        "25",
    ]
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert "Rumor or not, unseen events     macro-F1 1.000" in result.stdout
    assert sorted(path.name for path in out.iterdir()) == ["model.json", "weights.safetensors"]

    scorer = scorer_of(out)
    states = scored_from_scratch(
        scorer, [post("rumor", text=RUMOR[0]), post("cake", text=CHATTER[0])]
    )
    assert states["cake"].score().latest.probabilities.p_rumor < 0.2
    assert states["rumor"].score().latest.probabilities.p_false > 0.8
    assert scorer.models.name != "stream-1b0329"


def test_a_held_out_event_is_held_out_of_stance_training_too(data, tmp_path, monkeypatch):
    seen = []
    monkeypatch.setattr(
        recipe, "fit_reader", lambda _, examples, __: seen.append({e.event for e in examples})
    )
    train(data, tmp_path / "work")
    assert seen == [{"storm"}, {"fire"}, {"storm", "fire"}]


def test_training_again_resumes(data, tmp_path, monkeypatch):
    first, report = train(data, tmp_path / "work")
    monkeypatch.setattr(recipe, "fit_threads", lambda *_: pytest.fail("trained twice"))
    monkeypatch.setattr(recipe.Encoder, "encode", lambda *_: pytest.fail("encoded twice"))
    second, same_report = train(data, tmp_path / "work")
    assert same_report == report
    torch.testing.assert_close(second.state_dict(), first.state_dict())


def test_without_stance_labels_the_shipped_reader_is_kept(data, tmp_path, scorer):
    (data / "train-key.json").unlink()
    network, _ = train(data, tmp_path / "work")
    shipped = scorer.models.stance.network.reader
    torch.testing.assert_close(network.reader.state_dict(), shipped.state_dict())


def test_a_model_from_a_newer_version_is_refused(tmp_path):
    (tmp_path / "model.json").write_text('{"format": 2}')
    with pytest.raises(RumorwatchError, match="needs a newer version"):
        read_model(tmp_path)


def test_macro_f1_by_hand():
    report = f1_report(torch.tensor([0, 0, 1, 1]), torch.tensor([0, 0, 0, 1]), ("a", "b"))
    assert report["f1"] == {"a": 0.8, "b": 0.667}
    assert (report["macro_f1"], report["commonest_class_macro_f1"]) == (0.733, 0.429)
