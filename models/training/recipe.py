"""From a corpus to a calibrated model and its report.

Each large event is held out in turn, its stance labels included. The predictions for those unseen
events give both the reported figures and the temperatures of the final model, which is trained
on every event.
"""

import hashlib
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import safetensors.torch
import torch
import torch.nn.functional as F
from torch import Tensor

from models.atomic import replacing
from models.datasets.corpus import Corpus
from models.encoder import Encoder
from models.errors import RumorwatchError
from models.files import SHIPPED_MODEL, read_model, save_model
from models.options import Options
from models.progress import T, Track
from models.resuming import work_key
from models.scores import STANCES, VERACITIES
from models.streaming.config import StreamConfig
from models.streaming.network import StreamNetwork
from models.thread import Thread, build_threads
from models.training.calibration import fit_temperature
from models.training.examples import UNLABELLED, Example, make_example
from models.training.fit import final_logits, fit_reader, fit_threads, stance_logits
from models.training.metrics import f1_report
from models.training.token_vectors import token_vectors

# An event is held out if it has this many rumors and as many non-rumors: PHEME's five large ones.
MIN_THREADS_PER_CLASS = 200
DEFAULT_EPOCHS = 3


@dataclass(frozen=True)
class Recipe:
    epochs: int
    seed: int
    # Holds what is done so far. Running again with the same folder resumes.
    work: Path
    device: torch.device
    track: Track

    @classmethod
    def of(cls, options: Options, work: Path, device: torch.device, track: Track) -> Self:
        return cls(options.epochs or DEFAULT_EPOCHS, options.seed, work, device, track)


@dataclass(frozen=True)
class Fold:
    """A network trained without one event, and its logits for that event's threads."""

    event: str
    network: StreamNetwork
    threads: list[Example]
    logits: Tensor


def train(corpus: Corpus, recipe: Recipe) -> tuple[StreamNetwork, dict[str, Any]]:
    if len({veracity is None for veracity in corpus.veracity.values()}) < 2:
        raise RumorwatchError(
            "Training needs threads labelled as rumors and as non-rumors, as PHEME has."
        )
    recipe.work.mkdir(parents=True, exist_ok=True)
    whole = [thread for thread in build_threads(corpus.posts) if thread.source]
    examples = make_examples(whole, corpus, recipe)
    threads = [example for example in examples if example.is_rumor is not None]
    report: dict[str, Any] = {
        "epochs": recipe.epochs,
        "seed": recipe.seed,
        "threads": len(threads),
        "stance_labels": sum(example.n_stance_labels for example in examples),
        "held_out_events": _large_events(threads),
    }
    folds = [_hold_out(event, examples, recipe) for event in report["held_out_events"]]
    for fold in folds:
        # Kept for trying other things, such as alert rules, on an event that is truly unseen.
        if others := [other for other in folds if other is not fold]:
            _calibrate(fold.network, others)
        save_model(fold.network.saved(), recipe.work / f"without-{fold.event}", report={})

    network = _fit(examples, None, recipe)
    if folds:
        report |= _calibrate(network, folds)
    if report["stance_labels"]:
        report |= _held_out_stance(network, examples)
    return network, report


def make_examples(threads: Sequence[Thread], corpus: Corpus, recipe: Recipe) -> list[Example]:
    texts = (post.text for thread in threads for post in thread.timeline)
    encoder = Encoder(StreamConfig.encoder, recipe.device)
    vectors = token_vectors(encoder, texts, recipe.work, recipe.track)
    return [make_example(thread, corpus, vectors) for thread in threads]


def _large_events(threads: Sequence[Example]) -> list[str]:
    counts = Counter((thread.event, thread.is_rumor) for thread in threads)
    events = sorted({thread.event for thread in threads})
    large = [e for e in events if min(counts[e, True], counts[e, False]) >= MIN_THREADS_PER_CLASS]
    return large if len(events) > 1 else []


def _hold_out(event: str, examples: Sequence[Example], recipe: Recipe) -> Fold:
    network = _fit(examples, event, recipe)
    threads = [e for e in examples if e.event == event and e.is_rumor is not None]
    return Fold(event, network, threads, final_logits(network, threads))


def _fit(everything: Sequence[Example], held_out: str | None, recipe: Recipe) -> StreamNetwork:
    examples = [example for example in everything if example.event != held_out]
    scope = f"without {held_out}" if held_out else "on all events"
    has_stance = any(example.n_stance_labels for example in everything)
    return fit_network(examples, recipe, scope, borrow_reader=not has_stance)


def fit_network(
    examples: Sequence[Example], recipe: Recipe, scope: str, borrow_reader: bool = False
) -> StreamNetwork:
    """Train each part for which there are labels. A borrowed reader is the shipped one."""
    torch.manual_seed(recipe.seed)
    network = StreamNetwork(StreamConfig()).eval()
    saved = recipe.work / f"fit-{_fingerprint(examples, recipe)}.safetensors"
    if saved.exists():
        network.load_state_dict(safetensors.torch.load_file(saved))
        return network

    def track(steps: Iterable[T], description: str) -> Iterable[T]:
        return recipe.track(steps, f"Training {description} {scope}")

    if with_stance := [example for example in examples if example.n_stance_labels]:
        fit_reader(network.reader, with_stance, track)
    elif borrow_reader:
        network.reader = StreamNetwork.restore(read_model(SHIPPED_MODEL)).reader
    if threads := [example for example in examples if example.is_rumor is not None]:
        fit_threads(network, threads, recipe.epochs, track)
    with replacing(saved) as draft:
        safetensors.torch.save_file(network.state_dict(), draft)
    return network


def _fingerprint(examples: Sequence[Example], recipe: Recipe) -> str:
    digest = hashlib.sha256(repr((recipe.epochs, recipe.seed)).encode())
    for example in examples:
        digest.update(repr((example.is_rumor, example.veracity)).encode())
        for array in (example.parents, example.time_bins, example.stances, *example.tokens):
            digest.update(np.asarray(array).tobytes())
    return work_key(digest.hexdigest())


def _calibrate(network: StreamNetwork, folds: Sequence[Fold]) -> dict[str, Any]:
    """Set the network's temperatures from predictions for unseen events, and report on those."""
    logits = torch.cat([fold.logits for fold in folds])
    threads = [thread for fold in folds for thread in fold.threads]
    is_rumor = torch.tensor([int(bool(thread.is_rumor)) for thread in threads])
    veracity = torch.tensor([thread.veracity for thread in threads])
    rumors = veracity != UNLABELLED
    heads = {
        "rumor": (F.pad(logits[:, :1], (1, 0)), is_rumor, ("non-rumor", "rumor"), slice(0, 1)),
        "veracity": (logits[rumors, 1:], veracity[rumors], VERACITIES, slice(1, None)),
    }
    report = {}
    for name, (scores, labels, classes, columns) in heads.items():
        temperature = fit_temperature(scores, labels)
        network.temperatures[columns] = temperature
        report[name] = f1_report(scores.argmax(1), labels, classes)
        report[name]["temperature"] = round(temperature, 2)
    return report


@torch.no_grad()
def _held_out_stance(network: StreamNetwork, examples: Sequence[Example]) -> dict[str, Any]:
    report = {}
    labelled = [example for example in examples if (example.held_out_stances != UNLABELLED).any()]
    for platform in sorted({example.platform for example in labelled}):
        chosen = [example for example in labelled if example.platform == platform]
        labels = torch.cat([example.held_out_stances for example in chosen])
        predicted = stance_logits(network.reader, chosen).argmax(1)
        known = labels != UNLABELLED
        report[f"stance_{platform}"] = f1_report(predicted[known], labels[known], STANCES)
    return report
