"""The results of an evaluation as Markdown tables, which also read well in a terminal."""

from collections.abc import Sequence
from typing import Any

MEASURE_TITLES = {"accuracy": "Accuracy", "weighted_f1": "Weighted F1", "macro_f1": "Macro-F1"}


def results_table(table: dict[str, Any]) -> str:
    """Write results as Markdown: the paper's measure, then the other two and each class's F1."""
    main, rows = table["measure"], table["rows"]
    others = [name for name in MEASURE_TITLES if name != main]
    header = ["Model", "n", MEASURE_TITLES[main], "95% interval", "Paper", "Mean over events"]
    lines = [[*header, *(MEASURE_TITLES[name] for name in others), "F1 by class"]]
    for row in rows:
        lines.append(
            [
                row["model"],
                f"{row['n']:,}",
                _percent(row[main]["pooled"]),
                " to ".join(map(_percent, row[main]["interval"])),
                _percent(row["paper"]),
                _percent(row[main]["mean_over_events"]),
                *(_percent(row[name]["pooled"]) for name in others),
                " / ".join(f"{100 * f1:.0f}" for f1 in row["f1"].values()),
            ]
        )
    return _markdown(f"{table['title']} ({' / '.join(rows[0]['f1'])})", lines)


def statistics_table(statistics: dict[str, dict[str, Any]]) -> str:
    sets = statistics.values()
    lines = [["", *(title for name in statistics for title in (name, "Paper"))]]
    for row in next(iter(sets)):
        lines.append([row, *(f"{value:,}" for rows in sets for value in rows[row].values())])
    return _markdown("Khoo et al., Tables 1 and 4: the data", lines)


def _percent(share: float | None) -> str:
    return "" if share is None else f"{100 * share:.1f}"


def _markdown(title: str, lines: Sequence[Sequence[str]]) -> str:
    """Write a Markdown table, leaving out the columns that are empty."""
    columns = [column for column in zip(*lines, strict=True) if any(column[1:])]
    padded = []
    for heading, *cells in columns:
        width = max(map(len, [heading, *cells]))
        padded.append([cell.ljust(width) for cell in (heading, "-" * width, *cells)])
    rows = (f"| {' | '.join(cells)} |" for cells in zip(*padded, strict=True))
    return "\n".join([title, "", *rows, ""])
