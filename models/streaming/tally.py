"""The few running figures of a thread from which veracity is told. None depends on the topic."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from models.streaming.cues import N_STANCE_CUES
from models.streaming.layout import Span

# The stances of a few imagined replies, so that the first real ones do not swing the shares.
USUAL_STANCES = np.array([0.6, 0.3, 0.3, 1.8])
N_TALLIES = 8


def tallies(spans: Sequence[Span]) -> NDArray[np.float32]:
    """For each new row: the replies' stances so far, the source's, and its author.

    Also writes those rows' running totals.
    """
    totals = []
    for rows, start, _, positions in spans:
        own, shares, replies = (
            rows["stance_totals"],
            rows["stance_shares"],
            positions[positions > 0],
        )
        own[start:] = 0
        own[replies] = shares[replies]
        own[start] += own[start - 1] if start else USUAL_STANCES
        totals.append(own[start:].cumsum(0, out=own[start:]))
    heard = np.concatenate(totals)
    shares = heard / heard.sum(1, keepdims=True) / (USUAL_STANCES / USUAL_STANCES.sum())
    stances, cues = (
        np.array([s.rows[name][0] for s in spans]) for name in ("stance_shares", "cues")
    )
    sources = np.hstack([np.log(stances[:, :-1] + 0.01), cues[:, N_STANCE_CUES:]])
    by_row = 2 * np.log(shares[:, :-1]), sources.repeat([len(own) for own in totals], 0)
    return np.hstack(by_row, dtype=np.float32)
