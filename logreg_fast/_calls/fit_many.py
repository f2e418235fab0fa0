"""Many independent fits in one call."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._base.messages import listing
from .._base.types import Indices
from .._base.warnings import AliasingWarning, ConvergenceWarning, SeparationWarning, warn
from .._estimating.estimate import estimate
from .._inputs.batch import Batch, read_batch
from .._inputs.options import flag, non_negative, read_settings, thread_count
from .._inputs.penalty import read_penalty_shape
from .._inputs.response import refuse_proportions
from .._native import core
from .._problem.data import LocalData, refuse_too_large
from .._problem.penalty import Penalty
from .._results.many_fits import ManyFits
from .._results.model import model_of
from .._solving.jobs import run_jobs
from .._solving.newton import DEFAULT_MAX_ITER, DEFAULT_TOL, Settings

MOST_ENTRIES = 50_000  # of X, times the scores; past this a single fit's short cuts pay
ENTRIES_PER_SHARE = 500_000  # a few milliseconds' work, after which Ctrl-C is heard


def fit_many(
    X: Any,
    y: Any,
    *,
    groups: Any = None,
    l2: float = 0.0,
    l1: float = 0.0,
    penalty_factor: ArrayLike | None = None,
    standardize: bool = False,
    bounds: tuple[ArrayLike | None, ArrayLike | None] | None = None,
    weights: Any = None,
    trials: Any = None,
    offset: Any = None,
    classes: ArrayLike | None = None,
    intercept: bool = True,
    tol: float = DEFAULT_TOL,
    max_iter: int = DEFAULT_MAX_ITER,
    n_threads: int | None = None,
) -> ManyFits:
    """Fit many independent logistic regressions, each as `fit` would.

    A problem that cannot be fitted is marked in the result, and spoils no other.

    Parameters
    ----------
    X, y, weights, trials, offset
        As for `fit`, but any may have a leading batch axis of length B: X is then (B, n, p) and
        y (B, n). Those without one are shared by all the problems.
    groups : array, shape (n,), optional
        In place of a batch axis: the rows with each label, of any hashable type, are one problem.
    l2, l1, penalty_factor, standardize, bounds, classes, intercept, tol, max_iter, n_threads
        As for `fit`, and the same for every problem.

    Warns
    -----
    ConvergenceWarning, SeparationWarning, AliasingWarning
        Once for the whole call, as the first of these that applies to any problem.

    Examples
    --------
    >>> fits = fit_many([1, 2, 3, 4], [[0, 1, 0, 1], [1, 0, 1, 0]])
    >>> fits.coef.round(2).tolist()
    [[0.91], [-0.91]]
    """
    l1, l2 = non_negative(l1, "l1"), non_negative(l2, "l2")
    settings, threads = read_settings(tol, max_iter), thread_count(n_threads)
    batch = read_batch(X, y, groups, classes, weights=weights, trials=trials, offset=offset)
    refuse_proportions(batch.response.signs())
    refuse_too_large(0, batch.X.shape[1], batch.response.n_scores)

    def penalty_of(data: LocalData) -> Penalty:
        return read_penalty_shape(data, intercept, penalty_factor, standardize, bounds).at(l1, l2)

    whole = LocalData(batch.X, batch.response, batch.names)
    shape = read_penalty_shape(whole, intercept, penalty_factor, False, bounds)
    fits = ManyFits(batch)
    if not flag(standardize, "standardize") and type(batch.X) is np.ndarray:
        _fit_small(batch, shape.at(l1, l2), settings, threads or core.default_threads(), fits)
    _fit_singly(batch, penalty_of, settings, threads, fits)
    _report(fits, settings.max_iter, bool(np.all(shape.l2_factor)))
    return fits


def _fit_small(
    batch: Batch, penalty: Penalty, settings: Settings, n_threads: int, fits: ManyFits
) -> None:
    """Share the small problems among threads, and keep the answers that need no diagnosis."""
    entries = batch.ranges[:, 2] * fits._w[0].size
    problems = np.flatnonzero((entries > 0) & (entries <= MOST_ENTRIES))
    if not len(problems):
        return
    n_shares = min(len(problems), 1 + entries[problems].sum() // ENTRIES_PER_SHARE)
    shares = np.array_split(problems, n_shares)
    work = partial(_fit_share, batch, penalty, settings, fits)
    if min(n_threads, n_shares) == 1:
        list(map(work, shares))
    else:
        pool = ThreadPoolExecutor(n_threads, "logreg_fast")
        try:
            list(pool.map(work, shares))
        finally:
            pool.shutdown(cancel_futures=True)
    if batch.response.trials is not None:
        for i in np.flatnonzero(fits._converged).tolist():
            fits._log_likelihood[i] += batch.response_of(i).log_constant()


def _fit_share(
    batch: Batch, penalty: Penalty, settings: Settings, fits: ManyFits, problems: Indices
) -> None:
    ranges, size = batch.ranges[problems], len(problems)
    objective = batch.room_for(problems, 1).objective(penalty.intercept)
    solver = penalty.solver(objective)
    w, losses = np.empty((size, *fits._w.shape[1:])), np.empty(size)
    n_iter, settled = np.empty(size, np.int64), np.zeros(size, bool)
    with suppress(OverflowError):  # that problem, and those after it, stay unsettled
        results = w, losses, n_iter, settled.view(np.uint8)
        core.minimise_each(solver, batch.X, ranges, settings.tol, settings.max_iter, *results)
    done = problems[settled]
    fits._w[done], fits._log_likelihood[done] = w[settled], -losses[settled]
    fits._n_iter[done], fits._converged[done] = n_iter[settled], True


def _fit_singly(
    batch: Batch,
    penalty_of: Callable[[LocalData], Penalty],
    settings: Settings,
    n_threads: int,
    fits: ManyFits,
) -> None:
    """Take each problem that is left down the path of a single fit."""

    def fit_one(i: int, limited: LocalData, settings: Settings) -> None:
        try:
            data = batch.data_of(i, limited.n_threads)
            fits._record(i, model_of(data, estimate(data, penalty_of(data), settings)))
        except ValueError as error:
            fits._errors[i] = str(error)

    problems = np.flatnonzero(~fits._converged & (batch.ranges[:, 2] > 0))
    if len(problems):
        jobs = [partial(fit_one, i) for i in problems.tolist()]
        run_jobs(jobs, batch.room_for(problems, n_threads), settings)


def _report(fits: ManyFits, max_iter: int, all_penalised: bool) -> None:
    """One warning that counts the problems with each kind of trouble."""
    reason = next(iter(fits.errors.values()), "")
    penalise = "add l2=..." + ", with every penalty_factor above 0" * (not all_penalised)
    short, spent = ~fits.converged & ~fits.failed, fits.n_iter >= max_iter
    stalled = f"were stopped by rounding error (centre X's columns, or {penalise})"
    troubles = [
        (fits.failed, f"failed ({reason}; see .errors)", ConvergenceWarning),
        (short & spent, "did not converge (raise max_iter)", ConvergenceWarning),
        (short & ~spent, stalled, ConvergenceWarning),
        (fits._separated.any(axis=(1, 2)), f"had separated rows ({penalise})", SeparationWarning),
        (fits._aliased.any(axis=(1, 2)), f"had aliased columns ({penalise})", AliasingWarning),
    ]
    troubles = [trouble for trouble in troubles if trouble[0].any()]
    sentences = [
        f"{marked.sum():,} of {len(fits):,} fits {what}: "
        + listing([fits._label(i) for i in np.flatnonzero(marked).tolist()], 5)
        for marked, what, _ in troubles
    ]
    if troubles:
        warn(". ".join(sentences), troubles[0][2])
