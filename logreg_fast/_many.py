"""Many independent fits in one call."""

import operator
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from types import MappingProxyType
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._batch import Batch, read_batch
from ._checks import Floats, Indices, Mask, Names, flag, listing, non_negative, thread_count
from ._data import LocalData, refuse_too_large
from ._estimate import estimate
from ._fit import model_of
from ._jobs import run_jobs
from ._labels import places
from ._model import Model, read_only
from ._native import core
from ._penalty import Penalty, read_penalty_shape
from ._response import refuse_proportions
from ._solve import DEFAULT_MAX_ITER, DEFAULT_TOL, Settings, read_settings
from ._warnings import AliasingWarning, ConvergenceWarning, SeparationWarning, warn

MOST_ENTRIES = 50_000  # of X, times the scores; past this a single fit's short cuts pay
ENTRIES_PER_SHARE = 500_000  # a few milliseconds' work, after which Ctrl-C is heard


class ManyFits:
    """The results of `fit_many`, stacked along a first axis. `fits[i]` is problem i's `Model`.

    Attributes
    ----------
    coef : array, shape (B, p) or, for K classes, (B, K, p)
    intercept : array, shape (B,) or (B, K)
        Both are NaN for a problem that failed. A class that a problem lacks has coefficients of 0
        and an intercept of -inf.
    aliased, separated : array of bool, shaped like `coef`
    converged, failed : array of bool, shape (B,)
    log_likelihood, n_iter : array, shape (B,)
    errors : mapping
        From the number of each problem that failed to the reason.
    groups : array, shape (B,), or None
        Each problem's label in `groups`: sorted or, if they cannot be, in order of first rows.
    classes : array
        The labels of all the problems together.
    feature_names : tuple of str, or None
    """

    _has_offset = False  # for results that were pickled without it

    def __init__(self, batch: Batch) -> None:
        size = len(batch.ranges)
        shape = (size, batch.response.n_scores, batch.X.shape[1] + 1)
        self._w, self._log_likelihood = np.full(shape, np.nan), np.full(size, np.nan)
        self._aliased, self._separated = np.zeros(shape, bool), np.zeros(shape, bool)
        self._n_iter, self._converged = np.zeros(size, np.int64), np.zeros(size, bool)
        self._models: dict[int, Model] = {}  # of the problems that were fitted singly
        self._errors = dict(batch.errors)
        self.groups, self.classes = batch.groups, batch.response.classes
        self.feature_names: Names = batch.names
        self._has_offset = LocalData(batch.X, batch.response).has_offset

    @property
    def coef(self) -> Floats:
        return _by_score(self._w[..., 1:])

    @property
    def intercept(self) -> Floats:
        return _by_score(self._w[..., 0])

    @property
    def aliased(self) -> Mask:
        return _by_score(self._aliased[..., 1:])

    @property
    def separated(self) -> Mask:
        return _by_score(self._separated[..., 1:])

    @property
    def converged(self) -> Mask:
        return read_only(self._converged)

    @property
    def failed(self) -> Mask:
        return read_only(np.isnan(self._log_likelihood))

    @property
    def log_likelihood(self) -> Floats:
        return read_only(self._log_likelihood)

    @property
    def n_iter(self) -> NDArray[np.int64]:
        return read_only(self._n_iter)

    @property
    def errors(self) -> Mapping[int, str]:
        return MappingProxyType(dict(sorted(self._errors.items())))

    def __len__(self) -> int:
        return len(self._w)

    def __iter__(self) -> Iterator[Model]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, problem: int) -> Model:
        if not -len(self) <= operator.index(problem) < len(self):
            raise IndexError(f"there is no problem {problem} among {len(self)}")
        i = int(problem) % len(self)
        if i in self._errors:
            raise ValueError(f"The fit of {self._label(i)} failed: {self._errors[i]}")
        if i in self._models:
            return self._models[i]
        summary = float(self._log_likelihood[i]), int(self._n_iter[i]), True
        w, names = self._w[i].copy(), self.feature_names
        return Model(w, self.classes, names, *summary, has_offset=self._has_offset)

    def __repr__(self) -> str:
        return f"<ManyFits: {len(self):,} problems, {self._converged.sum():,} converged>"

    def _label(self, i: int) -> str:
        return f"problem {i}" if self.groups is None else f"group {self.groups.item(i)!r}"

    def _record(self, i: int, model: Model) -> None:
        self._models[i], self._converged[i] = model, model.converged
        self._log_likelihood[i], self._n_iter[i] = model.log_likelihood, model.n_iter
        w, rows = model._w, np.zeros(1, np.intp)
        if self._w.shape[1] > 1:
            w = np.vstack([-w, w]) / 2 if len(w) == 1 else w
            rows = places(model.classes, self.classes)
            self._w[i, :, 0], self._w[i, :, 1:] = -np.inf, 0
        self._w[i, rows] = w
        self._aliased[i, rows] = model._filled(model._aliased)
        self._separated[i, rows] = model._filled(model._separated)


def _by_score(array: NDArray[Any]) -> NDArray[Any]:
    return read_only(array[:, 0] if array.shape[1] == 1 else array)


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
