"""Turn the results of ``python -m bench.race --json FILE`` into Markdown tables and a chart."""

import argparse
import json
import re
from dataclasses import asdict, dataclass, field
from pathlib import Path
from statistics import geometric_mean
from typing import Any, Self

from .contender import AGREEMENT, OUR_ACCURACY
from .races import GROUPS

DOCS = Path(__file__).parents[1] / "docs"
CHARTED = ["small", "dense", "wide", "multinomial", "lasso", "paths", "frames"]


def _figure(value: float | None, scale: float = 1, unit: str = "") -> str:
    if value is None:
        return ""
    value *= scale
    return (f"{value:,.0f}" if value >= 99.95 else f"{value:#.3g}") + unit


def _exceeds(error: float | None, bound: float) -> bool:
    return error is not None and not error <= bound  # NaN exceeds any bound


def _error(error: float | None, bound: float) -> str:
    text = "" if error is None else f"{error:.0e}"
    return f"**{text}**" if _exceeds(error, bound) else text


def _over(a: float | None, b: float | None) -> float | None:
    return a / b if a and b else None


@dataclass
class Row:
    """One workload's result. Times are in seconds, and None is anything not measured.

    Attributes:
        first: Our first call in a new process.
        product: One ``X @ w``.
        excess: Our objective's relative excess over a peer's best; negative if ours is lower.
        difference: How far our other results are from the fastest peer's.
        peers: The time of each finalist.
        always: The peer to which a ratio is given even if others are faster.
    """

    workload: str
    ours: float | None = None
    first: float | None = None
    product: float | None = None
    excess: float | None = None
    difference: float | None = None
    peers: dict[str, float] = field(default_factory=dict)
    always: str | None = None
    failure: str = ""

    @property
    def fastest(self) -> str:
        return min(self.peers, key=self.peers.__getitem__, default="")

    @property
    def ratio(self) -> float | None:
        return _over(self.peers.get(self.fastest), self.ours)

    @property
    def wrong(self) -> bool:
        inaccurate = _exceeds(self.excess, OUR_ACCURACY) or _exceeds(self.difference, AGREEMENT)
        return inaccurate or bool(self.failure)

    def cells(self) -> dict[str, str]:
        named = [t for label, t in self.peers.items() if label.partition(",")[0] == self.always]
        ratio = _figure(_over(min(named, default=None), self.ours), unit="x")
        return {
            "Workload": self.workload,
            "Our ms": f"**{self.failure}**" if self.failure else _figure(self.ours, 1e3),
            "First call": _figure(self.first, 1e3),
            "In X @ w": _figure(_over(self.ours, self.product)),
            "Our excess": _error(self.excess, OUR_ACCURACY),
            "Difference": _error(self.difference, AGREEMENT),
            "Fastest peer": self.fastest,
            "Its ms": _figure(self.peers.get(self.fastest), 1e3),
            "Ratio": _figure(self.ratio, unit="x"),
            "To adelie": ratio,
        }


@dataclass
class Footprint:
    """The bytes of X, and the most that a fit took beyond them."""

    workload: str
    size: int
    extra: int
    ratio = wrong = None

    def cells(self) -> dict[str, str]:
        return {
            "Workload": self.workload,
            "X, MB": f"{self.size / 1e6:.0f}",
            "Peak beyond the input, MB": f"{self.extra / 1e6:.1f}",
            "Share of X": f"{self.extra / self.size:.1%}",
        }


@dataclass
class Results:
    """The machine, and the latest row of each workload, by group."""

    cores: int = 0
    blas: str = ""
    groups: dict[str, dict[str, Any]] = field(default_factory=dict)

    @classmethod
    def load(cls, file: Path) -> Self:
        results = cls(**json.loads(file.read_text()))
        for group, rows in results.groups.items():
            kind = Footprint if group == "memory" else Row
            rows |= {name: kind(**row) for name, row in rows.items()}
        return results

    def save(self, file: Path) -> None:
        file.write_text(json.dumps(asdict(self), indent=1))

    def add(self, group: str, row: Row | Footprint) -> None:
        self.groups.setdefault(group, {})[row.workload] = row

    def rows(self, group: str) -> list[Any]:
        saved = self.groups.get(group, {})
        return [saved[name] for name in GROUPS[group] if name in saved]


def line(cells: dict[str, str]) -> str:
    return "| " + " | ".join(" ".join(cell.split()) for cell in cells.values()) + " |"


def head(cells: dict[str, str]) -> list[str]:
    return [line({column: column for column in cells}), line(dict.fromkeys(cells, "---"))]


def summary(rows: list[Any]) -> str:
    """Return a group's geometric mean and lowest ratio, and how many answers were wrong."""
    sentences = []
    if ratios := [row.ratio for row in rows if row.ratio]:
        mean, lowest = (_figure(f(ratios), unit="x") for f in (geometric_mean, min))
        count = f"{len(ratios)} of {len(rows)} workloads"
        sentences.append(f"Over {count}: geometric mean {mean}; lowest {lowest}.")
    if wrong := sum(bool(row.wrong) for row in rows):
        sentences.append(f"**Wrong or missing answers: {wrong}.**")
    return " ".join(sentences)


def table(rows: list[Any]) -> str:
    """Return a group's table, without its empty columns, and its summary."""
    cells = [row.cells() for row in rows]
    used = [column for column in cells[0] if any(row[column] for row in cells)]
    cells = [{column: row[column] for column in used} for row in cells]
    return "\n".join([*head(cells[0]), *map(line, cells), "", summary(rows)]).strip()


def fill(page: str, results: Results) -> str:
    """Return a page with each group's table between ``<!-- GROUP -->`` and ``<!-- end -->``."""

    def filled(match: re.Match[str]) -> str:
        rows = results.rows(match[1])
        return f"<!-- {match[1]} -->\n{table(rows)}\n<!-- end -->" if rows else match[0]

    return re.sub(rf"<!-- ({'|'.join(GROUPS)}) -->.*?<!-- end -->", filled, page, flags=re.DOTALL)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.report", description=__doc__)
    parser.add_argument("results", type=Path, help="the race's JSON file")
    about = "fill in docs/benchmarks.md and draw docs/race.svg, rather than print the tables"
    parser.add_argument("--docs", action="store_true", help=about)
    options = parser.parse_args()
    results = Results.load(options.results)
    if options.docs:
        from .chart import draw

        page = DOCS / "benchmarks.md"
        page.write_text(fill(page.read_text(), results))
        draw({group: results.rows(group) for group in CHARTED}, results.cores, DOCS / "race.svg")
    else:
        for group in filter(results.rows, GROUPS):
            print(f"### {group}\n\n{table(results.rows(group))}\n")


if __name__ == "__main__":
    main()
