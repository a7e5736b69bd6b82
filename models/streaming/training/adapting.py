"""Learning from analysts, as in Aker et al.: a few labels from the event at hand go a long way.

The reader and the claim's layer change. Both are held to what they said before about the
written examples, so that a handful of corrections cannot unteach the rest.
"""

from collections.abc import Callable, Hashable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils import parameters_to_vector

from models.conversation.scores import STANCES, VERACITIES, VERDICTS, Stance, Verdict
from models.conversation.thread import Thread, build_threads
from models.evaluation.metrics import measure
from models.progress import Track
from models.serving.loading import Models
from models.serving.model import Memory
from models.serving.predictor import Predictor
from models.streaming.layout import make_exchange
from models.streaming.model import Trained
from models.streaming.reader import Exchange, PostReader
from models.streaming.serving import StreamModel
from models.streaming.training.examples import CPU
from models.streaming.training.fitting.balance import balancing_weights
from models.streaming.training.fitting.optimizer import Descent
from models.streaming.training.shared_states import SharedStates
from models.streaming.training.written import written_corpus

N_FOLDS = 4
MIN_STEPS = 100
LABELS_PER_STEP = 32
ANCHORS_PER_STEP = 16
STANCE_RATE = 5e-4
CLAIM_RATE = 0.03
# Keeps one verdict from deciding a whole topic.
CLAIM_PENALTY = 0.5
# The written examples together count as so many labels.
ANCHOR = 100


class LabelledThread(NamedTuple):
    thread: Thread
    # By post id.
    stances: Mapping[str, Stance]


class JudgedThread(NamedTuple):
    thread: Thread
    verdict: Verdict
    story: Hashable


@dataclass(frozen=True)
class Problem:
    """Cases to learn from, followed by those on which nothing is to change."""

    # The log-probabilities that a part gives the classes, for the cases at these indices.
    predict: Callable[[Any, Tensor], Tensor]
    n_cases: int
    labels: Tensor
    # Cases of one group are never on both sides of a test.
    groups: Sequence[Hashable]
    rate: float
    # How much each case counts, and what it costs to move the weights.
    shares: Tensor | float = 1
    penalty: float = 0

    def solve[Part: nn.Module](self, part: Part) -> tuple[Part, dict[str, Any]]:
        """The part trained on every label, and how it did on labels held out in turn."""
        names = {group: number for number, group in enumerate(dict.fromkeys(self.groups))}
        folds = torch.tensor([names[group] % N_FOLDS for group in self.groups])
        before = self.said(part, torch.arange(len(folds))).argmax(1)
        report: dict[str, Any] = {"n": len(self.labels), "before": self._figures(before)}
        if len(names) > 1:
            after = before.clone()
            for fold in folds.unique():
                [tested] = torch.where(folds == fold)
                after[tested] = self.said(self.fit(part, folds != fold), tested).argmax(1)
            report["after"] = self._figures(after)
        return self.fit(part, folds >= 0), report

    def fit[Part: nn.Module](self, original: Part, known: Tensor) -> Part:
        part, n_labels = deepcopy(original), len(self.labels)
        start = parameters_to_vector(original.parameters()).detach()
        unchanged = self.said(original, torch.arange(n_labels, self.n_cases)).exp()
        weights = balancing_weights(self.labels[known], unchanged.shape[1]).sqrt()[self.labels]
        weights = known * self.shares * weights / weights[known].mean()
        n_steps = max(MIN_STEPS, int(known.sum()) // LABELS_PER_STEP)
        descent, chance = Descent({part: self.rate}, n_steps, decay=0), torch.Generator()
        for _ in range(n_steps):
            cases = weights.multinomial(LABELS_PER_STEP, replacement=True, generator=chance)
            anchors = torch.randint(len(unchanged), [ANCHORS_PER_STEP], generator=chance)
            said = self.predict(part, torch.cat([cases, n_labels + anchors]))
            learnt = weights.sum() * F.nll_loss(said[:LABELS_PER_STEP], self.labels[cases])
            kept = ANCHOR * F.cross_entropy(said[LABELS_PER_STEP:], unchanged[anchors])
            moved = self.penalty * (parameters_to_vector(part.parameters()) - start).square().sum()
            descent.step((learnt + kept + moved) / (weights.sum() + ANCHOR))
        return part

    @torch.no_grad()
    def said(self, part: nn.Module, cases: Tensor) -> Tensor:
        return torch.cat([self.predict(part, batch) for batch in cases.split(LABELS_PER_STEP)])

    def _figures(self, answers: Tensor) -> dict[str, float]:
        sides = [list(map(str, side.tolist())) for side in (self.labels, answers)]
        return {name: round(measure(name, *sides), 3) for name in ("accuracy", "macro_f1")}


class Rereader:
    """The model as it is before it learns, and what it makes of threads."""

    def __init__(self, base: Trained, track: Track) -> None:
        self.model = StreamModel(base, CPU)
        self.track = track
        self.written = self.read(build_threads(written_corpus().posts))

    def read(self, threads: Sequence[Thread]) -> list[Memory]:
        predictor = Predictor(Models("", self.model, self.model, CPU))
        return [state.memories[self.model] for state in predictor.score_all(threads, self.track)]


def adapt(
    base: Trained, labelled: Sequence[LabelledThread], judged: Sequence[JudgedThread], track: Track
) -> tuple[Trained, dict[str, Any]]:
    rereader, network, report = Rereader(base, track), deepcopy(base.network), {}
    if labelled:
        network.reader, report["stance"] = stance_problem(labelled, rereader).solve(network.reader)
    if judged:
        memories = rereader.read([case.thread for case in judged]) + rereader.written
        problem = verdict_problem(judged, memories, network.claim)
        network.claim, report["verdicts"] = problem.solve(network.claim)
    return Trained(network, base.stories), report


def stance_problem(labelled: Sequence[LabelledThread], rereader: Rereader) -> Problem:
    chosen, labels, groups = [], [], []
    memories = rereader.read([case.thread for case in labelled])
    for (thread, stances), memory in zip(labelled, memories, strict=True):
        chosen.append((memory, np.array([thread.position(id) for id in stances])))
        labels += [STANCES.index(stance) for stance in stances.values()]
        groups += [(thread.platform, thread.id)] * len(stances)
    chosen += [(memory, np.arange(len(memory.thread.timeline))) for memory in rereader.written]
    exchange = make_exchange(((memory.rows, positions) for memory, positions in chosen), CPU)
    texts = [memory.thread.timeline[i].text for memory, positions in chosen for i in positions]
    model = rereader.model
    states = SharedStates(model.encoder, model.config.shared_layers, None, rereader.track)
    states.load(texts)

    def predict(reader: PostReader, cases: Tensor) -> Tensor:
        # The posts that these answer keep the vectors that they had.
        vectors, _ = reader.pool(*states.padded(texts[case] for case in cases))
        context = (column[cases] for column in exchange[1:])
        return F.log_softmax(reader.stance(Exchange(vectors, *context)), dim=1)

    return Problem(predict, len(texts), torch.tensor(labels), groups, STANCE_RATE)


def verdict_problem(
    judged: Sequence[JudgedThread], memories: Sequence[Memory], original: nn.Linear
) -> Problem:
    claims = torch.from_numpy(np.stack([memory.claim for memory in memories]))
    last = [memory.rows["probabilities"][len(memory.thread.timeline) - 1] for memory in memories]
    shares = torch.from_numpy(np.stack(last)).float().clamp(1e-6, 1 - 1e-6)
    # What the replies add, which stays as it is.
    rest = torch.cat([shares[:, :1].logit(), shares[:, 1:].log()], 1) - original(claims).detach()

    def predict(layer: nn.Linear, cases: Tensor) -> Tensor:
        rumor, veracity = (rest[cases] + layer(claims[cases])).split([1, len(VERACITIES)], dim=1)
        return torch.cat([F.logsigmoid(rumor) + veracity.log_softmax(1), F.logsigmoid(-rumor)], 1)

    labels = torch.tensor([VERDICTS.index(case.verdict) for case in judged])
    stories = [case.story for case in judged]
    # A story is one piece of evidence, however many threads repeat it.
    once_each = torch.tensor([1 / stories.count(story) for story in stories])
    return Problem(predict, len(claims), labels, stories, CLAIM_RATE, once_each, CLAIM_PENALTY)
