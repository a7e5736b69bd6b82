"""Training one of the paper's models, and keeping the epoch that does best on validation."""

import copy
import math
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from models.architectures import TREE_BASELINES
from models.atomic_write import replacing
from models.datasets.cases import Case
from models.evaluation.metrics import measure
from models.khoo.config import Schedule, Sizes, preset
from models.khoo.examples import Example, joined, make_example, thinned, tokens_of
from models.khoo.model import ThreadClassifier
from models.khoo.rvnn import RecursiveNetwork
from models.khoo.vectors import WordVectors
from models.khoo.words import UNKNOWN, Token
from models.options import Options
from models.progress import Track
from models.streaming.training.fitting.balance import balancing_weights

# A word with no vector needs this many posts to get one. Rarer ones teach the unknown word's.
MIN_POSTS_PER_WORD = 2
N_TF_IDF_WORDS = 5000
LEARNT_WORD_WIDTH = 300
CHECKPOINT_INTERVAL_S = 60
THREADS_PER_PREDICTION = 16
# Small enough for a few epochs to move the vectors.
WORD_SCALE = 0.3


@dataclass(frozen=True)
class Trainer:
    sizes: Sizes
    schedule: Schedule
    vectors: WordVectors | None
    seed: int
    device: torch.device

    @classmethod
    def of(
        cls,
        arch: str,
        time_delay: bool,
        options: Options,
        vectors: WordVectors | None,
        device: torch.device,
    ) -> Self:
        sizes, schedule = preset(options.preset or "small", arch, time_delay, options.epochs)
        return cls(sizes, schedule, vectors, options.seed, device)

    @property
    def settings(self) -> str:
        vectors = self.vectors.identity if self.vectors else "learnt"
        return f"{self.sizes}, {self.schedule}, vectors {vectors}, seed {self.seed}"

    def fit(
        self,
        classes: Sequence[str],
        train: Sequence[Case],
        validation: Sequence[Case],
        checkpoint: Path,
        track: Track,
    ) -> tuple[ThreadClassifier, list[float]]:
        """Return the model and each epoch's validation macro-F1. Resumes from `checkpoint`."""
        torch.manual_seed(self.seed)
        posts = [tokens_of(case.thread, self.sizes) for case in train]
        model = self._untrained([post for thread in posts for post in thread], classes)
        network = model.network.to(self.device)
        examples = [
            make_example(model.vocabulary, c.thread, p) for c, p in zip(train, posts, strict=True)
        ]
        labels = torch.tensor([classes.index(case.label) for case in train], device=self.device)
        held_out = make_examples(model, validation)
        optimizers = self._optimizers(model)

        progress: dict[str, Any] = {"scores": [], "best": None}
        parts: list[Any] = [network, *optimizers]
        if checkpoint.exists():
            progress, states = torch.load(checkpoint, self.device)
            for part, state in zip(parts, states, strict=True):
                part.load_state_dict(state)
        scores, saved_at = progress["scores"], time.monotonic()
        for epoch in track(range(len(scores), self.schedule.epochs), "Training"):
            self._run_epoch(model, examples, labels, optimizers, epoch)
            predicted = predict(model, held_out)
            scores.append(measure("macro_f1", [case.label for case in validation], predicted))
            if scores[-1] == max(scores):
                progress["best"] = copy.deepcopy(network.state_dict())
            if time.monotonic() - saved_at > CHECKPOINT_INTERVAL_S:
                with replacing(checkpoint) as draft:
                    torch.save((progress, [part.state_dict() for part in parts]), draft)
                saved_at = time.monotonic()
        network.load_state_dict(progress["best"])
        return model, scores

    def _untrained(self, posts: list[list[Token]], classes: Sequence[str]) -> ThreadClassifier:
        counts = Counter(word for post in posts for word in dict.fromkeys(t.word for t in post))
        if self.sizes.arch in TREE_BASELINES:
            words = [UNKNOWN, *(word for word, _ in counts.most_common(N_TF_IDF_WORDS))]
            model = ThreadClassifier.untrained(self.sizes, words, self.sizes.width, classes)
            assert isinstance(model.network, RecursiveNetwork)
            idf = [1 + math.log((1 + len(posts)) / (1 + counts[word])) for word in words[1:]]
            model.network.idf[1:] = torch.tensor(idf)
            model.network.words.weight.data *= 0.1
            return model

        given = {}
        vectors = self.vectors
        if vectors:
            given = vectors.common | {word: v for word, v in vectors.rare.items() if word in counts}
        learnt = [w for w, n in counts.items() if n >= MIN_POSTS_PER_WORD and w not in given]
        width = vectors.width if vectors else LEARNT_WORD_WIDTH
        model = ThreadClassifier.untrained(self.sizes, [UNKNOWN, *learnt, *given], width, classes)
        table = model.network.words.weight.data
        if given:
            table[1 + len(learnt) :] = torch.from_numpy(np.stack(list(given.values())))
        table *= WORD_SCALE
        return model

    def _optimizers(self, model: ThreadClassifier) -> list[torch.optim.Optimizer]:
        words = model.network.words.weight
        dense = [p for p in model.network.parameters() if p is not words and p.numel()]
        rate = self.schedule.learning_rate
        optimizers: list[torch.optim.Optimizer] = [
            torch.optim.Adam(dense, rate, betas=(0.9, 0.98), fused=True)
        ]
        # Vectors that start at random have to be learnt, whatever the schedule.
        word_rate = self.schedule.word_learning_rate or (0 if self.vectors else rate)
        if word_rate:
            optimizers.append(torch.optim.SparseAdam([words], word_rate))
        words.requires_grad_(bool(word_rate))
        return optimizers

    def _run_epoch(
        self,
        model: ThreadClassifier,
        examples: Sequence[Example],
        labels: Tensor,
        optimizers: Sequence[torch.optim.Optimizer],
        epoch: int,
    ) -> None:
        # Seeded afresh, so that a resumed run goes on exactly as it would have.
        torch.manual_seed(self.seed * 10_000 + epoch)
        model.network.train()
        weights = balancing_weights(labels, len(model.classes))
        batches = torch.randperm(len(examples)).split(self.schedule.batch_size)
        for step, batch in enumerate(batches, epoch * len(batches) + 1):
            chosen = [examples[index] for index in batch.tolist()]
            logits = _logits(
                model, list(map(thinned, chosen)) if self.schedule.thinning else chosen
            )
            torch.autograd.backward(F.cross_entropy(logits, labels[batch], weights))
            torch.nn.utils.clip_grad_norm_(optimizers[0].param_groups[0]["params"], 1.0)
            factor = self.schedule.rate_factor(step, self.schedule.epochs * len(batches))
            for optimizer in optimizers:
                optimizer.param_groups[0]["lr"] = optimizer.defaults["lr"] * factor
                optimizer.step()
                optimizer.zero_grad()


def make_examples(model: ThreadClassifier, cases: Sequence[Case]) -> list[Example]:
    return [
        make_example(model.vocabulary, c.thread, tokens_of(c.thread, model.network.sizes))
        for c in cases
    ]


def predict(model: ThreadClassifier, examples: Sequence[Example]) -> list[str]:
    return [model.classes[number] for number in all_logits(model, examples).argmax(1).tolist()]


@torch.no_grad()
def all_logits(model: ThreadClassifier, examples: Sequence[Example]) -> Tensor:
    model.network.eval()
    starts = range(0, len(examples), THREADS_PER_PREDICTION)
    return torch.cat([_logits(model, examples[i : i + THREADS_PER_PREDICTION]) for i in starts])


def _logits(model: ThreadClassifier, examples: Sequence[Example]) -> Tensor:
    texts, shapes = joined(examples)
    logits: Tensor = model.network(model.network.read(texts)[0], shapes).logits
    return logits
