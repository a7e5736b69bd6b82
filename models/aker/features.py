"""The features of the paper's Appendix A, group by group."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
lazy from sklearn.cluster import MiniBatchKMeans
lazy from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer

from models.aker import lexicon
from models.conversation.post import Post
from models.conversation.text import LINK, MAX_CHARACTERS, MENTION
from models.spacy_pipeline import load_pipeline, needing_the_extra

# Names with a colon are counts from an open set. The rest are measures that every post has, and
# NaN where the author's profile does not tell.
type Features = dict[str, float]
type Vector = NDArray[np.float32]

N_CLUSTERS = 1000
ENTITIES = {
    "person": {"PERSON"},
    "organization": {"ORG"},
    "date": {"DATE"},
    "location": {"GPE", "LOC", "FAC"},
    "money": {"MONEY"},
}
ELLIPSIS = re.compile(r"\.{3,}|…")
# VADER's compound score, cut into the paper's five levels.
SENTIMENT_LEVELS = (-0.6, -0.05, 0.05, 0.6)
# VADER takes quadratic time on emoji.
SENTIMENT_CHARACTERS = 400


def cluster_words(seed: int) -> Vector:
    """Centres of word vectors, in place of Brown clusters."""
    clusters = MiniBatchKMeans(N_CLUSTERS, init="random", n_init=1, random_state=seed)
    centres: Vector = clusters.fit(_unit(load_pipeline().vocab.vectors.data)).cluster_centers_
    return centres


class Describer:
    def __init__(self, centres: Vector) -> None:
        self.pipeline = load_pipeline()
        with needing_the_extra():
            self.sentiment = SentimentIntensityAnalyzer()
        vocab = self.pipeline.vocab
        self.clusters = (_unit(vocab.vectors.data) @ _unit(centres).T).argmax(axis=1).tolist()
        self.themes = {
            name: _unit(np.mean([vocab.get_vector(word) for word in sorted(words)], axis=0))
            for name, words in lexicon.THEMES.items()
        }

    def describe(self, posts: Sequence[Post]) -> Iterator[Features]:
        texts = [post.text[:MAX_CHARACTERS] for post in posts]
        # Handles and addresses are not words, and they mislead the tagger.
        prose = [" ".join(MENTION.sub(" ", LINK.sub(" ", text)).split()) for text in texts]
        # Without the zone, spaCy would keep every new word for as long as the process lives.
        with self.pipeline.memory_zone():
            docs = self.pipeline.pipe(prose, batch_size=128)
            for post, text, doc in zip(posts, texts, docs, strict=True):
                yield {
                    **self._bags(doc),
                    **self._meaning(doc),
                    **_syntax(doc),
                    **_wording(doc),
                    **_punctuation(doc.text),
                    **profile(post.author or {}),
                    "reply": not post.is_source,
                    "url": bool(LINK.search(text)),
                }

    def _bags(self, doc: Any) -> Features:
        tags = [token.tag_ for token in doc]
        bags = Counter(f"word:{token.lower_}" for token in doc)
        bags.update(
            f"tags:{' '.join(tags[start : start + length])}"
            for length in (2, 3, 4)
            for start in range(len(tags) - length + 1)
        )
        rows = self.pipeline.vocab.vectors.key2row
        clusters = (f"cluster:{self.clusters[rows[t.lower]]}" for t in doc if t.lower in rows)
        return {**bags, **dict.fromkeys([*clusters, *(f"tags:{tag}" for tag in tags)], 1)}

    def _meaning(self, doc: Any) -> Features:
        vectors = [
            token.vector
            for token in doc
            if token.is_alpha and not token.ent_type and token.lower_ not in lexicon.ACRONYMS
        ]
        mean = _unit(np.mean(vectors, axis=0)) if vectors else None
        compound = self.sentiment.polarity_scores(doc.text[:SENTIMENT_CHARACTERS])["compound"]
        return {
            "sentiment": sum(compound > level for level in SENTIMENT_LEVELS),
            **{name: 0 if mean is None else float(mean @ to) for name, to in self.themes.items()},
        }


def _syntax(doc: Any) -> Features:
    found = {entity.label_ for entity in doc.ents}
    relations = [token.dep_ for token in doc if token.dep_ != "ROOT"]
    return {
        **{f"names_{kind}": bool(found & labels) for kind, labels in ENTITIES.items()},
        "has_negation": "neg" in relations,
        "average_negation": relations.count("neg") / max(len(relations), 1),
    }


def _wording(doc: Any) -> Features:
    words = [token.lower_ for token in doc if token.is_alpha]
    return {
        "has_slang_or_curse": not lexicon.SLANG_AND_CURSES.isdisjoint(words),
        "has_bad_word": not lexicon.BAD_WORDS.isdisjoint(words),
        "has_acronym": not lexicon.ACRONYMS.isdisjoint(words),
        "average_word_length": sum(map(len, words)) / max(len(words), 1),
        **{f"emoticon_{name}": bool(p.search(doc.text)) for name, p in lexicon.EMOTICONS.items()},
        **{f"says_{name}": bool(p.search(doc.text)) for name, p in lexicon.PATTERNS.items()},
    }


def _punctuation(text: str) -> Features:
    counts = {
        "question_mark": text.count("?"),
        "exclamation_mark": text.count("!"),
        "ellipsis": len(ELLIPSIS.findall(text)),
    }
    return {
        **{f"has_{name}": count > 0 for name, count in counts.items()},
        **{f"n_{name}": count for name, count in counts.items()},
    }


def profile(author: dict[str, float]) -> Features:
    """The features of an author's profile. Counts are logarithms, as a few run to millions."""

    def count(name: str) -> float:
        return min(max(author[name], 0), 1e12) if name in author else math.nan

    def per(name: str, unit: str) -> float:
        return math.log1p(count(name) / max(count(unit), 1))

    return {
        "originality": math.log1p(count("posts")),
        "verified": min(count("verified"), 1),
        "followers": math.log1p(count("followers")),
        "role": per("followers", "following"),
        "engagement": per("posts", "account_days"),
        "favourites": per("likes", "account_days"),
        "geo_enabled": min(count("geo_enabled"), 1),
        "has_description": min(count("description_words"), 1),
        "description_words": count("description_words"),
    }


def _unit(vectors: Any) -> Vector:
    unit: Vector = vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(min=1e-9)
    return unit
