"""A first guess in one round, from the partitions' own fits. On tall data it saves several."""

from dataclasses import replace

import numpy as np

from .._base.types import Floats
from .._problem.data import Data, LocalData
from .._problem.penalty import Penalty
from .._solving.newton import CONVERGED, Settings
from .._solving.presolve import solve

LEAST_ROWS_PER_PARAMETER = 20  # in a partition whose own fit is worth starting from


def mean_of_own_fits(data: Data, penalty: Penalty, class_weights: Floats) -> Floats | None:
    """`class_weights` are those of all the data."""
    sums = data.total(_own_fit, penalty, class_weights.sum())
    if sums is None:
        return None
    weighted_sum, share, seen = sums
    w: Floats = weighted_sum / share
    # Partitions that lack a class are left out. That biases only the intercepts, as choosing rows
    # by their label does in a case-control study.
    bias = np.log(seen / class_weights) * penalty.intercept
    w[:, 0] -= bias[1] - bias[0] if len(w) == 1 else bias
    return w


def _own_fit(
    part: LocalData, penalty: Penalty, total_weight: float
) -> tuple[Floats, float, Floats] | None:
    """The fit times its share, that share, and the classes' weights; None if it has no optimum."""
    size = part.n_scores * (part.n_columns + 1)
    class_weights = part.response.class_weights
    if part.n_rows < LEAST_ROWS_PER_PARAMETER * size or not class_weights.all():
        return None
    share = float(class_weights.sum()) / total_weight
    l1 = None if penalty.l1 is None else penalty.l1 * share
    penalty = replace(penalty, l1=l1, l2=penalty.l2 * share)
    try:
        solution = solve(part, penalty, Settings(tol=1e-7, max_iter=50, persist=False))
    except ValueError:  # the whole fit will meet it too, and can say in which row
        return None
    if solution.status != CONVERGED:
        return None
    return solution.w * share, share, class_weights
