"""The results of the race, and their Markdown tables."""

from dataclasses import dataclass
from statistics import geometric_mean

OUR_ACCURACY = 1e-9  # the relative excess that logreg_fast promises

COLUMNS = ["Workload", "Our ms", "Our excess", "In X @ w", "Fastest peer", "Its ms", "Ratio"]


@dataclass
class Row:
    """One workload's result. Times are in seconds, and None is anything not measured.

    Attributes
    ----------
    excess : float
        Our objective's relative excess over the best that a peer found; negative if ours is lower.
    products : float
        Our time in units of one ``X @ w``.
    """

    workload: str
    ours: float | None = None
    excess: float | None = None
    products: float | None = None
    peer: str = ""
    theirs: float | None = None
    failure: str = ""

    @property
    def ratio(self) -> float | None:
        """The fastest peer's time over ours."""
        return self.theirs / self.ours if self.theirs and self.ours else None

    @property
    def inaccurate(self) -> bool:
        """Whether we stopped further from the optimum than promised."""
        return self.excess is not None and not self.excess <= OUR_ACCURACY

    def cells(self) -> list[str]:
        """Return the text of each of `COLUMNS`."""
        ratio = _figure(self.ratio, unit="x")
        excess = "" if self.excess is None else f"{self.excess:.0e}"
        excess = f"**{excess}**" if self.inaccurate else excess
        ours = f"**{self.failure}**" if self.failure else _figure(self.ours, 1e3)
        theirs = _figure(self.theirs, 1e3)
        return [self.workload, ours, excess, _figure(self.products), self.peer, theirs, ratio]


def _figure(value: float | None, scale: float = 1, unit: str = "") -> str:
    if value is None:
        return ""
    value *= scale
    return (f"{value:,.0f}" if value >= 99.95 else f"{value:#.3g}") + unit


def print_cells(cells: list[str]) -> None:
    """Print one line of a table, at once."""
    print("|", " | ".join(" ".join(cell.split()) for cell in cells), "|", flush=True)


def print_header(group: str, columns: list[str]) -> None:
    """Print a group's heading and the head of its table."""
    print(f"\n### {group}\n")
    print_cells(columns)
    print_cells(["---"] * len(columns))


def print_summary(rows: list[Row]) -> None:
    """Print a group's geometric mean and lowest ratio."""
    ratios = [row.ratio for row in rows if row.ratio]
    if not ratios:
        return
    measured = {"geometric mean": geometric_mean(ratios), "lowest": min(ratios)}
    parts = [f"{name} {_figure(value, unit='x')}" for name, value in measured.items()]
    if wrong := sum(row.inaccurate or bool(row.failure) for row in rows):
        parts.append(f"**{wrong} did not reach the optimum**")
    print(f"\nOver {len(ratios)} of {len(rows)} workloads: {'; '.join(parts)}.", flush=True)
