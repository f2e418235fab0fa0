"""Race one fit or path: logreg_fast at its defaults against the finalists of the peer search."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from . import cache
from .peers import PEERS
from .problem import Problem, Solution, excess
from .report import Row
from .search import ACCURACY, LIMIT, Setting, search
from .timing import COLD_START, CORES, DidNotFinishError, best_time, isolated

LARGE = 200_000  # entries of X, from which a fit is also reported in units of one X @ w
PATIENCE = 10 * LIMIT  # seconds for all the runs of one contender


def our_call(problem: Problem) -> Callable[[], Any]:
    """Return the call of logreg_fast that solves a problem."""
    import logreg_fast as lf  # here, so that the process that forks never holds its threads

    arguments = problem.features(), problem.y
    if problem.strengths is not None:
        return partial(lf.path, *arguments, strengths=problem.strengths, n_threads=problem.threads)
    return partial(lf.fit, *arguments, l2=problem.l2, l1=problem.l1, n_threads=problem.threads)


def _time_ours(problem: Problem) -> tuple[float, Solution, float | None]:
    seconds, model = best_time(our_call(problem))
    products = None
    if problem.X.size >= LARGE:
        w = np.ones(problem.X.shape[1], problem.X.dtype)
        with threadpool_limits(problem.threads):
            products = seconds / best_time(lambda: problem.X @ w)[0]
    return seconds, (model.coef, model.intercept), products


def _polished(problem: Problem, solution: Solution) -> np.ndarray:
    """Return the objective after two of scikit-learn's Newton steps from a ridge solution."""
    from sklearn.linear_model import LogisticRegression

    model = LogisticRegression(alpha=problem.l2, solver="newton-cg", tol=0, max_iter=2)
    model.coef_, model.intercept_ = np.atleast_2d(solution[0]), np.atleast_1d(solution[1])
    model.set_params(warm_start=True).fit(problem.X.astype(np.float64), problem.y)
    return problem.objective((model.coef_, model.intercept_))


def _time_peer(
    problem: Problem, setting: Setting, threads: int, hopeless: float
) -> tuple[float, np.ndarray]:
    call, read = setting.bind(replace(problem, threads=threads))
    with threadpool_limits(threads):
        seconds, result = best_time(call, hopeless)
    return seconds, problem.objective(read(result))


def _fastest_peer(
    problem: Problem, finalists: list[Setting], optimum: np.ndarray
) -> tuple[str, float | None]:
    """Time each finalist on all threads and on one, and return the fastest that is accurate."""
    winner, best = "none gets there now: run with --search", math.inf
    for setting in finalists:
        if not (peer := PEERS[setting.peer]).takes(problem):  # it was installed for the search
            continue
        peer.load(problem)
        for threads in sorted({1, (problem.threads or CORES) if peer.threaded else 1}):
            job = partial(_time_peer, problem, setting, threads, hopeless=1.3 * best + COLD_START)
            try:
                seconds, objective = isolated(job, min(10 * best + 10, PATIENCE))
            except DidNotFinishError:
                continue
            if seconds < best and excess(objective, optimum) <= ACCURACY:
                winner, best = f"{setting}, {threads} thread{'s' * (threads > 1)}", seconds
    return winner, best if best < math.inf else None


def searched(name: str, problem: Problem) -> tuple[np.ndarray | None, list[Setting]]:
    """Return a workload's optimum and finalists, searching for them if they are not cached."""
    found = cache.remembered(name, partial(search, problem))
    optimum = None if found["optimum"] is None else np.array(found["optimum"])
    return optimum, [Setting(**setting) for setting in found["finalists"]]


def race_fit(name: str, make: Callable[[], Problem], with_peers: bool) -> Row:
    """Return the result of one workload."""
    problem, row = make(), Row(name)
    optimum, finalists = searched(name, problem)
    try:
        row.ours, solution, row.products = isolated(partial(_time_ours, problem), PATIENCE)
        objective = problem.objective(solution)
        if optimum is None and problem.l2 and not problem.l1:
            optimum = isolated(partial(_polished, problem, solution), PATIENCE)
    except DidNotFinishError as error:
        row.failure = str(error)
    else:
        if optimum is not None:
            row.excess = excess(objective, optimum)
            optimum = np.fmin(optimum, objective)
    if with_peers and finalists and optimum is not None:
        row.peer, row.theirs = _fastest_peer(problem, finalists, optimum)
    elif with_peers:
        row.peer = f"no reference solver converges in {LIMIT:.0f} s"
    return row
