"""Learning from analysts, as in Aker et al.: a few labels from the event at hand go a long way.

Only the stance head and the claim's layer change. Both are held to what they said before about the
written examples, so that a handful of corrections cannot unteach the rest.
"""

from collections.abc import Callable, Hashable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from models.evaluation.metrics import measure
from models.progress import Track
from models.scores import STANCES, VERACITIES, VERDICTS, Stance, Verdict
from models.serving.loading import Models
from models.serving.model import Memory
from models.serving.scorer import Scorer
from models.streaming.layout import make_exchange
from models.streaming.model import Trained
from models.streaming.reader import Exchange
from models.streaming.serving import StreamModel
from models.thread import Thread, build_threads
from models.training.balance import balancing_weights
from models.training.descent import Descent
from models.training.examples import CPU
from models.training.written import written_corpus

Part = TypeVar("Part", bound=nn.Module)

N_FOLDS = 4
N_STEPS = 100
STANCE_RATE = 1e-3
CLAIM_RATE = 0.03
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

    # The log-probabilities that a part gives the classes, for all the cases.
    predict: Callable[[Any], Tensor]
    labels: Tensor
    # Cases of one group are never on both sides of a test.
    groups: Sequence[Hashable]
    rate: float

    def solve(self, part: Part) -> tuple[Part, dict[str, Any]]:
        """The part trained on every label, and how it did on labels held out in turn."""
        names = {group: number for number, group in enumerate(dict.fromkeys(self.groups))}
        folds = torch.tensor([names[group] % N_FOLDS for group in self.groups])
        before = self.answers(part)
        report: dict[str, Any] = {"n": len(self.labels), "before": self._figures(before)}
        if len(names) > 1:
            after = before.clone()
            for fold in folds.unique():
                after[folds == fold] = self.answers(self.fit(part, folds != fold))[folds == fold]
            report["after"] = self._figures(after)
        return self.fit(part, folds >= 0), report

    def fit(self, original: Part, known: Tensor) -> Part:
        part, n_labels = deepcopy(original), len(self.labels)
        with torch.no_grad():
            unchanged = self.predict(original)[n_labels:].exp()
        weights = balancing_weights(self.labels[known], unchanged.shape[1]).sqrt()[self.labels]
        weights = known * weights / weights[known].mean()
        descent = Descent({part: self.rate}, N_STEPS, decay=0)
        for _ in range(N_STEPS):
            said = self.predict(part)
            learnt = weights @ F.nll_loss(said[:n_labels], self.labels, reduction="none")
            kept = -(unchanged * said[n_labels:]).sum(1).mean()
            descent.step((learnt + ANCHOR * kept) / (weights.sum() + ANCHOR))
        return part

    @torch.no_grad()
    def answers(self, part: nn.Module) -> Tensor:
        return self.predict(part)[: len(self.labels)].argmax(1)

    def _figures(self, answers: Tensor) -> dict[str, float]:
        sides = [list(map(str, side.tolist())) for side in (self.labels, answers)]
        return {name: round(measure(name, *sides), 3) for name in ("accuracy", "macro_f1")}


def adapt(
    base: Trained,
    labelled: Sequence[LabelledThread],
    judged: Sequence[JudgedThread],
    device: torch.device,
    track: Track,
) -> tuple[Trained, dict[str, Any]]:
    model = StreamModel(deepcopy(base), device)
    scorer = Scorer(Models("", model, model, device))

    def read(threads: Sequence[Thread]) -> list[Memory]:
        return [state.memories[model] for state in scorer.score_all(threads, track)]

    network, report = deepcopy(base.network), {}
    written = read(build_threads(written_corpus().posts))
    if labelled:
        problem = stance_problem(labelled, read([case.thread for case in labelled]), written)
        network.reader.stance, report["stance"] = problem.solve(network.reader.stance)
    if judged:
        memories = read([case.thread for case in judged]) + written
        problem = verdict_problem(judged, memories, network.claim)
        network.claim, report["verdicts"] = problem.solve(network.claim)
    return Trained(network, base.stories), report


def stance_problem(
    labelled: Sequence[LabelledThread], memories: Sequence[Memory], written: Sequence[Memory]
) -> Problem:
    parts, labels, groups = [], [], []
    for (thread, stances), memory in zip(labelled, memories, strict=True):
        parts.append((memory.rows, np.array([thread.position(id) for id in stances])))
        labels += [STANCES.index(stance) for stance in stances.values()]
        groups += [(thread.platform, thread.id)] * len(stances)
    parts += [(memory.rows, np.arange(len(memory.thread.timeline))) for memory in written]
    exchange: Exchange = make_exchange(parts, CPU)
    return Problem(
        lambda head: head(exchange).log_softmax(1), torch.tensor(labels), groups, STANCE_RATE
    )


def verdict_problem(
    judged: Sequence[JudgedThread], memories: Sequence[Memory], original: nn.Linear
) -> Problem:
    claims = torch.from_numpy(np.stack([memory.claim for memory in memories]))
    last = [memory.rows["probabilities"][len(memory.thread.timeline) - 1] for memory in memories]
    shares = torch.from_numpy(np.stack(last)).float().clamp(1e-6, 1 - 1e-6)
    # What the replies add, which stays as it is.
    rest = torch.cat([shares[:, :1].logit(), shares[:, 1:].log()], 1) - original(claims).detach()

    def predict(layer: nn.Linear) -> Tensor:
        rumor, veracity = (rest + layer(claims)).split([1, len(VERACITIES)], dim=1)
        return torch.cat([F.logsigmoid(rumor) + veracity.log_softmax(1), F.logsigmoid(-rumor)], 1)

    labels = torch.tensor([VERDICTS.index(case.verdict) for case in judged])
    return Problem(predict, labels, [case.story for case in judged], CLAIM_RATE)
