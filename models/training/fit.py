"""Fitting one network: first the post reader on stance, then the thread layers on veracity."""

import math
from collections.abc import Callable, Iterable, Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from models.progress import Track
from models.scores import STANCES, VERACITIES
from models.streaming.layout import Span, make_batch
from models.streaming.network import PostReader, StreamNetwork, pooled_logits
from models.training.balance import balancing_weights
from models.training.examples import Example, pool_posts

CPU = torch.device("cpu")
STANCE_EPOCHS = 5
STANCE_THREADS_PER_BATCH = 4
THREADS_PER_BATCH = 32
LEARNING_RATE = 1e-3
WEIGHT_DECAY = 0.05


def fit_reader(reader: PostReader, examples: Sequence[Example], track: Track) -> None:
    labels = torch.cat([example.stances for example in examples])
    # Full balance costs more on comments than it gains on the rare stances.
    weights = balancing_weights(labels, len(STANCES)) ** 0.75

    def loss(indices: list[int]) -> Tensor:
        chosen = [examples[index] for index in indices]
        labels = torch.cat([example.stances for example in chosen])
        return F.cross_entropy(stance_logits(reader, chosen), labels, weights)

    batches = _shuffled_batches(len(examples), STANCE_THREADS_PER_BATCH, STANCE_EPOCHS)
    reader.train()
    _descend(reader.parameters(), loss, track(batches, "stance"), len(batches))
    reader.eval()


def stance_logits(reader: PostReader, examples: Sequence[Example]) -> Tensor:
    vectors = pool_posts(reader, examples)
    spans = [example.span(posts) for example, posts in zip(examples, vectors, strict=True)]
    # The layout goes through NumPy; a post's own vector must keep its gradient.
    return reader.stance(make_batch(spans, 1, CPU)._replace(vectors=torch.cat(vectors)))


def fit_threads(
    network: StreamNetwork, examples: Sequence[Example], epochs: int, track: Track
) -> None:
    """Train all but the reader, with a loss on every prefix of every thread."""
    spans = _spans(network, examples)
    is_rumor = torch.tensor([float(bool(example.is_rumor)) for example in examples])
    veracity = torch.tensor([example.veracity for example in examples])
    weights = balancing_weights(veracity, len(VERACITIES))

    def loss(indices: list[int]) -> Tensor:
        prefixes = _prefix_logits(network, [spans[index] for index in indices])
        lengths = torch.tensor([len(logits) for logits in prefixes])
        logits, thread = torch.cat(prefixes), torch.tensor(indices).repeat_interleave(lengths)
        losses = F.binary_cross_entropy_with_logits(
            logits[:, 0], is_rumor[thread], reduction="none"
        )
        losses = losses + F.cross_entropy(
            logits[:, 1:], veracity[thread], weights, reduction="none"
        )
        # Each thread counts once, however long it is.
        return (losses / lengths.repeat_interleave(lengths)).sum() / len(indices)

    batches = _shuffled_batches(len(examples), THREADS_PER_BATCH, epochs)
    network.train()
    network.reader.requires_grad_(False).eval()
    trainable = [parameter for parameter in network.parameters() if parameter.requires_grad]
    _descend(trainable, loss, track(batches, "veracity"), len(batches))
    network.eval()


@torch.no_grad()
def final_logits(network: StreamNetwork, examples: Sequence[Example]) -> Tensor:
    """One row per thread, given all its posts."""
    return torch.stack(
        [_prefix_logits(network, [span])[0][-1] for span in _spans(network, examples)]
    )


@torch.no_grad()
def _spans(network: StreamNetwork, examples: Sequence[Example]) -> list[Span]:
    return [example.span(*pool_posts(network.reader, [example])) for example in examples]


def _prefix_logits(network: StreamNetwork, spans: list[Span]) -> list[Tensor]:
    votes = network(make_batch(spans, network.config.window, CPU)).votes
    return [
        pooled_logits(thread.cumsum(0)) for thread in votes.split([span.stop for span in spans])
    ]


def _shuffled_batches(n_examples: int, size: int, epochs: int) -> list[list[int]]:
    return [
        batch.tolist() for _ in range(epochs) for batch in torch.randperm(n_examples).split(size)
    ]


def _descend(
    parameters: Iterable[nn.Parameter],
    loss: Callable[[list[int]], Tensor],
    batches: Iterable[list[int]],
    n_batches: int,
) -> None:
    """AdamW, with a linear warm-up over the first tenth and a linear decay."""
    parameters = list(parameters)
    optimizer = torch.optim.AdamW(parameters, LEARNING_RATE, weight_decay=WEIGHT_DECAY)
    warm_up = math.ceil(n_batches / 10)
    for step, batch in enumerate(batches):
        optimizer.param_groups[0]["lr"] = LEARNING_RATE * min(
            (step + 1) / warm_up, 1 - step / n_batches
        )
        optimizer.zero_grad()
        torch.autograd.backward(loss(batch))
        nn.utils.clip_grad_norm_(parameters, 1.0)
        optimizer.step()
