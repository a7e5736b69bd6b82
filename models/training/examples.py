"""Labelled threads, in the form that the networks train on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from models.datasets.corpus import Corpus
from models.encoder import pad
from models.scores import STANCES, VERACITIES, Stance
from models.streaming.layout import Span
from models.streaming.network import PostReader
from models.structure import locate
from models.thread import Thread

# What torch's losses skip.
UNLABELLED = -100


@dataclass(frozen=True)
class Example:
    platform: str
    event: str
    tokens: list[Tensor]
    parents: NDArray[np.int64]
    time_bins: NDArray[np.int64]
    stances: Tensor
    held_out_stances: Tensor
    # None where the thread has no label. Only rumors have a veracity.
    is_rumor: bool | None
    veracity: int

    @property
    def n_stance_labels(self) -> int:
        return int((self.stances != UNLABELLED).sum())

    def span(self, vectors: Tensor) -> Span:
        return Span(vectors.detach().numpy(), self.parents, self.time_bins, 0, len(vectors))


def make_example(thread: Thread, corpus: Corpus, token_vectors: Mapping[str, Tensor]) -> Example:
    parents, time_bins = locate(thread, 0, len(thread.timeline))
    veracity = corpus.veracity.get(thread.id)
    return Example(
        platform=thread.platform,
        event=corpus.events[thread.id],
        tokens=[token_vectors[post.text] for post in thread.timeline],
        parents=parents,
        time_bins=time_bins,
        stances=_stance_labels(thread, corpus.stances),
        held_out_stances=_stance_labels(thread, corpus.held_out_stances),
        is_rumor=veracity is not None if thread.id in corpus.veracity else None,
        veracity=VERACITIES.index(veracity) if veracity else UNLABELLED,
    )


def pool_posts(reader: PostReader, examples: Sequence[Example]) -> list[Tensor]:
    """The vectors of each example's posts."""
    padded = [pad(example.tokens) for example in examples]
    return [reader.pool(tokens.float(), mask)[0] for tokens, mask in padded]


def _stance_labels(thread: Thread, stances: Mapping[str, Stance]) -> Tensor:
    labels = [stances.get(post.id) for post in thread.timeline]
    return torch.tensor([STANCES.index(label) if label else UNLABELLED for label in labels])
