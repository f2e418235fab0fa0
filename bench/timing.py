"""Timing, and running a contender in a process of its own."""

import math
import multiprocessing
import os
import signal
import time
import warnings
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any, TypeVar

T = TypeVar("T")

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
PAUSE = 0.2  # seconds between contenders: BLAS threads keep spinning after a call
COLD_START = 0.2  # seconds that a first call may spend on imports and fresh memory


class DidNotFinishError(Exception):
    """A contender raised, crashed or ran out of time."""


def best_time[T](call: Callable[[], T], hopeless: float = math.inf) -> tuple[float, T]:
    """Return the least time of several calls, in seconds, and the call's result.

    The first call warms up. At least three more follow, or one where each takes over 0.5 s,
    or none where the first took over `hopeless` seconds.
    """
    time.sleep(PAUSE)
    start = time.perf_counter()
    result = call()
    best = time.perf_counter() - start
    if best > hopeless:
        return best, result
    runs, end = 0, time.perf_counter() + 0.2
    while runs < (3 if best < 0.5 else 1) or time.perf_counter() < end:
        start = time.perf_counter()
        call()
        best = min(best, time.perf_counter() - start)
        runs += 1
    return best, result


def _answer(job: Callable[[], Any], pipe: Connection) -> None:
    warnings.simplefilter("ignore")
    os.dup2(2, 1)  # what a library prints stays out of the tables
    try:
        pipe.send(job())
    except Exception as error:
        pipe.send(DidNotFinishError(f"{type(error).__name__}: {error}"))


def isolated[T](job: Callable[[], T], seconds: float) -> T:
    """Return ``job()`` as computed in a forked process, which is killed after `seconds`.

    The child shares the caller's arrays. OpenMP does not survive a fork, so the caller must
    not have run a threaded fit itself.

    Raises
    ------
    DidNotFinishError
        If the job raises, crashes or runs out of time.
    """
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=_answer, args=(job, sender))
    child.start()
    sender.close()
    try:
        if not receiver.poll(seconds):
            raise DidNotFinishError(f"over {seconds:.0f} s")
        result = receiver.recv()
    except EOFError:
        child.join()
        timed_out = child.exitcode == -signal.SIGPROF  # a limit on CPU time that the job set
        cause = "too slow" if timed_out else f"crashed with exit code {child.exitcode}"
        raise DidNotFinishError(cause) from None
    finally:
        child.kill()
        child.join()
        receiver.close()
    if isinstance(result, DidNotFinishError):
        raise result
    return result
