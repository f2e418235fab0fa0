"""Find the optimum of a race, and the peers and tolerances that reach it soonest.

The search runs on one thread and counts CPU time, so a busy machine does not mislead it. What it
finds is kept on disk, and only picks whom to time: none of its times is reported.
"""

import json
import math
import signal
import sys
import time
import timeit
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Self
from urllib.parse import quote

import numpy as np

from .contender import Answer, Call, Contender, Race, read
from .environments import HOME
from .problem import Problem
from .timing import Setting
from .worker import CORES, DidNotFinishError, Stage

LIMIT = 60.0  # CPU seconds for one call
FIRST_LIMIT = 50  # times ours, for the peers' first attempt
COLD_START = 0.15  # seconds that a call may spend on imports and fresh memory
BRIEF = 0.05  # seconds, under which a call is timed again
NOISE = 1.3  # how much slower a peer may seem here than one that it beats in the race
SECOND_THREAD = 1.6  # the most that a peer gains from each doubling of its threads
TIGHTER = 1e-3  # the winner's tolerance is multiplied by this to confirm the optimum
RUNGS = range(-8, 33)  # the tolerances that are tried: rung k is about 10 ** (-k / 2)


def _tolerance(rung: int) -> float:
    return float(f"{10 ** (-rung / 2):.0e}")


def _trial(call: Call, problem: Problem, limit: float) -> tuple[float, Answer]:
    """Return a call's CPU time and answer. After `limit` seconds, a signal ends the process."""
    signal.setitimer(signal.ITIMER_PROF, limit + COLD_START)
    start = time.process_time()
    result = call.run()
    seconds = time.process_time() - start
    signal.setitimer(signal.ITIMER_PROF, 0)
    if seconds < BRIEF:  # the process's clock moves in ticks while that timer is set
        repeats = 10 if seconds < BRIEF / 10 else 1
        seconds = min(timeit.repeat(call.run, timer=time.thread_time, number=1, repeat=repeats))
    return seconds, read(call, problem, result)


def _solve(
    contender: Contender, problem: Problem, setting: Setting, limit: float
) -> tuple[float, Answer]:
    problem = problem.arranged(setting.order, setting.widen, 1)
    return _trial(contender.call(problem, setting.tol), problem, limit)


def _tune(
    peer: Contender, problem: Problem, setting: Setting, optimum: Answer, limit: float
) -> tuple[float, Setting]:
    """Return a peer's time at the loosest tolerance that is accurate, to half a decade."""
    problem = problem.arranged(setting.order, setting.widen, 1)
    times, shortfalls = {}, {}

    def accurate(rung: int, limit: float) -> bool:
        if rung not in times:
            times[rung], answer = _trial(peer.call(problem, _tolerance(rung)), problem, limit)
            shortfalls[rung] = answer.shortfall(optimum)
        return shortfalls[rung] <= 1

    rung, step, previous = round(-2 * math.log10(setting.tol)), 0, math.inf
    while not accurate(rung, limit):
        if rung == RUNGS[-1] or (step and times[rung] > limit):  # a first trial is cold
            raise DidNotFinishError("never gets there" if rung == RUNGS[-1] else "too slow")
        # The excess falls at most as the tolerance squared: a decade for each rung.
        stalled, previous = shortfalls[rung] > previous / 2, shortfalls[rung]
        step = max(1, round(0.8 * math.log10(previous)), (step + 1) * stalled)
        rung = min(rung + step, RUNGS[-1])
    for step in (2, 1):  # the excess grows at least as the tolerance does, if it grows at all
        while shortfalls[rung] * 2**step <= 1 and rung - step in RUNGS:
            if not accurate(rung - step, LIMIT):
                break
            rung -= step
    times[rung] = min(t for k, t in times.items() if k >= rung)  # the others only add to the noise
    return times[rung], replace(setting, tol=_tolerance(rung))


@dataclass
class Findings:
    """The best answer that a peer gave, each accurate setting's CPU time, and others' fates."""

    optimum: Answer = field(default_factory=Answer)
    tuned: list[tuple[float, Setting]] = field(default_factory=list)
    dropped: dict[str, str] = field(default_factory=dict)

    @staticmethod
    def file(workload: str) -> Path:
        return HOME / "settings" / f"{quote(workload, safe=' ,=')}.json"

    @classmethod
    def load(cls, workload: str) -> Self:
        saved = json.loads(cls.file(workload).read_text())
        tuned = [(seconds, Setting(**setting)) for seconds, setting in saved["tuned"]]
        return cls(Answer(**saved["optimum"]), tuned, saved["dropped"])

    def save(self, workload: str) -> None:
        self.file(workload).parent.mkdir(parents=True, exist_ok=True)
        self.file(workload).write_text(json.dumps(asdict(self)))

    @property
    def best(self) -> float:
        return self.tuned[0][0] if self.tuned else math.inf

    def setting(self, peer: str) -> Setting | None:
        return next((setting for _, setting in self.tuned if setting.name == peer), None)

    def untried(self, race: Race) -> list[str]:
        tried = {setting.name for _, setting in self.tuned} | set(self.dropped)
        return [name for name, peer in race.peers.items() if peer.tol and name not in tried]

    def finalists(self, race: Race) -> list[Setting]:
        """Return the settings that could win, and those of the peers that need no search."""
        close = [s for t, s in self.tuned if t <= self.best * _handicap(race, s.name)]
        chosen = close[: 3 if self.best < BRIEF else 2]  # brief calls are cheap to time
        if (always := self.setting(race.always)) and always not in chosen:
            chosen.append(always)
        return chosen + [_first_setting(race, k) for k, p in race.peers.items() if p.tol is None]

    def enter(
        self, race: Race, stage: Stage, setting: Setting, optimum: Answer, limit: float
    ) -> None:
        """Tune a peer from a first setting, and record how it did."""
        try:
            seconds, setting = stage.run(_tune, race.peers[setting.name], setting, optimum, limit)
        except DidNotFinishError as error:
            outcome = self.dropped[setting.name] = str(error)
        else:
            self.dropped.pop(setting.name, None)
            outcome = f"{seconds * 1e3:,.3f} ms"
            self.tuned = sorted([*self.tuned, (seconds, setting)], key=lambda entry: entry[0])
        print(f"  {setting}, order {setting.order}: {outcome:.200}", file=sys.stderr)


def _handicap(race: Race, peer: str) -> float:
    """Return how many times slower than the best a peer can be here and still win the race."""
    threads = (race.problem.threads or CORES) if race.peers[peer].threaded else 1
    return NOISE * SECOND_THREAD ** math.log2(threads)


def _first_setting(race: Race, name: str) -> Setting:
    peer = race.peers[name]
    return Setting(name, peer.tol, peer.orders[0], bool(race.problem.X.dtype == np.float32))


def _variants(race: Race, setting: Setting) -> list[Setting]:
    others = [replace(setting, order=order) for order in race.peers[setting.name].orders[1:]]
    return others + [replace(setting, widen=False)] * setting.widen


def _guess(race: Race, stage: Stage, first: str) -> tuple[float, Answer]:
    """Return a time and an answer to aim at: ours, or failing that a peer's."""
    with suppress(DidNotFinishError):
        return stage.run(_solve, race.ours, Setting("ours"), 10 * LIMIT)
    setting = replace(_first_setting(race, first), tol=race.peers[first].tol * TIGHTER**3)
    return stage.run(_solve, race.peers[first], setting, LIMIT)


def search(race: Race, stage: Stage) -> Findings:
    """Tune every peer, dropping each as soon as it falls too far behind the best so far."""
    found, names = Findings(), [name for name, peer in race.peers.items() if peer.tol]
    seconds, guess = _guess(race, stage, names[0])
    patience = FIRST_LIMIT * seconds
    while True:
        for name in names:
            limit = min(found.best * _handicap(race, name), patience, LIMIT)
            limit = LIMIT if name == race.always else limit
            if not found.setting(name):
                found.enter(race, stage, _first_setting(race, name), guess, limit)
        if found.best * NOISE <= patience or patience >= LIMIT:
            break
        patience *= 5
    for setting in [setting for setting in found.finalists(race) if setting.tol]:
        for variant in _variants(race, setting):
            found.enter(race, stage, variant, guess, found.best * _handicap(race, setting.name))
    if found.tuned:  # the optimum on record is a peer's, so that it can judge us
        winner = next(s for _, s in found.tuned if s.widen or race.problem.X.dtype != np.float32)
        tight = replace(winner, tol=winner.tol * TIGHTER)
        found.optimum = stage.run(_solve, race.peers[winner.name], tight, LIMIT)[1]
    return found


def findings(workload: str, race: Race, stage: Stage, peers: Iterable[str] = ()) -> Findings:
    """Return a workload's findings, searching if there are none, and trying any untried `peers`."""
    workload, stage = race.settings_of or workload, replace(stage, threads=1)
    if not any(peer.tol for peer in race.peers.values()):
        return Findings()
    if not Findings.file(workload).exists():
        print(f"Searching {workload}", file=sys.stderr)
        search(race, stage).save(workload)
    found = Findings.load(workload)
    for name in peers:
        if name in found.untried(race):
            limit = min(found.best * _handicap(race, name), LIMIT)
            found.enter(race, stage, _first_setting(race, name), found.optimum, limit)
            found.save(workload)
    return found


def tuned(workload: str, race: Race, stage: Stage, peer: str) -> Setting | None:
    """Return a peer's setting, however slow it is, or None if it does not get there."""
    found, first = findings(workload, race, stage), _first_setting(race, peer)
    if first.tol and not found.setting(peer):
        found.enter(race, replace(stage, threads=1), first, found.optimum, LIMIT)
        found.save(race.settings_of or workload)
    return found.setting(peer) if first.tol else first
