"""Alerts as a Slack message, in which nothing from a post can become a mention or a link."""

import html
import re
from collections.abc import Mapping, Sequence
from typing import Any
from urllib.parse import quote

from stream.formats.messages import AlertMessage

MAX_CLAIM_CHARACTERS = 400
MAX_SECTION_CHARACTERS = 3000
# Only a plain host, so that the label of a link shows where it really leads.
LINKABLE = re.compile(r"https?://([A-Za-z0-9.-]{1,80})(:\d+)?([/?#]\S{0,400})?")


def slack_message(alerts: Sequence[AlertMessage], claims: Mapping[str, str]) -> dict[str, Any]:
    """`claims` has the source's text by alert id, for the sources that still stand."""
    counts = {
        status: sum(alert.status == status for alert in alerts) for status in ("firing", "resolved")
    }
    tally = ", ".join(f"{count} {status}" for status, count in counts.items() if count)
    return {
        # Shown in notifications, and parsed for mentions, so it holds nothing from a post.
        "text": f"rumorwatch {alerts[0].rule}: {tally}",
        "unfurl_links": False,
        "unfurl_media": False,
        "blocks": [
            block for alert in alerts for block in _blocks(alert, claims.get(alert.alert_id))
        ],
    }


def _blocks(alert: AlertMessage, claim: str | None) -> list[dict[str, Any]]:
    title = f"Follow-up: {alert.summary}" if alert.follows_up else alert.summary
    if alert.status == "resolved":
        title = f"Resolved: {alert.summary}"
    lines = [_quoted(claim), *_growth(alert), f"Why: {'; '.join(alert.reasons)}."]
    lines.append(f"rumorwatch show {alert.platform}/{alert.thread_id}")
    # Nothing in a claim or an id can start a line, and pass for one of ours.
    body = "\n".join(" ".join(line.split()) for line in lines)
    links = [_link("Desk", alert.page_url), _link("Source", alert.url)]
    links += [_link(f"Denial {rank}", denial.url) for rank, denial in enumerate(alert.denials, 1)]
    blocks: list[dict[str, Any]] = [
        {"type": "header", "text": _plain(title, limit=150)},
        {"type": "section", "text": _plain(body, limit=MAX_SECTION_CHARACTERS)},
    ]
    if elements := [{"type": "mrkdwn", "text": link, "verbatim": True} for link in links if link]:
        blocks.append({"type": "context", "elements": elements})
    return blocks


def _quoted(claim: str | None) -> str:
    if claim is None:
        return "(The source post was deleted.)"
    return f"“{claim[:MAX_CLAIM_CHARACTERS]}{'…' * (len(claim) > MAX_CLAIM_CHARACTERS)}”"


def _growth(alert: AlertMessage) -> list[str]:
    metrics = alert.metrics
    if not metrics:
        return []
    sentence = (
        "{posts} posts. {authors} accounts have replied, {growth} of them new in the last "
        "{minutes:g} minutes, and {deny_authors} deny it."
    )
    if not metrics["authors"]:
        sentence = "No replies yet."
    if metrics.get("story_threads", 1) != 1:
        sentence += " {story_authors} accounts have posted it, in {story_threads} threads."
    if alert.verdict:
        sentence += f" Its verdict is {alert.verdict.replace('_', ' ')}."
    return [sentence.format(**metrics, minutes=alert.window_seconds / 60)]


def _plain(text: str, limit: int) -> dict[str, Any]:
    return {"type": "plain_text", "text": html.escape(text, quote=False)[:limit], "emoji": False}


def _link(label: str, url: str | None) -> str | None:
    match = LINKABLE.fullmatch(url or "")
    if not (url and match):
        return None
    link = f"<{html.escape(quote(url, safe=':/?#&=%@+,;'))}|{label} on {match[1]}>"
    return link if len(link) <= MAX_SECTION_CHARACTERS else None
