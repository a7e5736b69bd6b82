"""The quick half of training: all that stands above a reader, calibrated on unseen events.

Each large event is left out in turn. What is predicted for it then says how far each part of
the score is to be trusted, and how a story's threads add up.
"""

from collections import Counter
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor, nn

from models.conversation.scores import VERACITIES
from models.streaming.config import StreamConfig
from models.streaming.model import Trained
from models.streaming.network import (
    N_LOGITS,
    StreamNetwork,
    ThreadLayers,
    pooled_logits,
    probabilities,
)
from models.streaming.reader import PostReader
from models.streaming.training.examples import UNLABELLED, Example
from models.streaming.training.fitting.balance import evening_out
from models.streaming.training.fitting.calibration import fit_weights
from models.streaming.training.readers import Recipe
from models.streaming.training.stories import Scored, fit_stories
from models.streaming.training.threads import (
    Heard,
    Targets,
    fit_linear,
    fit_thread_layers,
    votes_by_post,
)

# PHEME's five large events have this many rumors, and as many non-rumors.
MIN_THREADS_PER_CLASS = 200
CLAIM_PENALTY = 3
TALLY_PENALTY = 15
# A part that misleads is dropped, not inverted. The tallies keep a say, so that threads still rank.
LEAST_GAINS = (0, 0.2, 0)


class Parts(NamedTuple):
    claim: nn.Linear
    tally: nn.Linear
    thread: ThreadLayers

    @torch.no_grad()
    def opinions(self, heard: Sequence[Heard], config: StreamConfig) -> list[Opinions]:
        said = []
        for thread, votes in zip(heard, votes_by_post(self.thread, heard, config), strict=True):
            parts = self.claim(thread.claim), self.tally(thread.tallies)
            logits = torch.broadcast_tensors(*parts, pooled_logits(votes.cumsum(0)))
            said.append(Opinions(thread, torch.stack(logits, dim=-1), votes[:, 0]))
        return said


class Opinions(NamedTuple):
    thread: Heard
    # [posts, logits, parts]: after each post.
    logits: Tensor
    salience: Tensor

    def scored(self, gains: Tensor | float = 1, biases: Tensor | float = 0) -> Scored:
        curve = probabilities((gains * self.logits).sum(-1) + biases).double().numpy()
        return Scored(self.thread.example, self.thread.claim.numpy(), curve, self.salience.numpy())


@dataclass(frozen=True)
class Heads:
    config: StreamConfig
    # Written claims, which teach only what is a rumor and what is chatter.
    written: dict[Example, Tensor]
    recipe: Recipe

    def fit(self, reader: PostReader, heard: Sequence[Heard], scope: str) -> Trained:
        network = StreamNetwork(self.config).eval()
        network.reader = deepcopy(reader).cpu()
        network.claim, network.tally, network.thread = self._fit_parts(heard)
        examples = [thread.example for thread in heard]
        unseen: list[Opinions] = []
        for event in self.recipe.track(large_events(examples), f"Calibrating {scope}"):
            parts = self._fit_parts([t for t in heard if t.example.event != event])
            unseen += parts.opinions([t for t in heard if t.example.event == event], self.config)
        # The parts were trained as if the classes were equally common.
        p_rumor, *veracity = class_shares(examples)
        biases = torch.tensor([p_rumor / (1 - p_rumor), *veracity]).log().float()
        gains = _fit_gains(unseen, biases) if unseen else torch.ones(N_LOGITS, len(Parts._fields))
        layers = network.claim, network.tally, network.thread.heads
        for layer, gain in zip(layers, gains.T, strict=True):
            layer.weight.data *= gain[:, None]
            layer.bias.data *= gain
        network.claim.bias.data += biases
        scored = [said.scored(gains, biases) for said in unseen]
        return Trained(network, fit_stories(scored, self.recipe.seed))

    def _fit_parts(self, heard: Sequence[Heard]) -> Parts:
        torch.manual_seed(self.recipe.seed)
        claims = {thread.example: thread.claim for thread in heard} | self.written
        tallies = torch.stack([thread.tallies[-1] for thread in heard])
        targets = Targets.of([thread.example for thread in heard])
        return Parts(
            fit_linear(torch.stack([*claims.values()]), Targets.of([*claims]), CLAIM_PENALTY),
            fit_linear(tallies, targets, TALLY_PENALTY),
            fit_thread_layers(heard, targets, self.config, self.recipe.epochs),
        )


def score_threads(network: StreamNetwork, heard: Sequence[Heard]) -> list[Scored]:
    parts = Parts(network.claim, network.tally, network.thread)
    return [said.scored() for said in parts.opinions(heard, network.config)]


def large_events(threads: Sequence[Example]) -> list[str]:
    """The events with enough threads to be left out of training and tested on."""
    counts = Counter((thread.event, thread.is_rumor) for thread in threads)
    events, kinds = sorted({t.event for t in threads}), {t.is_rumor for t in threads}
    large = [e for e in events if all(counts[e, kind] >= MIN_THREADS_PER_CLASS for kind in kinds)]
    return large if len(events) > 1 else []


def class_shares(known: Sequence[Example]) -> NDArray[np.float64]:
    """Each class's share as calibration sees it: the mean over the large events."""
    events = large_events(known)
    threads = [thread for thread in known if thread.event in events] or known
    rumors = [thread for thread in threads if thread.veracity != UNLABELLED]
    is_rumor = [bool(thread.is_rumor) for thread in threads]
    veracity = np.bincount(
        [r.veracity for r in rumors], evening_out([r.event for r in rumors]), len(VERACITIES)
    )
    p_rumor = np.average(is_rumor, weights=evening_out([thread.event for thread in threads]))
    return np.array([p_rumor, *veracity / len(rumors)]).clip(1e-6, 1 - 1e-6)


def _fit_gains(unseen: Sequence[Opinions], biases: Tensor) -> Tensor:
    """Fit how much each part counts in each logit, as [logits, parts], over every prefix.

    Each thread counts once, and each event the same.
    """

    def fit(cases: Sequence[Opinions], labels: list[int], columns: slice) -> list[float]:
        lengths = [len(said.logits) for said in cases]
        weights = evening_out([said.thread.example.event for said in cases]) / lengths
        # A first column of zeros stands for "not a rumor".
        logits = F.pad(torch.cat([said.logits for said in cases]), (0, 0, 1, 0))[:, columns]
        base = F.pad(biases, (1, 0))[columns].numpy()
        by_row = np.repeat(labels, lengths), weights.repeat(lengths)
        return fit_weights(logits.numpy(), *by_row, base, LEAST_GAINS)

    rumors = [said for said in unseen if said.thread.example.is_rumor]
    rumor = fit(unseen, [int(bool(said.thread.example.is_rumor)) for said in unseen], slice(2))
    veracity = fit(rumors, [said.thread.example.veracity for said in rumors], slice(2, None))
    return torch.tensor([rumor, *[veracity] * len(VERACITIES)])
