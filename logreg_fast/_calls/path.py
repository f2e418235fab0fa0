"""Fits along a falling sequence of penalty strengths."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._base.messages import counted
from .._base.progress import progress_bar
from .._base.public import public
from .._base.types import Mask
from .._base.warnings import ConvergenceWarning, warn
from .._estimating.pipeline import Remedies, fit_grid
from .._inputs.call import read_call
from .._inputs.options import read_settings
from .._inputs.penalty import read_grid, read_penalty
from .._problem.data import Data
from .._problem.penalty import Penalty
from .._results.stacks import Fits, Path
from .._solving.continuation import Grid
from .._solving.newton import DEFAULT_MAX_ITER, DEFAULT_TOL, Settings
lazy from .._results.absorbed import kept_of

type Tick = Callable[[], object]
REMEDIES = Remedies("strengths above 0")


@public
def path(
    X: Any,
    y: Any,
    *,
    l1_ratio: float = 1.0,
    strengths: ArrayLike | None = None,
    n_strengths: int = 100,
    min_ratio: float | None = None,
    penalty_factor: ArrayLike | None = None,
    l1_groups: ArrayLike | str | None = None,
    standardize: bool = False,
    bounds: tuple[ArrayLike | None, ArrayLike | None] | None = None,
    weights: Any = None,
    trials: Any = None,
    offset: Any = None,
    ordinal: bool = False,
    matched: Any = None,
    absorb: Any = None,
    classes: Any = None,
    intercept: bool = True,
    missing: str = "raise",
    tol: float = DEFAULT_TOL,
    max_iter: int = DEFAULT_MAX_ITER,
    n_threads: int | None = None,
    progress: bool = False,
) -> Path:
    """Fit with ``l1 = strength * l1_ratio`` and ``l2 = strength * (1 - l1_ratio)``, for many.

    Each point is the optimum that `fit` would give. Other arguments are as for `fit`.

    Args:
        l1_ratio: From 0, ridge, to 1, the lasso.
        strengths: In any order, which the result keeps: glmnet's lambda times the total weight.
        n_strengths, min_ratio: Without `strengths`, there are `n_strengths`, evenly spaced in the
            logarithm, from the least that zeroes every penalised coefficient down to `min_ratio`
            times that. The default is 1e-4, or 1e-2 if there are fewer rows than columns.
    """
    settings = read_settings(tol, max_iter)
    rows = {"weights": weights, "trials": trials, "offset": offset}
    data, intercept, _, _ = read_call(
        X, y, rows, ordinal, matched, absorb, classes, intercept, missing, n_threads, penalty_factor
    )
    unit = read_penalty(data, intercept, penalty_factor, standardize, bounds, l1_groups=l1_groups)
    grid = read_grid(data, unit, l1_ratio, strengths, n_strengths, min_ratio)
    with progress_bar(len(grid.strengths), "path", progress) as tick:
        return fit_path(data, unit, grid, settings, tick)


def fit_path(
    data: Data,
    unit: Penalty,
    grid: Grid,
    settings: Settings,
    tick: Tick = lambda: None,
    remedies: Remedies | None = REMEDIES,
) -> Path:
    """Fit every strength, and call `tick` after each."""
    count, log_constant = len(grid.strengths), data.log_constant()
    fits = Fits.empty(count, data.layout)
    masks: list[Any] = [None] * count
    for i, result in fit_grid(data, unit, grid, settings, remedies):
        solution, masks[i] = result.solution, (result.aliased, result.separated)
        masks[i] += (kept_of(result.effects),) if result.effects else ()
        fits.put(i, solution.w, log_constant - solution.loss, solution.n_iter, solution.converged)
        tick()
    warn_of_failures(fits.converged, "path")
    return Path(
        data.family, data.names, data.has_offset, *fits, *grid, masks, _encoding=data.encoding
    )


def warn_of_failures(converged: Mask, where: str) -> None:
    if count := int(np.count_nonzero(~converged)):
        message = f"{counted(count, 'fit')} of the {where} stopped short of the optimum"
        warn(f"{message}: raise max_iter", ConvergenceWarning)
