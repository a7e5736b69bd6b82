"""Threads and scores, drawn for the terminal."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.table import Column, Table
from rich.text import Text

from models.conversation.post import Post
from models.conversation.scores import Probabilities
from rumorwatch.terminal.console import counted, plain, results
lazy from storage.reading.reports import StoryReport, ThreadReport
lazy from storage.stories.verdicts import Member

type Row = Mapping[Any, Any]

STANCE_STYLES = {"support": "green", "deny": "red", "query": "yellow", "comment": "dim"}
PROBABILITY_NAMES = [name.removeprefix("p_") for name in Probabilities._fields]
MAX_POSTS = 100
MAX_POINTS = 12
MAX_INDENT = 12
MAX_COVERED = 100
N_HIGHLIGHTED_WORDS = 3


def thread_table(threads: Sequence[Row]) -> Group:
    """Two lines a thread, so that neither the id nor the claim is squeezed out."""
    lines = []
    for thread in threads:
        name = Text(plain(f"{thread['platform']}/{thread['thread_id']}  "), style="bold")
        lines += [Text.assemble(name, _score(thread)), _one_line("  ", plain(thread["claim"]))]
    return Group(*lines)


def story_table(stories: Sequence[Row]) -> Group:
    lines = []
    for story in stories:
        name = Text(f"story/{story['story_id']}  ", style="bold")
        size = f"{counted(story['n_threads'], 'thread')}  "
        lines += [Text.assemble(name, size, _score(story)), _one_line("  ", plain(story["claim"]))]
    return Group(*lines)


def story_view(report: StoryReport) -> Group:
    heading = story_table([report.story] if report.story else [])
    threads = Text("\nThreads", style="bold"), thread_table(report.threads)
    return Group(heading, *_verdict(report.verdict), *threads)


def covered_threads(members: Sequence[Member]) -> Group:
    """The threads that a verdict is for, each with the verdict that it had."""
    lines = []
    for member in members[:MAX_COVERED]:
        had = f"  (was {member.verdict}, by {member.analyst})" if member.verdict else ""
        name = Text(plain(str(member.ref)), style="bold")
        lines.append(_one_line(name, plain(f"{had}  {member.text or '(deleted)'}")))
    if n_more := len(members[MAX_COVERED:]):
        lines.append(Text(f"... and {n_more:,} more.", style="dim"))
    return Group(*lines)


def point_line(point: Row) -> Text:
    name = Text(f"{plain(point['thread_id']):<8}", style="bold")
    figures = f" rumor {_figure(point['p_rumor'])} false {point['p_false']:.2f} "
    return _one_line(name, figures, _stance(point["stance"]), plain(point["text"] or ""))


def alert_lines(alert: Row) -> Group:
    status = Text(alert["status"], style="red" if alert["status"] == "firing" else "green")
    thread = plain(f"{alert['platform']}/{alert['thread_id']}")
    withheld = f"  (not sent: {alert['withheld']})" if alert["withheld"] else ""
    return Group(
        Text.assemble(
            f"{alert['fired_at']:%Y-%m-%d %H:%M}  {alert['rule']} ",
            status,
            " on ",
            (thread, "bold"),
            withheld,
        ),
        _one_line("  ", plain("(deleted)" if alert["claim"] is None else alert["claim"])),
        Padding(Text("; ".join(alert["reasons"]), style="dim"), (0, 0, 0, 2), expand=False),
    )


def thread_view(report: ThreadReport, whole: bool) -> Group:
    thread, score = report.thread, report.score
    title = Text(plain(f"{thread.platform}/{thread.id}  "), style="bold")
    parts: list[RenderableType] = [
        Text.assemble(title, _score(score) if score else _why_unscored(report))
    ]
    if score and score["story_assessment"]:
        pooled = {name: score[f"story_{name}"] for name in ("assessment", *Probabilities._fields)}
        parts.append(Text.assemble(f"story/{score['story_id']}  ", _score(pooled)))
    parts += _verdict(report.verdict)
    sections: dict[str, Sequence[RenderableType]] = {
        "Most important post": list(_evidence(report, ranks=[0])),
        "Evidence: the replies and [words] that drew the most attention": list(_evidence(report)),
        "Trajectory": [_trajectory(report.trajectory, whole)] if report.trajectory else [],
        "Conversation": list(_tree(report, whole)),
    }
    for heading, content in sections.items():
        if content:
            parts += [Text(f"\n{heading}", style="bold"), *content]
    return Group(*parts)


def _score(score: Row) -> Text:
    veracity = ", ".join(f"{name} {score[f'p_{name}']:.2f}" for name in PROBABILITY_NAMES[1:])
    assessment = Text(score["assessment"].replace("_", " "), style="cyan")
    if verdict := score.get("verdict"):
        assessment = Text(f"verdict: {verdict.replace('_', ' ')}", style="bold magenta")
    if score.get("edited_since_verdict"):
        assessment.append(" (edited since)")
    if suggested := score.get("suggested_verdict"):
        assessment.append(f" (suggested verdict: {suggested.replace('_', ' ')})", style="magenta")
    size = f"{counted(score['n_posts'], 'post')}  " if "n_posts" in score else ""
    rumor = "if a rumor," if score["p_rumor"] is None else f"rumor {score['p_rumor']:.2f}; if so"
    return Text.assemble(assessment, f"  {size}{rumor} {veracity}")


def _verdict(verdict: Row | None) -> Iterator[Text]:
    if verdict:
        claim = f'"{verdict["claim"]}"' if verdict["claim"] else "The claim"
        signed = f"by {verdict['analyst']} at {verdict['recorded_at']:%Y-%m-%d %H:%M} UTC"
        reason = f": {verdict['reason']}" if verdict["reason"] else "."
        yield Text(plain(f"{claim} was judged {verdict['verdict']} {signed}{reason}"))


def _figure(probability: float | None) -> str:
    return "-" if probability is None else f"{probability:.2f}"


def _why_unscored(report: ThreadReport) -> str:
    source = report.thread.posts.get(report.thread.id)
    if source and source.deleted:
        return "retired: its source was deleted"
    return "not scored yet" if report.thread.source else "not scored: its source has not arrived"


def _evidence(report: ThreadReport, ranks: Sequence[int] = (1, 2, 3)) -> Iterator[Text]:
    for evidence in report.evidence:
        post = report.thread.posts.get(evidence["post_id"])
        if post and not post.deleted and evidence["rank"] in ranks:
            words = [word for word in evidence["tokens"][:N_HIGHLIGHTED_WORDS] if word["text"]]
            stance = _stance(report.stances.get(post.id))
            yield Text.assemble(f"{evidence['weight']:>4.0%}  ", stance, _highlighted(post, words))


def _highlighted(post: Post, words: Sequence[Row]) -> Text:
    source, text, position = plain(post.text), Text(), 0
    for start, end in sorted((word["start"], word["end"]) for word in words):
        text.append(source[position:start])
        text.append(f"[{source[start:end]}]", style="bold")
        position = end
    return text.append(source[position:])


def _trajectory(points: Sequence[Row], whole: bool) -> Table:
    if not whole and len(points) > MAX_POINTS:
        points = [points[i * (len(points) - 1) // (MAX_POINTS - 1)] for i in range(MAX_POINTS)]
    numbers = (Column(name, justify="right") for name in ("posts", *PROBABILITY_NAMES))
    table = Table(
        Column("seq", justify="right"),
        "time (UTC)",
        "cause",
        *numbers,
        box=None,
        pad_edge=False,
        header_style="dim",
    )
    for point in points:
        figures = (_figure(point[name]) for name in Probabilities._fields)
        table.add_row(
            str(point["seq"]),
            f"{point['event_time']:%Y-%m-%d %H:%M}",
            point["cause"],
            str(point["n_posts"]),
            *figures,
        )
    return table


def _tree(report: ThreadReport, whole: bool) -> Iterator[Text]:
    for shown, (depth, post) in enumerate(report.thread.walk()):
        if shown == MAX_POSTS and not whole:
            yield Text(
                f"... and {len(report.thread.posts) - shown:,} more; --all shows them.", style="dim"
            )
            return
        branch = "  " * (min(depth, MAX_INDENT) - 1) + "└ " if depth else ""
        body = Text("(deleted)", style="dim") if post.deleted else plain(post.text)
        parts = _stance(report.stances.get(post.id)), Text(branch, style="dim"), body
        yield Text.assemble(*parts) if whole or not depth else _one_line(*parts)


def _stance(stance: str | None) -> Text:
    return Text(f"{stance or '':<8}", style=STANCE_STYLES.get(stance or "", ""))


def _one_line(*parts: str | Text) -> Text:
    line = Text.assemble(*parts)
    line.truncate(results.width, overflow="ellipsis")
    return line
