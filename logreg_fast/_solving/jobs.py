"""Several fits to one X at once, with the cores shared out between them."""

from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from dataclasses import replace
from threading import Event
from typing import TypeAlias, TypeVar

from .._native import core
from .._problem.data import LocalData
from .newton import Settings

T = TypeVar("T")
Job: TypeAlias = Callable[[LocalData, Settings], T]

LEAST_WORK = 20_000  # entries of X times scores; with fewer, threads only queue for the GIL


def run_jobs(jobs: Sequence[Job[T]], data: LocalData, settings: Settings) -> list[T]:
    """Call each job with `data`, limited to its share of the threads, and `settings`.

    The calling thread works too, and takes the first job, so that job's warnings point at the
    caller. After an error or Ctrl-C, the other threads stop at their next step.
    """
    n_threads = data.n_threads or core.default_threads()
    n_workers = min(n_threads, len(jobs))
    if n_workers == 1 or data.X.size * data.n_scores < LEAST_WORK:
        return [job(data, settings) for job in jobs]
    abandoned = Event()

    def on_step(excess: float) -> None:
        if abandoned.is_set():
            raise CancelledError

    def run(number: int) -> T:
        share = n_threads // n_workers + (number < n_threads % n_workers)
        limited = LocalData(data.X, data.response, data.names, share)
        return jobs[number](limited, replace(settings, on_step=on_step))

    pool = ThreadPoolExecutor(n_workers - 1, "logreg_fast")
    try:
        futures = {number: pool.submit(run, number) for number in range(1, len(jobs))}
        done = {0: run(0)}
        done |= {number: run(number) for number, future in futures.items() if future.cancel()}
        return [done[i] if i in done else futures[i].result() for i in range(len(jobs))]
    finally:
        abandoned.set()
        pool.shutdown(wait=False, cancel_futures=True)
