"""What each part of the streaming model learns from, out of a corpus."""

from dataclasses import dataclass, replace
from typing import Self

from models.datasets.corpus import COVID_EVENT, Corpus
from models.streaming.training.examples import UNLABELLED, Example, make_examples
from models.streaming.training.written import written_corpus


@dataclass(frozen=True)
class Material:
    # With a rumor label.
    threads: list[Example]
    # With stance labels to learn, and to be tested on.
    stance: list[Example]
    held_out_stance: list[Example]
    written: list[Example]

    @classmethod
    def of(cls, corpus: Corpus) -> Self:
        # The COVID-19 set's "support" is agreement with anything, and it has no non-rumors.
        stances = {
            id: stance
            for id, stance in corpus.stances.items()
            if not (stance == "support" and id.startswith(COVID_EVENT))
        }
        examples = make_examples(replace(corpus, stances=stances))
        return cls(
            threads=[e for e in examples if e.is_rumor is not None and e.event != COVID_EVENT],
            stance=[e for e in examples if (e.stances != UNLABELLED).any()],
            held_out_stance=[e for e in examples if (e.held_out_stances != UNLABELLED).any()],
            written=written_examples(),
        )

    @property
    def written_claims(self) -> list[Example]:
        """The written sources to train on, if the data has non-rumors to tell apart."""
        return self.written if any(e.is_rumor is False for e in self.threads) else []

    def without(self, event: str) -> Self:
        parts = (self.threads, self.stance, self.held_out_stance, self.written)
        return type(self)(*([e for e in part if e.event != event] for part in parts))


def written_examples() -> list[Example]:
    return [replace(example, veracity=UNLABELLED) for example in make_examples(written_corpus())]
