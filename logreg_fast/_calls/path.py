"""Fits along a falling sequence of penalty strengths."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._base.messages import counted
from .._base.progress import progress_bar
from .._base.types import Mask
from .._base.warnings import ConvergenceWarning, warn
from .._estimating.estimate import estimate
from .._estimating.report import report
from .._inputs.arrays import as_non_negative, as_real
from .._inputs.data import read_data
from .._inputs.options import non_negative, read_settings, whole_number
from .._inputs.penalty import read_penalty_shape
from .._problem.data import Data, at_centre
from .._problem.penalty import PenaltyShape
from .._results.path import Path
from .._solving.continuation import MAX_ENTRIES, Grid, walk
from .._solving.newton import CONVERGED, DEFAULT_MAX_ITER, DEFAULT_TOL, Settings
from .._solving.working_set import steepest_slopes

LEAST_L1_RATIO = 1e-3  # no ridge zeroes a coefficient, so its grid starts where this ratio's would


def path(
    X: Any,
    y: Any,
    *,
    l1_ratio: float = 1.0,
    strengths: ArrayLike | None = None,
    n_strengths: int = 100,
    min_ratio: float | None = None,
    penalty_factor: ArrayLike | None = None,
    standardize: bool = False,
    bounds: tuple[ArrayLike | None, ArrayLike | None] | None = None,
    weights: Any = None,
    trials: Any = None,
    offset: Any = None,
    classes: Any = None,
    intercept: bool = True,
    tol: float = DEFAULT_TOL,
    max_iter: int = DEFAULT_MAX_ITER,
    n_threads: int | None = None,
    progress: bool = False,
) -> Path:
    """Fit with ``l1 = strength * l1_ratio`` and ``l2 = strength * (1 - l1_ratio)``, for many.

    Each point is the optimum that `fit` would give. Other arguments are as for `fit`.

    Parameters
    ----------
    l1_ratio : float in [0, 1]
        1 is the lasso and 0 is ridge.
    strengths : array, optional
        In any order, which the result keeps. glmnet's lambda is a strength over the total weight.
    n_strengths : int
    min_ratio : float, optional
        Without `strengths`, there are `n_strengths` of them, evenly spaced in the logarithm, from
        the least that zeroes every penalised coefficient down to `min_ratio` times that. The
        default is 1e-4, or 1e-2 if there are fewer rows than columns.
    """
    settings = read_settings(tol, max_iter)
    data = read_data(X, y, weights, trials, offset, n_threads, classes)
    shape = read_penalty_shape(data, intercept, penalty_factor, standardize, bounds)
    grid = read_grid(data, shape, l1_ratio, strengths, n_strengths, min_ratio)
    with progress_bar(len(grid.strengths), "path", progress) as tick:
        return fit_path(data, shape, grid, settings, tick)


def read_grid(
    data: Data,
    shape: PenaltyShape,
    l1_ratio: float,
    strengths: Any,
    n_strengths: int,
    min_ratio: float | None,
) -> Grid:
    l1_ratio = non_negative(l1_ratio, "l1_ratio")
    if l1_ratio > 1:
        raise ValueError(f"l1_ratio must be in [0, 1], but is {l1_ratio}")
    if strengths is not None:
        strengths = np.atleast_1d(as_real(strengths, "strengths"))
        if strengths.ndim != 1 or not len(strengths):
            raise ValueError(f"strengths must be a vector, but has shape {strengths.shape}")
    count = whole_number(n_strengths, "n_strengths", 1) if strengths is None else len(strengths)
    if count * data.n_scores * (data.n_columns + 1) > MAX_ENTRIES:
        raise ValueError(f"{count:,} strengths make more than {MAX_ENTRIES:,} coefficients")
    if strengths is not None:
        return Grid(as_non_negative(strengths, "strengths", count, "position").copy(), l1_ratio)
    if min_ratio is None:
        min_ratio = 1e-2 if data.n_rows < data.n_columns else 1e-4
        min_ratio *= LEAST_L1_RATIO if l1_ratio == 0 else 1
    if not 0 < non_negative(min_ratio, "min_ratio") <= 1:
        raise ValueError(f"min_ratio must be in (0, 1], but is {min_ratio}")
    largest = _largest_l1(data, shape) / (l1_ratio or LEAST_L1_RATIO)
    return Grid(largest * np.geomspace(1, min_ratio, count), l1_ratio)


def _largest_l1(data: Data, shape: PenaltyShape) -> float:
    """The least `l1` that holds every penalised coefficient at zero, or its nearest bound."""
    factors = np.broadcast_to(shape.l1_factor, data.n_columns)
    objective = data.objective(shape.intercept)
    w = objective.null_model() * shape.intercept
    gradient = objective.loss_gradient(w)[1].reshape(w.shape)
    if not np.isfinite(gradient).all():
        data.refuse_overflow()
    excess = 1e-9  # which keeps rounding error from letting the first coefficient in
    if not factors.all() or shape.lower is not None or data.has_offset:
        excess = 1e-7
        w = estimate(data, shape.at(1e200, 0), Settings(tol=1e-14)).solution.w
        gradient = objective.loss_gradient(at_centre(w, objective.centre))[1].reshape(w.shape)
    slopes = steepest_slopes(gradient[:, 1:], shape.lower, shape.upper)
    movable = (factors > 0) & np.isfinite(slopes)
    return float((slopes[movable] / factors[movable]).max(initial=0)) * (1 + excess) or 1.0


def fit_path(
    data: Data,
    shape: PenaltyShape,
    grid: Grid,
    settings: Settings,
    tick: Callable[[], object],
    earlier: Path | None = None,
    remedy: str = "strengths above 0",
) -> Path:
    """Fit every strength. If that continues an `earlier` path, its warnings are not repeated."""
    count = len(grid.strengths)
    w = np.zeros((count, data.n_scores, data.n_columns + 1))
    losses, n_iter, converged = np.empty(count), np.empty(count, np.int64), np.empty(count, bool)
    masks: list[tuple[Mask | None, Mask | None]] = [(None, None)] * count
    diagnosed = None
    for i, result in walk(data, shape, grid, settings):
        solution = result.solution
        w[i], losses[i], n_iter[i] = solution.w, solution.loss, solution.n_iter
        converged[i], masks[i] = solution.status == CONVERGED, (result.aliased, result.separated)
        if converged[i] and (result.aliased is not None or result.separated is not None):
            diagnosed = result
        tick()
    if diagnosed and not earlier:
        report(data, diagnosed, remedy, firth=False)
    warn_of_failures(converged, "path")
    fitted = Path(
        grid.strengths,
        grid.l1_ratio,
        data.classes,
        data.names,
        data.log_constant() - losses,
        n_iter,
        converged,
        w,
        masks,
        data.has_offset,
    )
    return earlier._followed_by(fitted) if earlier else fitted


def warn_of_failures(converged: Mask, where: str) -> None:
    if not converged.all():
        warn(
            f"{counted(int(np.count_nonzero(~converged)), 'fit')} of the {where} stopped short of "
            "the optimum: raise max_iter",
            ConvergenceWarning,
        )
