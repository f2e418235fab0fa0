"""Several fits at once, with the cores shared out between them."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from threading import Event

from .._native import core
from .._problem.data import LocalData
from .newton import Settings

type Job[T] = Callable[[LocalData, Settings], T]

LEAST_WORK = 20_000  # entries of X times linear predictors; with fewer, threads queue for the GIL


def run_in_threads[T](task: Callable[[int], T], count: int, n_threads: int) -> list[T]:
    """`task(i)` for each i below `count`. After an error or Ctrl-C, no more are begun.

    The calling thread works too, and takes the first, so that its warnings point at the caller.
    """
    if min(n_threads, count) <= 1:
        return list(map(task, range(count)))
    pool = ThreadPoolExecutor(n_threads - 1, "logreg_fast")
    try:
        futures = {i: pool.submit(task, i) for i in range(1, count)}
        done = {0: task(0)}
        done |= {i: task(i) for i, future in futures.items() if future.cancel()}
        return [done[i] if i in done else futures[i].result() for i in range(count)]
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def run_jobs[T](jobs: Sequence[Job[T]], data: LocalData, settings: Settings) -> list[T]:
    """Call each job with `data`, limited to its share of the threads, and `settings`.

    After an error or Ctrl-C, the jobs that are running stop at their next step.
    """
    n_threads = data.n_threads or core.default_threads()
    n_workers = min(n_threads, len(jobs))
    if n_workers == 1 or data.design.n_entries * data.family.n_predictors < LEAST_WORK:
        return [job(data, settings) for job in jobs]
    abandoned = Event()

    def on_step(excess: float) -> None:
        if abandoned.is_set():
            raise CancelledError

    def run(number: int) -> T:
        share = n_threads // n_workers + (number < n_threads % n_workers)
        limited = LocalData(data.design, data.response, data.names, share, data.encoding)
        return jobs[number](limited, replace(settings, on_step=on_step))

    try:
        return run_in_threads(run, len(jobs), n_workers)
    finally:
        abandoned.set()


def share_out[T](
    work: Callable[[Iterator[T], Callable[[], bool]], None], items: Sequence[T], n_threads: int
) -> None:
    """Call `work(its_items, is_abandoned)` once on each thread, which takes items as it gets free.

    After an error or Ctrl-C, no more are handed out.
    """
    left, abandoned = deque(items), Event()

    def its_items() -> Iterator[T]:
        with suppress(IndexError):
            while not abandoned.is_set():
                yield left.popleft()

    def run(number: int) -> None:
        try:
            work(its_items(), abandoned.is_set)
        except BaseException:
            abandoned.set()
            raise

    try:
        run_in_threads(run, count := min(n_threads, len(items)), count)
    finally:
        abandoned.set()
