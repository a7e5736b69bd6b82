"""Khoo et al.'s Tables 1 and 4, which describe the data."""

import re
from collections.abc import Sequence
from statistics import mean
from typing import Any

from models.conversation.scores import NON_RUMOR, VERACITIES
from models.datasets.cases import Case, for_training
from models.datasets.corpus import TWITTER_SETS
from models.evaluation.tables import published
from models.evaluation.tasks import Tasks

WORDS = ("true", "real", "fake", "lies")


def describe_data(tasks: Tasks) -> dict[str, dict[str, Any]]:
    """For each of the paper's data sets that is there: our figures, each with the paper's."""
    everything = for_training(tasks.labelled.veracity)
    sets = {name: [case for case in everything if case.event == name] for name in TWITTER_SETS}
    theirs = published()["statistics"]
    return {
        name: {
            row: {"ours": value, "paper": theirs[row][column]}
            for row, value in _describe(cases).items()
        }
        for column, (name, cases) in enumerate((sets | {"pheme": tasks.pheme_rumors}).items())
        if cases
    }


def _describe(cases: Sequence[Case]) -> dict[str, float]:
    threads, labels = [case.thread for case in cases], [case.label for case in cases]
    sizes = [len(thread.timeline) for thread in threads]
    depths = [[depth for depth, _ in thread.walk()] for thread in threads]
    # In a depth-first walk, a leaf is a post that no deeper one follows.
    leaves = [sum(a >= b for a, b in zip(d, [*d[1:], 0], strict=True)) for d in depths]
    texts = (" ".join(post.text for post in thread.timeline).lower() for thread in threads)
    words = [set(re.findall(r"\w+", text)) for text in texts]
    return {
        "Tree depth": round(mean(1 + max(levels) for levels in depths), 2),
        "Leaves": round(mean(leaves), 1),
        "Posts": round(mean(sizes), 1),
        **{label.capitalize(): labels.count(label) for label in (*VERACITIES, NON_RUMOR)},
        "Total trees": len(threads),
        "Total posts": sum(sizes),
        **{f'% with "{w}"': round(100 * mean(w in used for used in words), 1) for w in WORDS},
    }
