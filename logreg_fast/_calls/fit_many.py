"""Many independent fits in one call."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._base.messages import listing
from .._base.public import public
from .._base.types import Floats, Indices, Mask
from .._base.warnings import AliasingWarning, ConvergenceWarning, SeparationWarning, warn
from .._estimating.pipeline import fit_data
from .._inputs.batch import Batch, read_batch
from .._inputs.labels import places
from .._inputs.options import flag, non_negative, read_settings, thread_count
from .._inputs.penalty import read_penalty
from .._native import core
from .._problem.data import LocalData
from .._problem.family import Family
from .._problem.layout import Layout
from .._problem.penalty import Penalty
from .._results.model import model_of
from .._results.stacks import Fits, ManyFits, columns_among
from .._solving.jobs import run_in_threads, run_jobs, share_out
from .._solving.lockstep import SharedDesign, suits_lockstep
from .._solving.newton import DEFAULT_MAX_ITER, DEFAULT_TOL, Settings

MOST_ENTRIES = 50_000  # of X, times the linear predictors; past this a single fit's short cuts pay
ENTRIES_PER_SHARE = 500_000  # a few milliseconds' work, after which Ctrl-C is heard


@public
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
    firth: bool = False,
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

    A problem that cannot be fitted is marked in the result, and spoils no other. One warning
    tells of every problem that failed, stopped short, or was separated or aliased.

    Args:
        X, y, weights, trials, offset: Any may have a leading batch axis of length B: X is then
            (B, n, p) and y (B, n). Those without one are shared, as are all the other arguments.
            X may be a frame with factors, or a list of them. Their levels are pooled. `y` may be
            a sparse matrix, with a row for each label.
        groups: In place of a batch axis, a hashable label for each row. Each names one problem.

    >>> fits = fit_many([1, 2, 3, 4], [[0, 1, 0, 1], [1, 0, 1, 0]])
    >>> fits.coef.round(2).tolist()
    [[0.91], [-0.91]]
    """
    l1, l2 = non_negative(l1, "l1"), non_negative(l2, "l2")
    settings, threads = read_settings(tol, max_iter), thread_count(n_threads)
    coding = intercept, penalty_factor if l1 or l2 else 0
    batch = read_batch(X, y, groups, classes, coding, weights=weights, trials=trials, offset=offset)
    whole = LocalData(batch.design, batch.response, batch.names, encoding=batch.encoding)

    def penalty_of(data: LocalData, standardize: bool = standardize) -> Penalty:
        return read_penalty(data, intercept, penalty_factor, standardize, bounds, l1, l2)

    penalty, fits = penalty_of(whole, False), Fits.empty(len(batch.ranges), whole.layout)
    started, scaled = np.zeros(len(batch.ranges), bool), flag(standardize, "standardize")
    if flag(firth, "firth"):
        _check_firth(whole.family, bool(l2) or not penalty.smooth)
    elif not scaled:
        _fit_small(batch, penalty, settings, threads, fits)
        started = _fit_in_step(batch, penalty, settings, threads, fits)
    models, errors = {}, dict(batch.errors)

    def fit_singly(i: int, limited: LocalData, settings: Settings) -> None:
        try:
            data = batch.data_of(i, limited.n_threads)
            start = fits.w[i] if started[i] else None
            result = fit_data(data, penalty_of(data), settings, start, firth)
        except ValueError as error:
            errors[i] = str(error)
        else:
            model, alike = model_of(data, result), data.layout.shape == whole.layout.shape
            alike &= data.has_offset == whole.has_offset
            if not (alike and result.aliased is result.separated is None):
                models[i] = model
            w = _with_classes(model._w, data.family, whole.family)
            if data.n_columns < whole.n_columns:
                w = whole.layout.widen(w, columns_among(data.names, whole.names))
            fits.put(i, w, model.log_likelihood, model.n_iter, model.converged)

    if len(left := np.flatnonzero(~fits.converged & (batch.counts > 0))):
        jobs = [partial(fit_singly, i) for i in left.tolist()]
        run_jobs(jobs, batch.room_for(left, threads), settings)
    fits.put(list(errors), np.nan, np.nan, 0, False)
    own = batch.groups, models, errors
    result = ManyFits(
        whole.family, whole.names, whole.has_offset, *fits, *own, _encoding=whole.encoding
    )
    if models or not fits.converged.all():
        _report(result, settings.max_iter, penalty_factor is None or bool(np.all(penalty_factor)))
    return result


def _check_firth(family: Family, penalised: bool) -> None:
    if penalised:
        raise ValueError("firth=True cannot be combined with l1, l2 or bounds")
    if not family.has_firth:
        raise ValueError(f"firth=True is for two classes, but y has {len(family.classes)}")


def _fit_small(batch: Batch, penalty: Penalty, limits: Settings, threads: int, fits: Fits) -> None:
    """Share the small problems among threads, and keep the answers that the core calls settled."""
    entries = batch.counts * fits.w[0].size
    small = np.flatnonzero((entries > 0) & (entries <= MOST_ENTRIES))
    if not (len(small) and (design := batch.design.with_row_windows()).has_row_windows):
        return
    batch = batch._replace(design=design)
    n_shares = min(len(small), 1 + int(entries[small].sum()) // ENTRIES_PER_SHARE)

    def fit_share(i: int) -> None:
        share = small[len(small) * i // n_shares : len(small) * (i + 1) // n_shares]
        own = batch.only(share)
        room, X, ranges = own.room_for(np.arange(len(share)), 1), own.design.compile(), own.ranges
        solver = penalty.solver(room.objective(penalty.intercept))
        w, losses, n_iter, settled = Fits.empty(len(share), room.layout)
        results = w, losses, n_iter, settled.view(np.uint8)
        with suppress(OverflowError):  # that problem, and those after it, stay unsettled
            core.minimise_each(solver, X, ranges, limits.tol, limits.max_iter, *results)
        fits.put(share[settled], w[settled], -losses[settled], n_iter[settled], True)

    run_in_threads(fit_share, n_shares, threads or core.default_threads())
    if batch.response.trials is not None:
        for i in np.flatnonzero(fits.converged).tolist():
            fits.log_likelihood[i] += batch.log_constant(i)


def _fit_in_step(
    batch: Batch, penalty: Penalty, settings: Settings, threads: int, fits: Fits
) -> Mask:
    """Fit the problems together, if they share a wide X. Mark those that now have a start."""
    started = np.zeros_like(fits.converged)
    left = np.flatnonzero(~fits.converged & (batch.counts > 0))
    if not len(left) or (batch.counts[left] < batch.design.n_rows).any():
        return started
    data, count = batch.room_for(left, threads), threads or core.default_threads()
    if not suits_lockstep(data, penalty, len(left), count):
        return started
    shared = SharedDesign(data, penalty)

    def work(shares: Iterator[Indices], is_abandoned: Callable[[], bool]) -> None:
        for share in shares:
            responses = ((i, batch.response_of(i)) for i in share.tolist())
            for i, w, loss, n_iter, settled in shared.fit_each(responses, settings, is_abandoned):
                fits.put(i, w, batch.log_constant(i) - loss, n_iter, settled)
                started[i] = np.isfinite(loss)

    share_out(work, [left[k::count] for k in range(count)], count)
    return started


def _with_classes(w: Floats, own: Family, whole: Family) -> Floats:
    """The same model, with a probability of 0 for each class that its problem lacks."""
    if len(own.classes) == len(whole.classes):
        return w
    layout = Layout.of(w)
    by_class = layout.join(-np.inf, np.zeros((len(whole.classes), layout.n_columns)))
    by_class[places(own.classes, whole.classes)] = own.to_classes(w.T).T
    return whole.from_classes(by_class.T).T


def _report(fits: ManyFits, max_iter: int, all_penalised: bool) -> None:
    """One warning that counts the problems with each kind of trouble."""
    reason = next(iter(fits.errors.values()), "")
    penalise = "add l2=..." + ", with every penalty_factor above 0" * (not all_penalised)
    short, spent = ~fits.converged & ~fits.failed, fits.n_iter >= max_iter
    stalled = f"were stopped by rounding error (centre X's columns, or {penalise})"
    separated, aliased = (m.reshape(len(m), -1).any(axis=1) for m in (fits.separated, fits.aliased))
    troubles = [
        (fits.failed, f"failed ({reason}; see .errors)", ConvergenceWarning),
        (short & spent, "did not converge (raise max_iter)", ConvergenceWarning),
        (short & ~spent, stalled, ConvergenceWarning),
        (separated, f"had separated rows ({penalise})", SeparationWarning),
        (aliased, f"had aliased columns ({penalise})", AliasingWarning),
    ]
    troubles = [trouble for trouble in troubles if trouble[0].any()]
    sentences = [
        f"{marked.sum():,} of {len(fits):,} fits {what}: "
        + listing([fits._label(i) for i in np.flatnonzero(marked).tolist()], 5)
        for marked, what, _ in troubles
    ]
    if troubles:
        warn(". ".join(sentences), troubles[0][2])
