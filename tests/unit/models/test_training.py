import json

import numpy as np
import pytest
import torch

from models.architectures import SHIPPED_MODEL
from models.errors import RumorwatchError
from models.nn.encoder import Encoder
from models.progress import untracked
from models.saved_model import read_model, save_model
from models.streaming.config import StreamConfig
from models.streaming.model import Trained
from models.streaming.reader import PostReader
from models.streaming.training import heads, readers, recipe
from models.streaming.training.card.metrics import f1_report
from stream.formats.datasets.reading import read_corpus
from tests.builders import post, predictor_of, scored_from_scratch, write_pheme_thread
from tests.labelled import run

RUMOR = "Unconfirmed reports of an explosion", ["That is false", "Any source?"]
CHATTER = "I baked a lovely cake today", ["Looks delicious", "Well done"]


@pytest.fixture
def data(tmp_path, monkeypatch, few_written):
    """Three events in which rumors and chatter are easy to tell apart."""
    monkeypatch.setattr(heads, "MIN_THREADS_PER_CLASS", 4)
    root, stances = tmp_path / "data", {}
    for event, first_id in (("storm", 1000), ("fire", 2000), ("quake", 3000)):
        for id in range(first_id, first_id + 80, 20):
            false = {"is_rumour": "rumour", "misinformation": 1, "category": str(id % 40)}
            write_pheme_thread(root, event, id, false, RUMOR[1], f"{RUMOR[0]} {id}")
            write_pheme_thread(
                root, event, id + 10, {"is_rumour": "nonrumour"}, CHATTER[1], f"{CHATTER[0]} {id}"
            )
            stances |= {id: "support", id + 1: "deny", id + 2: "query", id + 11: "comment"}
    (root / "train-key.json").write_text(json.dumps(stances))
    return root


def builder_for(data, work):
    chosen = readers.Recipe(2, 0, work, torch.device("cpu"), untracked)
    return recipe.builder_for(read_corpus([data], pytest.fail), chosen)


def test_a_trained_model_learns_and_is_served(data, tmp_path):
    out = tmp_path / "model"
    printed = run("train", "--data", data, "--out", out, "--epochs", 25, "--reader", "small")
    assert "Rumor or not, unseen events     macro-F1 1.000" in printed
    assert sorted(path.name for path in out.iterdir()) == ["model.json", "weights.safetensors"]
    assert json.loads((out / "model.json").read_text())["report"]["stories"]["recall"] > 0
    sources = [post("rumor", text=RUMOR[0]), post("cake", text=CHATTER[0])]
    states = scored_from_scratch(predictor_of(out), sources)
    assert states["cake"].score().latest.probabilities.p_rumor < 0.3
    assert states["rumor"].score().latest.probabilities.p_false > 0.8


def test_what_is_measured_is_what_the_saved_model_serves(data, tmp_path):
    builder = builder_for(data, tmp_path / "work")
    reader = builder.reader(builder.material, "")
    heard = [*builder.heard(reader).values()]
    model = builder.model(reader, heard, "")
    save_model(model.saved(), tmp_path / "model", {})
    posts = [post for thread in heard for post in thread.example.thread.timeline]
    states = scored_from_scratch(predictor_of(tmp_path / "model"), posts)
    for measured in heads.score_threads(model.network, heard):
        served = [point.probabilities for point in states[measured.example.thread.id].curve()]
        np.testing.assert_allclose(served, measured.curve, atol=1e-3)


def test_no_part_of_a_fold_learns_from_its_held_out_event(data, tmp_path, monkeypatch):
    taught, fitted, fit = [], [], heads.Heads.fit

    def fit_reader(examples, *_):
        taught.append({example.event for example in examples} - {"written"})
        return PostReader(StreamConfig())

    def fit_heads(self, reader, heard, scope):
        fitted.append({thread.example.event for thread in heard})
        return fit(self, reader, heard, scope)

    monkeypatch.setattr(readers, "fit_reader", fit_reader)
    monkeypatch.setattr(heads.Heads, "fit", fit_heads)
    recipe.train(builder_for(data, tmp_path / "work"))
    every = {"fire", "quake", "storm"}
    assert taught == fitted == [*(every - {event} for event in sorted(every)), every]


def test_training_again_resumes(data, tmp_path, monkeypatch):
    monkeypatch.setattr(heads, "MIN_THREADS_PER_CLASS", 99)
    first, _ = recipe.train(builder_for(data, tmp_path / "work"))
    monkeypatch.setattr(readers, "fit_reader", lambda *_: pytest.fail("trained twice"))
    monkeypatch.setattr(Encoder, "encode", lambda *_: pytest.fail("encoded twice"))
    second, _ = recipe.train(builder_for(data, tmp_path / "work"))
    assert second.saved().name == first.saved().name


def test_without_stance_labels_the_shipped_reader_is_kept(data, tmp_path):
    (data / "train-key.json").unlink()
    builder = builder_for(data, tmp_path / "work")
    shipped = Trained.restore(read_model(SHIPPED_MODEL)).network.reader
    torch.testing.assert_close(
        builder.reader(builder.material, "").state_dict(), shipped.state_dict()
    )


def test_a_model_from_a_newer_version_is_refused(tmp_path):
    (tmp_path / "model.json").write_text('{"format": 3}')
    with pytest.raises(RumorwatchError, match="needs a newer version"):
        read_model(tmp_path)


def test_macro_f1_by_hand():
    report = f1_report(torch.tensor([0, 0, 1, 1]), torch.tensor([0, 0, 0, 1]), ("a", "b"))
    assert report["f1"] == {"a": 0.8, "b": 0.667}
    assert (report["macro_f1"], report["commonest_class_macro_f1"]) == (0.733, 0.429)
