"""The streaming model on a fold. It trains for a set number of epochs, so nothing is chosen."""

import torch

from models.datasets.corpus import Corpus
from models.evaluation.cases import Case, Labelled, tweet_id
from models.evaluation.tasks import Fold, Task
from models.scores import STANCES, VERACITIES
from models.training.fit import final_logits, stance_logits
from models.training.recipe import Recipe, fit_network, make_examples


def predict(labelled: Labelled, task: Task, fold: Fold, recipe: Recipe) -> list[str]:
    known = fold.train + fold.validation
    corpus = Corpus(events=labelled.corpus.events)
    if task.is_stance:
        extra = []
        corpus.stances = {c.post.id: STANCES[STANCES.index(c.label)] for c in known}
    else:
        extra = labelled.training_stance
        allowed = _apart_from_test(extra, fold)
        corpus.stances = {case.post.id: labelled.corpus.stances[case.post.id] for case in allowed}
        corpus.veracity = {
            case.thread.id: "unverified"
            if case.label == "unverified"
            else labelled.corpus.veracity[case.thread.id]
            for case in known
        }
    threads = {case.thread.id: case.thread for case in (*extra, *known, *fold.test)}
    in_order = [threads[id] for id in sorted(threads)]
    examples = dict(zip(sorted(threads), make_examples(in_order, corpus, recipe), strict=True))
    network = fit_network(list(examples.values()), recipe, f"for {fold.name}")

    if task.is_stance:
        with torch.no_grad():
            tested = {case.thread.id for case in fold.test}
            stances = {id: stance_logits(network.reader, [examples[id]]).argmax(1) for id in tested}
        return [STANCES[int(stances[case.thread.id][case.position])] for case in fold.test]
    logits = final_logits(network, [examples[case.thread.id] for case in fold.test])
    return [task.label(bool(row[0] >= 0), VERACITIES[int(row[1:].argmax())]) for row in logits]


def _apart_from_test(cases: list[Case], fold: Fold) -> list[Case]:
    """When a thread or a whole event is tested, its stance labels are not trained on."""
    unseen_events = {case.event for case in fold.test} - {case.event for case in fold.train}
    tested = {tweet_id(case.thread) for case in fold.test}
    return [c for c in cases if c.event not in unseen_events and c.thread.id not in tested]
