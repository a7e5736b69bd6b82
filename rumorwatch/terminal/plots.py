"""Pictures: an evaluation's table, and the heat map of an explanation."""

import textwrap
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from matplotlib import colormaps
from matplotlib.figure import Figure

from models.atomic_write import replacing
from rumorwatch.terminal.console import plain
from rumorwatch.terminal.figure_tables import MEASURE_TITLES

LINE_CHARACTERS = 100
MAX_WORD_CHARACTERS = 30
# In inches, for a 10-point monospaced font.
CHARACTER_WIDTH, LINE_HEIGHT = 0.084, 0.3


def plot_table(table: dict[str, Any], path: Path) -> None:
    rows, measure = table["rows"], table["measure"]
    figure = Figure(figsize=(7.5, 1.8 + 0.3 * len(rows)), layout="constrained")
    axes, places = figure.subplots(), range(len(rows))

    def percent(key: str) -> list[Any]:
        return [100 * row[measure][key] for row in rows]

    lows, highs = ([100 * row[measure]["interval"][end] for row in rows] for end in (0, 1))
    axes.hlines(places, lows, highs)
    axes.plot(percent("pooled"), places, "o", label="Pooled, with 95% interval")
    axes.plot(percent("mean_over_events"), places, "|", color="black", label="Mean over events")
    theirs = {place: 100 * row["paper"] for place, row in enumerate(rows) if row["paper"]}
    if theirs:
        axes.plot(list(theirs.values()), list(theirs), "x", color="tab:red", label="Paper")
    axes.set_yticks(places, [row["model"] for row in rows])
    axes.set(title=table["title"], xlabel=MEASURE_TITLES[measure], ylim=(len(rows) - 0.5, -0.5))
    axes.grid(alpha=0.3)
    figure.legend(loc="outside lower center", ncols=3, frameon=False)
    _save(figure, path)


def plot_heat_map(posts: Mapping[str, Sequence[tuple[str, float]]], path: Path) -> None:
    """Draw each post's words under its heading. As in the paper, lighter is weightier."""
    # Each is a column, a line, a text and a weight relative to the post's strongest.
    cells: list[tuple[int, int, str, float | None]] = []
    line = 0
    for heading, words in posts.items():
        cells.append((0, line, textwrap.shorten(heading, LINE_CHARACTERS), None))
        column, line = 0, line + 1
        strongest = max((weight for _, weight in words), default=0) or 1
        for whole_word, weight in words:
            word = whole_word[:MAX_WORD_CHARACTERS]
            if column + len(word) > LINE_CHARACTERS:
                column, line = 0, line + 1
            cells.append((column, line, word, weight / strongest))
            column += len(word) + 1
        line += 2

    figure = Figure(figsize=((LINE_CHARACTERS + 4) * CHARACTER_WIDTH, line * LINE_HEIGHT))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(-2, LINE_CHARACTERS + 2), ylim=(line - 1, -1))
    axes.set_axis_off()
    for column, line, text, share in cells:
        style: dict[str, Any] = {"weight": "bold"}
        if share is not None:
            box = {"facecolor": colormaps["viridis"](share), "linewidth": 0, "pad": 2.5}
            style = {"bbox": box, "color": "black" if share > 0.55 else "white"}
        axes.text(column, line, plain(text), family="monospace", parse_math=False, **style)
    _save(figure, path)


def _save(figure: Figure, path: Path) -> None:
    with warnings.catch_warnings(), replacing(path) as draft:
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(draft, format="png", dpi=130)
