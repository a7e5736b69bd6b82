"""What labels from a new domain are worth.

    python -m tests.benchmarks.adaptation COVID WORK_FOLDER PHEME RUMOUREVAL

A reader that has never seen the COVID-19 set is adapted, as `train --adapt` does it but with no cap
on the labels, on the set's earliest posts. Every row is tested on the last 40%.
"""

import sys
from pathlib import Path

import torch

from models.conversation.scores import STANCES
from models.conversation.thread import build_threads
from models.evaluation.metrics import f1_by_class, measure
from models.progress import untracked
from models.streaming.model import Trained
from models.streaming.network import StreamNetwork
from models.streaming.training.adapting import LabelledThread, Rereader, stance_problem
from models.streaming.training.examples import CPU
from models.streaming.training.readers import Recipe
from models.streaming.training.recipe import builder_for
from stream.formats.datasets.reading import read_corpus


def main(covid, work, *news):
    health = read_corpus([covid], print)
    builder = builder_for(read_corpus(news, print), Recipe(1, 0, work, CPU, untracked))
    network = StreamNetwork(builder.config).eval()
    network.reader = builder.reader(builder.material, "")
    labelled = [
        LabelledThread(t, {id: health.stances[id] for id in t.posts if id in health.stances})
        for t in build_threads(health.posts)
        if any(id in health.stances for id in t.posts)
    ]
    problem = stance_problem(labelled, Rereader(Trained(network, None), untracked))
    times = [t.posts[id].created_at.timestamp() for t, stances in labelled for id in stances]
    places = torch.tensor(times, dtype=torch.float64).argsort().argsort() / len(times)
    [tested] = torch.where(places >= 0.6)
    for percent in range(0, 70, 10):
        known = places < percent / 100
        reader = problem.fit(network.reader, known) if percent else network.reader
        answers = problem.said(reader, tested).argmax(1)
        sides = [[STANCES[i] for i in side] for side in (problem.labels[tested], answers)]
        scores = f"{measure('macro_f1', *sides):.3f} {f1_by_class(*sides, STANCES)}"
        print(f"{percent}%: {known.sum():,} labels, {len(sides[0]):,} tested, {scores}", flush=True)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
