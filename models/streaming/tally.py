"""The few running figures of a thread from which veracity is told. None depends on the topic."""

import numpy as np
from numpy.typing import NDArray

from models.streaming.cues import N_STANCE_CUES
from models.streaming.layout import Span

# The stances of a few imagined replies, so that the first real ones do not swing the shares.
USUAL_STANCES = np.array([0.6, 0.3, 0.3, 1.8])
N_TALLIES = 8


def tallies(span: Span, start: int) -> NDArray[np.float32]:
    """For each row from `start` on: the replies' stances so far, the source's, and its author.

    Also writes those rows' running totals.
    """
    rows, replies = span.rows, span.positions[span.positions > 0]
    heard = np.zeros_like(rows["stance_totals"][start:])
    heard[replies - start] = rows["stance_shares"][replies]
    totals = heard.cumsum(0) + (rows["stance_totals"][start - 1] if start else USUAL_STANCES)
    rows["stance_totals"][start:] = totals
    shares = totals / totals.sum(1, keepdims=True) / (USUAL_STANCES / USUAL_STANCES.sum())
    source = [*np.log(rows["stance_shares"][0, :-1] + 0.01), *rows["cues"][0, N_STANCE_CUES:]]
    by_row = 2 * np.log(shares[:, :-1]), np.broadcast_to(source, (len(totals), len(source)))
    return np.hstack(by_row, dtype=np.float32)
