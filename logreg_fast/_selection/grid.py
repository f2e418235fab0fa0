"""The default strengths of a path, as glmnet's (Friedman, Hastie and Tibshirani, 2010)."""

import numpy as np

from .._estimating.pipeline import fit_data
from .._problem.data import Data
from .._problem.penalty import Penalty
from .._solving.continuation import Grid
from .._solving.newton import Settings

MAX_ENTRIES = 2**31  # strengths times parameters: 16 GB
MIN_RATIO, WIDE_MIN_RATIO = 1e-4, 1e-2  # the second with fewer rows than columns
LEAST_L1_RATIO = 1e-3  # no ridge zeroes a coefficient, so its grid starts where this ratio's would
HOLDING_L1 = 1e200  # holds every penalised coefficient, and leaves sums finite
NULL_TOL = 1e-14  # of the fit that it holds; the gradient there is right to the root of this
ROUNDING, FITTED_ROUNDING = 1e-9, 1e-7  # margins, so that the gradient's error lets no column in


def default_grid(
    data: Data, unit: Penalty, l1_ratio: float, count: int, min_ratio: float | None
) -> Grid:
    if min_ratio is None:
        min_ratio = WIDE_MIN_RATIO if data.n_rows < data.n_columns else MIN_RATIO
        min_ratio *= LEAST_L1_RATIO if l1_ratio == 0 else 1
    largest = _largest_l1(data, unit) / (l1_ratio or LEAST_L1_RATIO)
    return Grid(largest * np.geomspace(1, min_ratio, count), l1_ratio)


def _largest_l1(data: Data, unit: Penalty) -> float:
    """The least `l1` that holds every penalised coefficient at zero, or its nearest bound."""
    layout, objective = data.layout, data.objective(unit.intercept)
    w, margin = objective.null_model() * unit.intercept, ROUNDING
    if not unit.covers_every_column() or unit.lower is not None or data.has_offset:
        held = fit_data(data, unit.scaled(HOLDING_L1, 0), Settings(NULL_TOL))
        w, margin = layout.at_centre(held.solution.w, objective.centre), FITTED_ROUNDING
    gradient = objective.loss_gradient(w)[1].reshape(layout.shape)
    if not np.isfinite(gradient).all():
        data.refuse_overflow()
    ratios = unit.kkt_ratios(unit.dual_norms(layout.slopes(gradient)))
    return float(ratios[np.isfinite(ratios)].max(initial=0)) * (1 + margin) or 1.0
