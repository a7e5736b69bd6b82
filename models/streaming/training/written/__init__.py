"""Examples written for this project, of what the public data has too little of.

Its denials are few and tied to five news events, and it has no everyday chatter at all.
"""

from collections.abc import Iterator
from importlib.resources import files
from itertools import cycle

from models.conversation.post import Post
from models.conversation.scores import STANCES
from models.datasets.corpus import Corpus

EVENT = "written"


def written_corpus() -> Corpus:
    """The model-written examples as a corpus. Their veracity is a placeholder, not to be learnt."""
    corpus, rumors = Corpus(), []
    for id, label, text in _labelled("sources"):
        corpus.posts.append(Post(EVENT, id, text=text))
        corpus.events[id] = EVENT
        corpus.veracity[id] = "unverified" if label == "rumor" else None
        rumors += [id] * (label == "rumor")
    for (id, label, text), source in zip(_labelled("replies"), cycle(rumors)):
        corpus.posts.append(Post(EVENT, id, source, source, text=text))
        corpus.stances[id] = STANCES[STANCES.index(label)]
    return corpus


def _labelled(name: str) -> Iterator[tuple[str, str, str]]:
    """Yield an id, the heading above it and the text for each line of a file of examples."""
    label = ""
    lines = files(__name__).joinpath(f"{name}.txt").read_text("utf-8").splitlines()
    for number, line in enumerate(lines):
        if line.startswith("["):
            label = line.strip("[]")
        elif label:
            yield f"{EVENT}-{name}-{number}", label, line
