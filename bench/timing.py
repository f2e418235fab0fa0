"""Time a contender. These functions run in its worker."""

import math
import resource
import time
import timeit
import tracemalloc
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from threadpoolctl import threadpool_info, threadpool_limits

from .contender import Answer, Contender, read
from .problem import Problem

Clock = Callable[[], float]

PAUSE = 0.2  # seconds before a contender starts: BLAS threads keep spinning after a call
BUDGET = 0.2  # seconds for which a brief call is repeated
BRIEFEST = 1e-4  # seconds: briefer calls are timed several at once
SLOW, SLOWEST = 0.3, 3.0  # seconds, from which a call is repeated only once, and not at all
LARGE = 100_000  # entries of X, from which a time is also given in units of one X @ w


@dataclass(frozen=True)
class Setting:
    """How a contender is run. `widen` has it take float32 data as float64."""

    name: str
    tol: float | None = None
    order: str = "K"
    widen: bool = False

    def __str__(self) -> str:
        return self.name + (f", tol {self.tol:.0e}" if self.tol else "") + ", float64" * self.widen


@dataclass(frozen=True)
class Timing:
    """Seconds for the best and the first call and for one ``X @ w``, and what the call found."""

    best: float
    first: float
    answer: Answer
    threads: int | None
    product: float | None = None


def cpu_time() -> float:
    """Return the CPU seconds of this process, and of any programs that it has run."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def best_time(run: Callable[[], Any], clock: Clock) -> tuple[float, float, Any]:
    """Return the least and the first time of several calls, and the first one's result."""
    time.sleep(PAUSE)
    start = clock()
    result = run()
    best = first = clock() - start
    timer, runs, end = timeit.Timer(run, timer=clock), 0, clock() + BUDGET
    while runs < (3 if best < SLOW else best < SLOWEST) or (best < SLOW and clock() < end):
        number = math.ceil(BRIEFEST / best)
        best = min(best, timer.timeit(number) / number)
        runs += 1
    return best, first, result


def time_peer(
    peer: Contender, problem: Problem, setting: Setting, threads: int, clock: Clock
) -> Timing:
    """Time a peer on all its threads and on one, and return the faster."""
    problem, timings = problem.arranged(setting.order, setting.widen, threads), []
    for count in sorted({1, threads if peer.threaded else 1}, reverse=True):
        call = peer.call(replace(problem, threads=count), setting.tol)
        with threadpool_limits(count):
            best, first, result = best_time(call.run, clock)
        timings.append(Timing(best, first, read(call, problem, result), count))
    return min(timings, key=lambda timing: timing.best)


def time_ours(
    ours: Contender, problem: Problem, order: str, threads: int | None, clock: Clock
) -> Timing:
    """Time logreg_fast, whose first call this must be."""
    problem = problem.arranged(order, False, threads)
    call = ours.call(problem, None)
    best, first, result = best_time(call.run, clock)
    X, product = problem.X, None
    if X.ndim == 2 and X.size >= LARGE and X.dtype.kind == "f":
        w = np.ones(X.shape[1], X.dtype)
        product = best_time(lambda: X @ w, clock)[0]
    return Timing(best, first, read(call, problem, result), threads, product)


def peak_memory(ours: Contender, problem: Problem) -> int:
    """Return the bytes that a fit takes beyond its input."""
    ours.call(replace(problem, X=problem.X[:1000], y=problem.y[:1000]), None).run()  # the imports
    call = ours.call(problem, None)
    tracemalloc.start()  # the core takes all its memory from NumPy, which reports it here
    call.run()
    return tracemalloc.get_traced_memory()[1]


def blas_kernels(*_: Any) -> str:
    """Return the kernels that each loaded copy of OpenBLAS has chosen."""
    copies = [pool for pool in threadpool_info() if pool["internal_api"] == "openblas"]
    return ", ".join(sorted({f"OpenBLAS {c['version']} {c['architecture']}" for c in copies}))
