"""What language a post is in. The models know English only."""

import re
import unicodedata
from functools import cache
from typing import Any

lazy from py3langid.langid import MODEL_FILE, LanguageIdentifier

from models.conversation.post import Post
from models.conversation.text import without_addresses, words_of

# English, and the tags that platforms put on posts with no language of their own.
ENGLISH_TAGS = {"en", "eng", "und", "zxx", "art", "qam", "qct", "qht", "qme", "qst"}
# The identifier is believed only on this many words, and only when it all but rules English out.
MIN_WORDS = 4
MIN_CHANCE_OF_ENGLISH = 0.002


def is_english(source: Post) -> bool:
    """Whether the claim looks like English, by its language tag, its script and its words."""
    text = without_addresses(source.text)[:500]
    letters = [char for char in unicodedata.normalize("NFKD", text) if char.isalpha()]
    if _tag(source) not in ENGLISH_TAGS or 2 * sum(map(str.isascii, letters)) < len(letters):
        return False
    words = list(dict.fromkeys(words_of(re.sub(r"#\w+|\d", " ", text))))
    return bool(
        len(words) < MIN_WORDS
        or dict(_identifier().rank(" ".join(words)))["en"] >= MIN_CHANCE_OF_ENGLISH
    )


def languages_of(post: Post) -> set[str]:
    """The language of its tag and the one that its words suggest, as either can be wrong."""
    identified, _ = _identifier().classify(without_addresses(post.text)[:500])
    return {_tag(post), identified}


def _tag(post: Post) -> str:
    return (post.lang or "und").lower().replace("_", "-").split("-")[0]


@cache
def _identifier() -> Any:
    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
