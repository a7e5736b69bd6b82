"""Posts with their labels."""

from dataclasses import dataclass, field

from models.conversation.post import Post
from models.conversation.scores import Stance, Veracity

# The data sets that training and evaluation treat apart, by their names in `Corpus.events`.
COVID_EVENT = "covid"
TWITTER_SETS = ("twitter15", "twitter16")


@dataclass
class Corpus:
    posts: list[Post] = field(default_factory=list)
    # By thread id. A veracity of None marks a non-rumor.
    events: dict[str, str] = field(default_factory=dict)
    veracity: dict[str, Veracity | None] = field(default_factory=dict)
    # What PHEME's rumors claim. Many threads repeat one story.
    stories: dict[str, str] = field(default_factory=dict)
    # The published fold in which a thread of Twitter15 or Twitter16 is tested.
    folds: dict[str, int] = field(default_factory=dict)
    # By post id.
    stances: dict[str, Stance] = field(default_factory=dict)
    held_out_stances: dict[str, Stance] = field(default_factory=dict)
