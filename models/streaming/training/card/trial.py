"""What a model says of an event that it has not seen."""

import random
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray

from models.claims.pooling import pool
from models.conversation.scores import N_EVIDENCE
from models.conversation.thread import Thread
from models.datasets.corpus import Corpus
from models.streaming.model import Trained
from models.streaming.training.examples import Example, make_examples, read_rows
from models.streaming.training.heads import class_shares, score_threads
from models.streaming.training.stories import SHARE_JUDGED, Event, Scored
from models.streaming.training.threads import Heard, hear

Shares = NDArray[np.float64]

# So many threads of an event, each with at least so many replies, have some of them deleted.
N_PROBED = 200
MIN_REPLIES_PROBED = 8


@dataclass(frozen=True)
class Trial:
    threads: list[Scored]
    # The shares of the classes in training, in the order of Probabilities.
    prior: Shares
    stories: dict[Scored, Hashable]
    # The story's figures at a thread's last post: with no verdicts, and with some.
    pooled: dict[Scored, Shares]
    advised: dict[Scored, Shares]
    # [threads, 2]: how far the score moves without the evidence, and without random replies.
    shifts: Shares


def run_trial(model: Trained, known: Sequence[Example], unseen: list[Heard], seed: int) -> Trial:
    threads = score_threads(model.network, unseen)
    stories, pooled = {}, [{thread: thread.curve[-1] for thread in threads}] * 2
    if settings := model.stories:
        event = Event(threads, settings.grouping)
        stories = event.stories
        pooled = [
            {
                thread: np.array(pool(members, verdicts, settings))
                for thread, members, verdicts in event.follow(share, seed)
            }
            for share in (0, SHARE_JUDGED)
        ]
    shifts = _shifts(model, list(zip(unseen, threads, strict=True)), random.Random(seed))
    return Trial(threads, class_shares(known), stories, pooled[0], pooled[1], shifts)


def _shifts(model: Trained, threads: list[tuple[Heard, Scored]], chance: random.Random) -> Shares:
    long = [both for both in threads if len(both[1].curve) > MIN_REPLIES_PROBED]
    shifts = []
    for heard, scored in chance.sample(long, min(N_PROBED, len(long))):
        evidence = 1 + np.argsort(-scored.salience[1:])[:N_EVIDENCE]
        at_random = chance.sample(range(1, len(scored.curve)), N_EVIDENCE)
        thinned = [_without(heard, set(gone), model) for gone in (evidence.tolist(), at_random)]
        rescored = score_threads(model.network, thinned)
        shifts.append([abs(thread.curve[-1] - scored.curve[-1]).sum() for thread in rescored])
    return np.reshape(shifts, (-1, 2))


def _without(heard: Heard, positions: set[int], model: Trained) -> Heard:
    whole = heard.example.thread
    kept = [i for i in range(len(whole.timeline)) if i not in positions]
    thread = Thread(whole.platform, whole.id, (whole.timeline[i] for i in kept))
    [example] = make_examples(Corpus(events={thread.id: heard.example.event}), [thread])
    vectors = torch.from_numpy(heard.span.rows["vector"][kept])
    [rows] = read_rows(model.network.reader, [example], vectors)
    return hear(example, heard.claim, rows, model.network.config)
