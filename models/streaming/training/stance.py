"""Teaching a post reader stance: from people's labels, or from a larger reader's opinions."""

import random
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import cycle, islice
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor, nn

from models.conversation.scores import STANCES
from models.streaming.config import STUDENT, StreamConfig
from models.streaming.cues import roles_of
from models.streaming.reader import Exchange, PostReader
from models.streaming.training.examples import UNLABELLED, Example, post_vectors
from models.streaming.training.fitting.optimizer import Descent
from models.streaming.training.shared_states import SharedStates

COMMENT = STANCES.index("comment")
EPOCHS = 3
STUDENT_EPOCHS = 2
# In an epoch an event gives at most so many posts of each rare stance, and about as many comments
# as those together.
MAX_PER_STANCE = 600
MIN_COMMENTS = 300
# Samples teach as if the stances were equally common. This is how far the reader then leans towards
# each: the square root of its usual share, as full balance loses more comments than it gains.
LEANING = 0.5 * np.log([0.15, 0.07, 0.08, 0.7], dtype=np.float32)


class Sample(NamedTuple):
    """One post to train on, with the stance that it should get."""

    example: Example
    position: int
    # A share for each stance.
    target: NDArray[np.float32]
    # Added to the logits in training only, so that an event's mix of labels is not learnt.
    offset: NDArray[np.float32]

    @property
    def texts(self) -> list[str]:
        """The texts of the post, its parent and its source."""
        parent = max(self.example.parents[self.position], 0)
        return [self.example.text(position) for position in (self.position, parent, 0)]


def fit_reader(examples: Sequence[Example], states: SharedStates, scope: str) -> PostReader:
    """Fine-tune the encoder's upper layers, with a stance head above them."""
    reader = PostReader(StreamConfig())
    reader.layers.load_state_dict(nn.ModuleList(states.encoder.layers[states.depth :]).state_dict())
    epochs = _labelled_epochs(examples, states)
    return _teach(reader, epochs, states, layer_rate=2e-4, batch_size=32, scope=scope)


def distil_reader(
    examples: Sequence[Example],
    opinions: Mapping[Example, NDArray[np.float32]],
    states: SharedStates,
    scope: str,
) -> PostReader:
    """Train the small reader on the labels, and on a teacher's stance shares for whole threads."""
    states.load(text for example in opinions for text in example.texts)
    no_offset = np.zeros(len(STANCES), np.float32)
    taught = [
        Sample(example, position, target, no_offset)
        for example, shares in opinions.items()
        for position, target in enumerate(shares)
    ]
    epochs = [taught + labelled for labelled in _labelled_epochs(examples, states)[:STUDENT_EPOCHS]]
    return _teach(PostReader(STUDENT), epochs, states, layer_rate=1e-3, batch_size=64, scope=scope)


def _labelled_epochs(examples: Sequence[Example], states: SharedStates) -> list[list[Sample]]:
    epochs: list[list[Sample]] = [[] for _ in range(EPOCHS)]
    for event in sorted({example.event for example in examples}):
        by_epoch = _samples_of([example for example in examples if example.event == event])
        # Event by event, so that the saved states serve every fold.
        states.load(text for samples in by_epoch for sample in samples for text in sample.texts)
        epochs = [others + own for others, own in zip(epochs, by_epoch, strict=True)]
    return epochs


def _samples_of(examples: Sequence[Example]) -> list[list[Sample]]:
    """One event's samples for each epoch. What is over a cap waits for the next."""
    by_stance: dict[int, list[tuple[Example, int]]] = defaultdict(list)
    for example in examples:
        for position in np.flatnonzero(example.stances != UNLABELLED).tolist():
            by_stance[example.stances[position]].append((example, position))
    counts = [len(by_stance[stance]) for stance in range(len(STANCES))]
    taken = [min(count, MAX_PER_STANCE) for count in counts]
    taken[COMMENT] = min(counts[COMMENT], max(sum(taken) - taken[COMMENT], MIN_COMMENTS))
    offset = np.log(np.array(taken) + 1, dtype=np.float32) - LEANING
    epochs: list[list[Sample]] = [[] for _ in range(EPOCHS)]
    for stance, target in enumerate(np.eye(len(STANCES), dtype=np.float32)):
        turns = cycle(random.Random(0).sample(by_stance[stance], counts[stance]))
        for samples in epochs:
            samples += [
                Sample(example, position, target, offset)
                for example, position in islice(turns, taken[stance])
            ]
    return epochs


def _teach(
    reader: PostReader,
    epochs: Sequence[Sequence[Sample]],
    states: SharedStates,
    layer_rate: float,
    batch_size: int,
    scope: str,
) -> PostReader:
    reader.to(states.encoder.device)
    batches = [_batches(samples, states, batch_size) for samples in epochs]
    token_layers = nn.ModuleList([reader.narrow, reader.layers])
    rates = {token_layers: layer_rate, reader.word_attention: 1e-3, reader.stance: 1e-3}
    descent = Descent(rates, sum(map(len, batches)), decay=0.01)
    for number, (samples, epoch) in enumerate(zip(epochs, batches, strict=True), 1):
        # The posts that are answered are read once an epoch, and not once for each reply.
        texts = list(dict.fromkeys(text for sample in samples for text in sample.texts[1:]))
        answered = dict(zip(texts, post_vectors(reader.eval(), states, texts), strict=True))
        reader.train()
        for batch in states.track(epoch, f"Training stance {scope}, epoch {number}"):
            vectors, _ = reader.pool(*states.padded(sample.texts[0] for sample in batch))
            descent.step(_stance_loss(reader, batch, _exchange_of(batch, vectors, answered)))
    # Rounded as it will be stored, so that what is measured is what is served.
    return reader.half().float().eval()


def _exchange_of(
    samples: Sequence[Sample], vectors: Tensor, answered: dict[str, Tensor]
) -> Exchange:
    positions = np.array([sample.position for sample in samples])
    parents = np.array([sample.example.parents[sample.position] for sample in samples])
    context = (
        *(torch.stack([answered[sample.texts[i]] for sample in samples]) for i in (1, 2)),
        torch.from_numpy(roles_of(positions, parents)),
        torch.from_numpy(np.stack([sample.example.cues[sample.position] for sample in samples])),
    )
    return Exchange(vectors, *(part.to(vectors.device) for part in context))


def _stance_loss(reader: PostReader, samples: Sequence[Sample], exchange: Exchange) -> Tensor:
    targets, offsets = exchange.vectors.new_tensor(
        np.array([(sample.target, sample.offset) for sample in samples])
    ).unbind(1)
    return F.cross_entropy(reader.stance(exchange) + offsets, targets)


def _batches(samples: Sequence[Sample], states: SharedStates, size: int) -> list[list[Sample]]:
    """Cut the samples into batches of about equally long posts, in random order."""
    lengths = torch.tensor([len(states.states[sample.texts[0]]) for sample in samples])
    batches = (lengths + 4 * torch.rand(len(samples))).argsort().split(size)
    return [[samples[i] for i in batches[j].tolist()] for j in torch.randperm(len(batches))]
