"""Race logreg_fast against other libraries to the same answer, and print Markdown tables.

logreg_fast runs at its defaults. Each peer gets its best solver, layout and thread count, and the
loosest tolerance that brings it within a relative 1e-8 of the optimum. The first run searches for
those settings, which is slow; later runs time only the finalists.
"""

import os
import pickle
import signal
import sys
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import NamedTemporaryFile

from . import report
from .contender import ACCURACY, Answer, Race
from .races import GROUPS
from .report import Footprint, Results, Row
from .search import Findings, findings, tuned
from .timing import (
    Clock,
    Setting,
    Timing,
    blas_kernels,
    cpu_time,
    peak_memory,
    time_ours,
    time_peer,
)
from .worker import CORES, DidNotFinishError, Stage


def select(words: list[str]) -> dict[str, list[str]]:
    """Return, by group, the workloads that any word picks: by group, by name, or by part of it."""
    everything = [(group, name) for group, races in GROUPS.items() for name in races]
    picked = set()
    for word in words:
        exact = {pair for pair in everything if word in pair}
        if not (matches := exact or {pair for pair in everything if word in pair[1]}):
            raise ValueError(f"no group or workload matches {word!r}")
        picked |= matches
    chosen = {group: [n for n in races if (group, n) in picked] for group, races in GROUPS.items()}
    return {group: names for group, names in chosen.items() if names}


@contextmanager
def staged(race: Race, threads: int) -> Iterator[Stage]:
    with NamedTemporaryFile(prefix="race-") as file:
        pickle.dump(race.problem, file, protocol=4)  # the last whose arrays NumPy 1 can read
        file.flush()
        yield Stage(file.name, threads)


def _entrants(name: str, race: Race, stage: Stage, options: Namespace) -> list[Setting]:
    if options.ours:
        return []
    if options.peer:
        return list(filter(None, [tuned(name, race, stage, options.peer)]))
    found = findings(name, race, stage)
    if untried := found.untried(race):
        print(f"  Not yet tried, until --search missing: {', '.join(untried)}", file=sys.stderr)
    return found.finalists(race)


def _time_accurately(
    race: Race, stage: Stage, setting: Setting, optimum: Answer, clock: Clock
) -> tuple[Setting, Timing]:
    """Time a peer. Threads round differently, so it may need a tighter tolerance than it did."""
    for factor in (1, 0.3, 0.1):
        tighter = replace(setting, tol=setting.tol and setting.tol * factor)
        timing = stage.run(time_peer, race.peers[setting.name], tighter, stage.threads, clock)
        if (timing.answer.excess(optimum) or 0) <= ACCURACY:
            return tighter, timing
    raise DidNotFinishError("no longer accurate: use --search again")


def run(name: str, race: Race, stage: Stage, options: Namespace) -> Row:
    """Time logreg_fast and the finalists, and check their answers."""
    clock = cpu_time if options.cpu else time.perf_counter
    entrants, searched = _entrants(name, race, stage, options), race.settings_of or name
    optimum = Findings.load(searched).optimum if Findings.file(searched).exists() else Answer()
    threads = stage.threads if stage.threads < CORES else None
    row, ours, fastest = Row(name, always=race.always), None, None
    try:
        timings = [stage.run(time_ours, race.ours, o, threads, clock) for o in race.ours.orders]
    except DidNotFinishError as error:
        row.failure = str(error)
    else:
        ours = min(timings, key=lambda timing: timing.best)
        row.ours, row.first, row.product = ours.best, ours.first, ours.product
        row.excess = ours.answer.excess(optimum)
    for setting in entrants:
        try:
            setting, timing = _time_accurately(race, stage, setting, optimum, clock)
        except DidNotFinishError as error:
            print(f"  {setting}: {error}", file=sys.stderr)
            continue
        row.peers[f"{setting}, {timing.threads} thread{'s' * (timing.threads > 1)}"] = timing.best
        if fastest is None or timing.best < fastest.best:
            fastest = timing
    if ours and fastest:
        row.difference = ours.answer.difference(fastest.answer)
    return row


def _measure(group: str, name: str, options: Namespace) -> Row | Footprint | None:
    race = GROUPS[group][name]()
    if options.peer and options.peer not in race.peers:
        print(f"Skipped {name}, whose peers are: {', '.join(race.peers)}", file=sys.stderr)
        return None
    with staged(race, 1 if options.cpu else race.problem.threads or CORES) as stage:
        if options.search:
            if options.search == "again" and not race.settings_of:
                Findings.file(name).unlink(missing_ok=True)
            findings(name, race, stage, race.peers)
            return None
        if group == "memory":
            return Footprint(name, race.problem.X.nbytes, stage.run(peak_memory, race.ours))
        return run(name, race, stage, options)


def _kernels() -> str:
    race = GROUPS["small"]["200 x 5"]()
    with staged(race, CORES) as stage:
        return stage.run(blas_kernels, race.ours)


def _parser() -> ArgumentParser:
    parser = ArgumentParser(prog="python -m bench.race", description=__doc__)
    add = parser.add_argument
    about = f"{', '.join(GROUPS)}, or a workload's name or part of it (default: everything)"
    add("words", nargs="*", default=list(GROUPS), metavar="GROUP", help=about)
    add("--json", type=Path, metavar="FILE", help="add each row to this file, for bench.report")
    add("--ours", action="store_true", help="time only logreg_fast")
    add("--peer", help="time this peer, whether or not it is the fastest")
    add("--cpu", action="store_true", help="count one thread's CPU time, as on a busy machine")
    add("--search", choices=["missing", "again"], help="only find the peers' settings")
    return parser


def main() -> None:
    """Run the race from the command line. It fails if any answer of ours is wrong."""
    parser = _parser()
    options = parser.parse_args()
    try:
        chosen = select(options.words)
    except ValueError as error:
        parser.error(str(error))
    results = Results.load(options.json) if options.json and options.json.exists() else Results()
    results.cores, results.blas = 1 if options.cpu else CORES, _kernels()
    print(f"Cores: {results.cores}. Kernels: {results.blas}. Load: {os.getloadavg()[0]:.1f}.")
    wrong = False
    for group, names in chosen.items():
        rows, start = [], time.perf_counter()
        print(f"\n### {group}\n")
        for name in names:
            try:
                row = _measure(group, name, options)
            except (FileNotFoundError, DidNotFinishError) as error:
                print(f"Skipped {name}: {error}", file=sys.stderr)
                continue
            if row:
                print(*[] if rows else report.head(row.cells()), report.line(row.cells()), sep="\n")
                rows.append(row)
                results.add(group, row)
                if options.json:
                    results.save(options.json)
        print(f"\n{report.summary(rows)} That took {time.perf_counter() - start:.0f} s.")
        wrong |= any(row.wrong for row in rows)
    sys.exit(wrong)


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the workers end too
    sys.stdout.reconfigure(line_buffering=True)
    main()
