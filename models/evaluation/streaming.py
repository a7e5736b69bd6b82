"""The streaming model on a fold. Its recipe is fixed, so nothing is chosen."""

from models.conversation.scores import STANCES, VERACITIES
from models.datasets.cases import Case, Labelled, tweet_id
from models.datasets.corpus import Corpus
from models.evaluation.tasks import Fold, Task
from models.streaming.training.builder import Builder
from models.streaming.training.examples import Example, make_examples
from models.streaming.training.heads import class_shares, score_threads
from models.streaming.training.material import Material, written_examples
from models.streaming.training.readers import Recipe


def predict(labelled: Labelled, task: Task, fold: Fold, recipe: Recipe) -> list[str]:
    known, scope = fold.train + fold.validation, f"for {fold.name}"
    corpus = Corpus(events=labelled.corpus.events)
    taught = known if task.is_stance else _apart_from_test(labelled.training_stance, fold)
    corpus.stances = {case.post.id: STANCES[STANCES.index(case.label)] for case in taught}
    if not task.is_stance:
        veracity = labelled.corpus.veracity
        corpus.veracity = {
            case.thread.id: "unverified" if case.label == "unverified" else veracity[case.thread.id]
            for case in known
        }

    def examples(cases: list[Case]) -> dict[str, Example]:
        threads = sorted({case.thread for case in cases}, key=lambda thread: thread.id)
        return {example.thread.id: example for example in make_examples(corpus, threads)}

    threads = examples(fold.test if task.is_stance else known + fold.test)
    material = Material([*threads.values()], [*examples(taught).values()], [], written_examples())
    builder = Builder(material, recipe)
    # Never the shipped reader, which has seen PHEME's events.
    reader = builder.readers.train(material.stance + material.written, scope)
    if task.is_stance:
        rows = builder.rows(reader)
        shares = (rows[threads[c.thread.id]]["stance_shares"][c.position] for c in fold.test)
        return [STANCES[own.argmax()] for own in shares]

    heard = builder.heard(reader)
    seen, unseen = ([heard[threads[c.thread.id]] for c in cases] for cases in (known, fold.test))
    model = builder.model(reader, seen, scope)
    prior = class_shares([thread.example for thread in seen])
    # Each class is to count the same, so a share is held against that in training.
    lifts = (thread.curve[-1] / prior for thread in score_threads(model.network, unseen))
    return [task.label(lift[0] >= 1, VERACITIES[lift[1:].argmax()]) for lift in lifts]


def _apart_from_test(cases: list[Case], fold: Fold) -> list[Case]:
    """The stance cases that may be trained on: none from a thread or event that is tested."""
    unseen_events = {case.event for case in fold.test} - {case.event for case in fold.train}
    tested = {tweet_id(case.thread) for case in fold.test}
    return [c for c in cases if c.event not in unseen_events and c.thread.id not in tested]
