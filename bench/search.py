"""Find the optimum of a problem, and the peers and tolerances that reach it soonest.

The search runs on one thread and counts CPU time, so a busy machine does not mislead it.
Thread counts are tried when the finalists are timed.
"""

import signal
import sys
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from itertools import takewhile
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from .peers import PEERS, TABLE_DECADES
from .problem import Problem, Solution, excess
from .timing import COLD_START, CORES, DidNotFinishError, isolated

ACCURACY = 1e-8  # the relative excess that a peer must get under
LIMIT = 60.0  # seconds for one fit


@dataclass(frozen=True)
class Setting:
    """A peer and its tolerance; `widen` has it cast float32 input to float64 first."""

    peer: str
    tol: float
    widen: bool = False

    def __str__(self) -> str:
        return f"{self.peer}, tol {self.tol:.0e}" + ", as float64" * self.widen

    def bind(self, problem: Problem) -> tuple[Callable[[], Any], Callable[[Any], Solution]]:
        """Return the call to time, and the function that reads its result."""
        fit, X = PEERS[self.peer].fit(problem, self.tol), problem.features()
        return lambda: fit.run(X.astype(np.float64) if self.widen else X), fit.read


def loosest(decades: range, accurate: Callable[[float], bool]) -> float | None:
    """Return the loosest tolerance that is accurate enough, to half a decade.

    Tolerances are tried from loose to tight. Where the first will do, so may looser ones.
    """
    decade = next((d for d in decades if accurate(float(f"1e{-d}"))), None)
    if decade is None:
        return None
    ladder = [float(f"{digit}e{up - decade}") for up in range(3) for digit in (1, 3)]
    looser = ladder[1:] if decade == decades[0] else ladder[1:2]
    return max(takewhile(accurate, looser), default=ladder[0])


def _trial(problem: Problem, setting: Setting, limit: float) -> tuple[float, np.ndarray]:
    """Return the CPU time and the objective of a fit, which is cut off after `limit` seconds."""

    def job() -> tuple[float, np.ndarray]:
        call, read = setting.bind(replace(problem, threads=1))
        times: list[float] = []
        while len(times) < 5 and sum(times[1:]) < 0.02 and min(times, default=0) < 0.3:
            signal.setitimer(signal.ITIMER_PROF, limit + COLD_START)
            start = time.thread_time()
            result = call()
            times.append(time.thread_time() - start)
            signal.setitimer(signal.ITIMER_PROF, 0)
        return min(times), problem.objective(read(result))

    return isolated(job, 5 * limit + 20)


def _reference(problem: Problem, peers: list[str]) -> tuple[float, np.ndarray] | None:
    """Return the first trial to finish of a second-order peer at its tightest tolerance."""
    order = ["sklearn newton-cholesky", "sklearn newton-cg", "glmnet"]
    if problem.X.shape[1] * problem.n_classes > 1000:
        order[:2] = order[1::-1]
    for name in filter(peers.__contains__, order):
        tightest = Setting(name, 10.0 ** -PEERS[name].decades[-1], problem.X.dtype == np.float32)
        try:
            return _trial(problem, tightest, LIMIT)
        except DidNotFinishError as error:
            print(f"  {tightest}: {error}", file=sys.stderr)
    return None


def _tune(
    problem: Problem, name: str, widen: bool, optimum: np.ndarray, limit: float
) -> tuple[float, Setting] | None:
    """Return a peer's time and setting, or None if it is not accurate within `limit` seconds."""
    times: dict[float, float] = {}

    def accurate(tol: float) -> bool:
        times[tol], objective = _trial(problem, Setting(name, tol, widen), limit)
        np.minimum(optimum, objective, out=optimum, where=np.isfinite(objective))
        reached = excess(objective, optimum) <= ACCURACY
        if not reached and times[tol] > limit and tol == min(times):
            raise DidNotFinishError("too slow")
        return reached

    try:
        tol = loosest(PEERS[name].decades if problem.table is None else TABLE_DECADES, accurate)
        outcome = "never gets there" if tol is None else f"{times[tol] * 1e3:.2f} ms at {tol:.0e}"
    except DidNotFinishError as error:
        tol, outcome = None, str(error)
    print(f"  {name}{', as float64' * widen}: {outcome:.100}", file=sys.stderr)
    return None if tol is None else (times[tol], Setting(name, tol, widen))


def _handicap(problem: Problem, name: str) -> float:
    """Return how many times slower than the best a peer can be here and still win the race."""
    noise = 1.2
    return noise * ((problem.threads or CORES) if PEERS[name].threaded else 1)


def search(problem: Problem) -> dict[str, Any]:
    """Return the ``optimum`` (None if no peer finds it in time) and the ``finalists``."""
    peers = [name for name, peer in PEERS.items() if peer.takes(problem)]
    for name in peers:
        PEERS[name].load(problem)
    with threadpool_limits(1):
        reference = _reference(problem, peers)
        if reference is None:
            return {"optimum": None, "finalists": []}
        best, optimum = reference
        tuned = []
        for widen in [True, False] if problem.X.dtype == np.float32 else [False]:
            for name in peers:
                limit = min(best * _handicap(problem, name), LIMIT)
                if found := _tune(problem, name, widen, optimum, limit):
                    best = min(best, found[0])
                    tuned.append(found)
    tuned.sort(key=lambda entry: entry[0])
    close = [s for seconds, s in tuned if seconds <= tuned[0][0] * _handicap(problem, s.peer)]
    places = 4 if best < 0.02 else 2  # brief fits are noisy here, and cheap to time again
    return {"optimum": optimum.tolist(), "finalists": [asdict(s) for s in close[:places]]}
