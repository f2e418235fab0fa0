"""Draw the race's ratios as one bar chart."""

from pathlib import Path
from typing import Any

from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullLocator, StrMethodFormatter

INK, WIN, LOSS = "#24292f", "#2f6fb3", "#c4432b"
STYLE = {"font.size": 8.5, "text.color": INK, "text.parse_math": False, "svg.hashsalt": "race"}


@rc_context(STYLE)
def draw(results: dict[str, list[Any]], cores: int, image: Path) -> None:
    """Save a figure with one bar for each row that has a ratio, under its group's name."""
    groups = {group: [row for row in rows if row.ratio] for group, rows in results.items()}
    groups = {group: rows for group, rows in groups.items() if rows}
    if not groups:
        raise ValueError("the results hold no ratios: run the race without --ours")
    lines = sum(len(rows) + 1 for rows in groups.values())
    figure = Figure(figsize=(7, 0.7 + 0.17 * lines), layout="constrained")
    ax = figure.subplots()
    labels: list[str] = []
    for group, rows in groups.items():
        labels.append(group)
        for row in rows:
            ratio, line = row.ratio, len(labels)
            ax.barh(line, ratio - 1, left=1, height=0.7, color=WIN if ratio >= 1 else LOSS)
            text = f"{ratio:.{int(ratio < 10)}f}x  {row.fastest.partition(',')[0]}"
            ax.annotate(
                text, (max(ratio, 1), line), (4, 0), textcoords="offset points", va="center"
            )
            labels.append(row.workload)
    ax.set_yticks(range(lines), labels)
    for label in ax.get_yticklabels():
        label.set_fontweight("bold" if label.get_text() in groups else "normal")
    ax.set(xscale="log", ylim=(lines - 0.3, -0.7))
    ax.set_xlabel(f"Times faster than the fastest peer, on {cores} cores")
    ax.xaxis.set(major_formatter=StrMethodFormatter("{x:g}x"), minor_locator=NullLocator())
    ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    ax.axvline(1, color=INK, linewidth=0.8)
    ax.tick_params(axis="y", length=0)
    ax.spines[["left", "top", "right"]].set_visible(False)
    figure.savefig(image, dpi=130, metadata={"Date": None})
