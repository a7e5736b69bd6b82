"""A story's stored figures, from those of its threads."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from models.claims.pooling import Array, pool
from models.claims.settings import StorySettings
from models.claims.story_context import assess_story
from models.conversation.scores import Probabilities
from storage.schema.tables import CROWD_COLUMNS
from storage.stories.figures import StoryThread
from stream.alerts.crowd import GROWTH_WINDOW

COUNTS = ("n_threads", "n_posts", *CROWD_COLUMNS)


def story_row(
    threads: Sequence[StoryThread], precedents: Array, settings: StorySettings
) -> dict[str, Any]:
    if not threads:
        blank = "lead_key", "event_time", "assessment", *Probabilities._fields
        return dict.fromkeys(COUNTS, 0) | dict.fromkeys(blank)
    latest = max(thread.event_time for thread in threads)
    totals: Counter[str] = Counter()
    for thread in threads:
        counts = dict(zip(COUNTS, (1, thread.n_posts, *thread.crowd), strict=True))
        is_quiet = latest - thread.event_time > GROWTH_WINDOW
        totals.update(counts | {"growth": 0} if is_quiet else counts)
    figures = pool([thread.member for thread in threads], precedents, settings)
    return {
        **totals,
        **figures._asdict(),
        "lead_key": max(threads, key=lambda thread: (thread.n_posts, -thread.key)).key,
        "event_time": latest,
        "assessment": assess_story([thread.assessment for thread in threads], figures),
    }
