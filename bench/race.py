"""Race logreg_fast against other libraries to the same answer, and print Markdown tables.

logreg_fast runs at its defaults. Each peer gets its best solver, its best thread count, and the
loosest tolerance that brings it within a relative 1e-8 of the optimum. The first run searches for
those settings, which is slow; later runs time only the finalists. The ratio is the fastest peer's
time over ours.
"""

import argparse
import json
import sys
import warnings
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

from . import cache, frames, memory, report
from .calls import CALLS, race_call
from .fits import race_fit
from .peers import absent
from .report import Row
from .timing import CORES
from .workloads import PATHS, WORKLOADS

MAIN_GROUPS = ["small", "dense", "wide", "multinomial", "lasso", "frames"]

RACES: dict[str, dict[str, Callable[[bool], Row]]] = {
    group: {name: partial(race_fit, name, make) for name, make in workloads.items()}
    for group, workloads in WORKLOADS.items()
}
RACES |= frames.RACES
RACES["calls"] = {name: partial(race_call, name) for name in CALLS}
RACES["calls"] |= {name: partial(race_fit, name, make) for name, make in PATHS.items()}
NAMES = {group: list(races) for group, races in RACES.items()} | {"memory": list(memory.LAYOUTS)}


def select(words: list[str]) -> dict[str, list[str]]:
    """Return, by group, the workloads that any word picks: a group's name, or part of their own."""
    parts = [word.lower() for word in words if word not in NAMES]
    chosen = {
        group: [name for name in names if group in words or any(p in name.lower() for p in parts)]
        for group, names in NAMES.items()
    }
    return {group: names for group, names in chosen.items() if names}


def _race(group: str, names: list[str], options: argparse.Namespace) -> list[dict[str, Any]]:
    report.print_header(group, report.COLUMNS)
    rows = []
    for name in names:
        if options.search:
            cache.forget(name)
        try:
            rows.append(RACES[group][name](not options.ours))
        except FileNotFoundError as error:
            print(f"skipped {name}: there is no {error.filename}", file=sys.stderr)
        else:
            report.print_cells(rows[-1].cells())
    report.print_summary(rows)
    return [asdict(row) | {"ratio": row.ratio} for row in rows]


def _weigh(names: list[str]) -> list[dict[str, Any]]:
    report.print_header("memory", memory.COLUMNS)
    rows = []
    for name in names:
        size, extra = memory.measure(name)
        report.print_cells([name, f"{size / 1e6:.0f}", f"{extra / 1e6:.1f}", f"{extra / size:.1%}"])
        rows.append({"workload": name, "input_bytes": size, "extra_bytes": extra})
    return rows


def main() -> None:
    """Run the race from the command line."""
    parser = argparse.ArgumentParser(prog="python -m bench.race", description=__doc__)
    about = f"{', '.join(NAMES)}, or part of a workload's name (default: {' '.join(MAIN_GROUPS)})"
    parser.add_argument("words", nargs="*", default=MAIN_GROUPS, metavar="GROUP", help=about)
    parser.add_argument("--search", action="store_true", help="find the peers' settings anew")
    parser.add_argument("--ours", action="store_true", help="time only logreg_fast")
    parser.add_argument("--json", type=Path, metavar="FILE", help="save the results")
    options = parser.parse_args()
    for word in options.words:
        if not select([word]):
            parser.error(f"no group or workload matches {word!r}")
    warnings.simplefilter("ignore")
    if absent() and not options.ours:
        print(f"Not installed, so left out: {', '.join(absent())}.")
    results: dict[str, list[dict[str, Any]]] = {}
    for group, names in select(options.words).items():
        results[group] = _weigh(names) if group == "memory" else _race(group, names, options)
        if options.json:
            options.json.write_text(json.dumps({"cores": CORES, "groups": results}, indent=1))


if __name__ == "__main__":
    main()
