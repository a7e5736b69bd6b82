"""Scores and times in plain words."""

from datetime import UTC, datetime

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
    "verdict": "it had a verdict",
    "story": "its story had already been announced",
    "no receiver": "no webhook is set up",
}
UNITS = (("year", 31_557_600), ("day", 86_400), ("hour", 3600), ("minute", 60))


def in_words(figures: Figures) -> str:
    is_rumor = figures.p_rumor is None or figures.p_rumor >= MIN_CONFIDENCE
    if figures.assessment == "uncertain" and is_rumor:
        return "Probably a rumor; truth unknown"
    return ASSESSMENTS[figures.assessment]


def ago(time: datetime) -> str:
    seconds = (datetime.now(UTC) - time).total_seconds()
    lengths = (counted(int(seconds // size), unit) for unit, size in UNITS if seconds >= size)
    return next((f"{length} ago" for length in lengths), "just now")


def moment(time: datetime) -> str:
    return f"{time.day} {time:%b %Y, %H:%M} UTC"


def percent(share: float | None) -> str:
    return "n/a" if share is None else f"{share:.0%}"
