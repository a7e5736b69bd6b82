"""Fitting the three parts of a thread's score: of its claim, its tallies and its posts' votes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor, nn

from models.conversation.speakers import Speakers
from models.streaming.config import StreamConfig
from models.streaming.layout import Span, make_batch, make_span
from models.streaming.network import N_LOGITS, ThreadLayers, pooled_logits
from models.streaming.tally import tallies
from models.streaming.training.examples import CPU, UNLABELLED, Example
from models.streaming.training.fitting.balance import evening_out
from models.streaming.training.fitting.optimizer import Descent

THREADS_PER_BATCH = 32
MAX_POSTS_TRAINED = 32
LEARNING_RATE = 2e-3
WEIGHT_DECAY = 0.05
# An event's threads of one class count as much as any other such group, if well over this many.
# Events differ so much in veracity that there even a few threads have to count in full.
SMALL_RUMOR_GROUP = 100
SMALL_VERACITY_GROUP = 5


class Heard(NamedTuple):
    """A labelled thread as a reader has read it."""

    example: Example
    claim: Tensor
    span: Span
    tallies: Tensor


def hear(example: Example, claim: Tensor, rows: NDArray[np.void], config: StreamConfig) -> Heard:
    span = make_span(example.thread, rows, 0, Speakers(), config)
    return Heard(example, claim, span, torch.from_numpy(tallies([span])))


class Targets(NamedTuple):
    """The threads' labels, weighted by event and class so that no topic predicts a label."""

    is_rumor: Tensor
    veracity: Tensor
    rumor_weights: Tensor
    veracity_weights: Tensor

    @classmethod
    def of(cls, examples: Sequence[Example]) -> Targets:
        is_rumor = torch.tensor([float(bool(example.is_rumor)) for example in examples])
        veracity = torch.tensor([example.veracity for example in examples])
        known, weights = veracity != UNLABELLED, torch.zeros(2, len(examples), dtype=torch.float64)
        groups = [(e.event, e.veracity) for e in examples if e.veracity != UNLABELLED]
        small = min(SMALL_RUMOR_GROUP, len(examples) // 30)
        weights[0] = torch.tensor(evening_out([(e.event, e.is_rumor) for e in examples], small))
        weights[1, known] = torch.tensor(evening_out(groups, SMALL_VERACITY_GROUP))
        # Small events lack some classes, which would leave the others over-counted.
        totals = torch.bincount(veracity[known], weights[1, known])
        weights[1, known] *= totals.mean() / totals[veracity[known]]
        return cls(is_rumor, veracity, *weights.float())

    def losses(self, logits: Tensor, threads: Tensor | slice) -> Tensor:
        is_rumor, veracity, rumor_weights, veracity_weights = (part[threads] for part in self)
        rumor = F.binary_cross_entropy_with_logits(logits[:, 0], is_rumor, reduction="none")
        truth = F.cross_entropy(logits[:, 1:], veracity, reduction="none")
        return rumor_weights * rumor + veracity_weights * truth


def fit_linear(inputs: Tensor, targets: Targets, penalty: float) -> nn.Linear:
    """A logistic regression for each head."""
    layer = nn.Linear(inputs.shape[1], N_LOGITS)
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    optimizer = torch.optim.LBFGS(layer.parameters(), max_iter=50, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimizer.zero_grad()
        size = layer.weight.square().sum() + 0.1 * layer.bias.square().sum()
        total = targets.losses(layer(inputs), slice(None)).sum() + penalty * size
        total.backward()
        return total

    optimizer.step(loss)
    return layer


def fit_thread_layers(
    heard: Sequence[Heard], targets: Targets, config: StreamConfig, epochs: int
) -> ThreadLayers:
    """Train the layers that attend between posts, with a loss on every prefix of a thread."""
    layers = ThreadLayers(config)
    spans = [t.span._replace(positions=t.span.positions[:MAX_POSTS_TRAINED]) for t in heard]
    batches = [
        batch
        for _ in range(epochs)
        for batch in torch.randperm(len(spans)).split(THREADS_PER_BATCH)
    ]
    descent = Descent({layers: LEARNING_RATE}, len(batches), WEIGHT_DECAY)
    for batch in batches:
        votes = votes_of(layers, [spans[index] for index in batch.tolist()], config)
        logits = torch.cat([pooled_logits(own.cumsum(0)) for own in votes])
        lengths = torch.tensor([len(own) for own in votes])
        losses = targets.losses(logits, batch.repeat_interleave(lengths))
        # Each thread counts once, however long it is.
        descent.step((losses / lengths.repeat_interleave(lengths)).sum() / len(batch))
    return layers.eval()


def votes_of(layers: ThreadLayers, spans: Sequence[Span], config: StreamConfig) -> list[Tensor]:
    votes: Tensor = layers(make_batch(spans, config.window, CPU)).votes
    return list(votes.split([len(span.positions) for span in spans]))


@torch.no_grad()
def votes_by_post(
    layers: ThreadLayers, heard: Sequence[Heard], config: StreamConfig
) -> list[Tensor]:
    """A row for every post of each thread, of zeros where the post does not count."""
    spread = []
    for start in range(0, len(heard), THREADS_PER_BATCH):
        spans = [thread.span for thread in heard[start : start + THREADS_PER_BATCH]]
        for span, votes in zip(spans, votes_of(layers, spans, config), strict=True):
            spread.append(votes.new_zeros(len(span.rows), votes.shape[1]))
            spread[-1][span.positions] = votes
    return spread
