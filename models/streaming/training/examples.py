"""Labelled threads, in the form that the networks train on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from models.conversation.scores import STANCES, VERACITIES, Stance
from models.conversation.structure import locate
from models.conversation.thread import Thread, build_threads
from models.datasets.corpus import Corpus
from models.serving.model import input_columns
from models.streaming.cues import cues_of
from models.streaming.layout import READER_COLUMNS, make_exchange
from models.streaming.reader import PostReader
from models.streaming.training.shared_states import SharedStates

CPU = torch.device("cpu")
# What torch's losses skip.
UNLABELLED = -100


@dataclass(frozen=True, eq=False)
class Example:
    thread: Thread
    event: str
    parents: NDArray[np.int64]
    time_bins: NDArray[np.int64]
    cues: NDArray[np.float32]
    stances: NDArray[np.int64]
    held_out_stances: NDArray[np.int64]
    # None where the thread has no label. Only rumors have a veracity.
    is_rumor: bool | None
    veracity: int
    story: str | None

    def text(self, position: int) -> str:
        return self.thread.timeline[position].text

    @property
    def texts(self) -> list[str]:
        return [post.text for post in self.thread.timeline]


def make_examples(corpus: Corpus, threads: Sequence[Thread] | None = None) -> list[Example]:
    threads = build_threads(corpus.posts) if threads is None else threads
    return [_example(thread, corpus) for thread in threads if thread.source]


def _example(thread: Thread, corpus: Corpus) -> Example:
    positions = range(len(thread.timeline))
    parents, time_bins = locate(thread, positions)
    veracity = corpus.veracity.get(thread.id)
    return Example(
        thread=thread,
        event=corpus.events[thread.id],
        parents=parents,
        time_bins=time_bins,
        cues=cues_of(thread, positions, parents),
        stances=_stance_labels(thread, corpus.stances),
        held_out_stances=_stance_labels(thread, corpus.held_out_stances),
        is_rumor=veracity is not None if thread.id in corpus.veracity else None,
        veracity=VERACITIES.index(veracity) if veracity else UNLABELLED,
        story=corpus.stories.get(thread.id) if veracity else None,
    )


def _stance_labels(thread: Thread, stances: Mapping[str, Stance]) -> NDArray[np.int64]:
    labels = [stances.get(post.id) for post in thread.timeline]
    return np.array([STANCES.index(label) if label else UNLABELLED for label in labels])


def post_vectors(reader: PostReader, states: SharedStates, texts: Sequence[str]) -> Tensor:
    return states.finish(texts, lambda *padded: reader.pool(*padded)[0], "Reading posts")


@torch.no_grad()
def read_rows(
    reader: PostReader, examples: Sequence[Example], vectors: Tensor
) -> list[NDArray[np.void]]:
    """Each thread's rows as the scorer lays them out, from the vectors of all their posts."""
    table = np.zeros(len(vectors), [*input_columns(vectors.shape[1]), *READER_COLUMNS])
    table["vector"] = vectors
    threads = np.split(table, np.cumsum([len(example.parents) for example in examples[:-1]]))
    device = reader.stance.role.weight.device
    for example, rows in zip(examples, threads, strict=True):
        rows["parent"], rows["time_bin"] = example.parents, example.time_bins
        rows["cues"] = example.cues
        exchange = make_exchange([(rows, np.arange(len(rows)))], device)
        rows["stance_shares"] = reader.stance(exchange).softmax(-1).cpu()
    return threads
