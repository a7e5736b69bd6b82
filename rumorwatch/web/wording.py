"""Scores and times in plain words."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

from models.conversation.scores import MIN_CONFIDENCE, Assessment, Stance, Verdict
from rumorwatch.terminal.console import counted
from rumorwatch.web.responses import Figures

ASSESSMENTS: dict[Assessment, str] = {
    "unsupported_language": "Not assessed: not in English",
    "too_early": "Too few replies to say",
    "not_rumor": "Probably not a rumor",
    "uncertain": "Unclear whether it is a rumor",
    "likely_true": "A rumor that leans true",
    "likely_false": "A rumor that leans false",
    "unverified": "A rumor that may stay unverified",
}
VERDICTS: dict[Verdict, str] = {
    "false": "False",
    "true": "True",
    "unverified": "Unverified",
    "not_rumor": "Not a rumor",
}
# Each has a mark of its own, so that none is told by colour alone.
STANCES: dict[Stance, tuple[str, str]] = {
    "deny": ("\N{MULTIPLICATION X}", "Denies"),
    "query": ("?", "Questions"),
    "support": ("\N{CHECK MARK}", "Supports"),
    "comment": ("\N{MIDLINE HORIZONTAL ELLIPSIS}", "Comments"),
}
WITHHELD = {
    "old": "its posts were old",
    "muted": "it was muted",
    # Stored alerts can have these two.
    "verdict": "it had a verdict",
    "story": "its story had already been announced",
    "no receiver": "no webhook is set up",
}
MANY_FOLLOWERS = 1000
UNITS = (("year", 31_557_600), ("day", 86_400), ("hour", 3600), ("minute", 60))


def in_words(figures: Figures) -> str:
    is_rumor = figures.p_rumor is None or figures.p_rumor >= MIN_CONFIDENCE
    if figures.assessment == "uncertain" and is_rumor:
        return "Probably a rumor; truth unknown"
    return ASSESSMENTS[figures.assessment]


def why_ranked(story: Mapping[Any, Any]) -> list[str]:
    """What can be seen of a story that bears on its place in the queue, the weightiest first."""

    def accounts(name: str, one_does: str, many_do: str) -> str:
        return f"{counted(story[name], 'account')} {one_does if story[name] == 1 else many_do}"

    is_pasted = story["copies"] > 1
    reasons = (
        (
            story["comeback"],
            f"back since its verdict, with {counted(story['comeback'], 'account')}",
        ),
        (story["edited_since_verdict"], "edited since its verdict"),
        (story["deny_authors"], accounts("deny_authors", "denies it", "deny it")),
        (story["query_authors"], accounts("query_authors", "questions it", "question it")),
        (is_pasted, f"{story['copies']:,} accounts posted the same words"),
        (story["posters"] > story["copies"], f"{story['posters']:,} accounts posted it"),
        (story["new_in_last_hour"], f"{story['new_in_last_hour']:,} new in the last hour"),
        (story["authors"] > story["new_in_last_hour"], f"{story['authors']:,} replied in all"),
        (story["followers"] >= MANY_FOLLOWERS, f"posted to {story['followers']:,} followers"),
    )
    return [words for applies, words in reasons if applies] or ["nobody has reacted yet"]


def ago(time: datetime) -> str:
    seconds = (datetime.now(UTC) - time).total_seconds()
    lengths = (counted(int(seconds // size), unit) for unit, size in UNITS if seconds >= size)
    return next((f"{length} ago" for length in lengths), "just now")


def moment(time: datetime) -> str:
    return f"{time.day} {time:%b %Y, %H:%M} UTC"


def percent(share: float | None) -> str:
    return "n/a" if share is None else f"{share:.0%}"
