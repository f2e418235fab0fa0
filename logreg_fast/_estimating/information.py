"""The exact Fisher information at a point, and the root of its inverse.

A covariance is held as a root: a stack of directions, each shaped like `w`, whose outer products
sum to it. The root is found about the columns' centre and then moved to zero. A variance is then a
sum of squares, and keeps its digits where a quadratic form in a timestamp would cancel.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .._base.types import Floats, Mask
from .._problem.data import MANY_LEVELS, Data, LocalData
from .._problem.design import Design
from .._problem.layout import Layout
from .factor import Factor
lazy from .large_factor import large_factor_in, root_of_inverse

BLOCK = 2**23  # entries of the largest array that is formed for a block of rows or clusters


class Information(NamedTuple):
    """Over the free parameters. `gradient` is that of `loss`; it and `root` are about `centre`."""

    centre: Floats
    root: Floats  # of the inverse
    half_log_det: float
    loss: float
    gradient: Floats

    def at_zero(self, directions: Floats) -> Floats:
        return Layout.about(directions, self.centre).at_zero(directions, self.centre)


def information(data: Data, w: Floats, free: Mask, centre: Floats) -> Information:
    large = data.n_columns > MANY_LEVELS and large_factor_in(data, free)
    if large and (found := root_of_inverse(large, w, centre)):
        objective = large.data.objective_about(centre, exact=True)
        loss, gradient = objective.loss_gradient(data.layout.at_centre(w, centre))
        return Information(centre, *found, loss, gradient.reshape(w.shape))
    loss, gradient, hessian = data.total(_derivatives, data.layout.at_centre(w, centre), centre)
    factor = Factor(data, (w, centre, np.arange(data.n_columns)), hessian, free)
    if len(factor.kept) < free.sum():
        lost = free.copy()
        lost.put(np.flatnonzero(factor.used)[factor.kept], False)
        raise ValueError(
            f"The information about {data.describe(lost)} is lost in rounding error, so it has no "
            "standard error: only rows that count for next to nothing tell it from the other "
            "columns. Drop it, or mend the extreme values, weights or offsets of those rows"
        )
    root = data.layout.zeros(len(factor.kept))
    root[:, free] = factor.inverse_root()
    return Information(centre, root, np.log(factor.root.diagonal()).sum(), loss, gradient)


def covariance_of(root: Floats) -> Floats:
    """From flat directions. One along an axis, as a level's is, adds only to the diagonal."""
    alone = np.count_nonzero(root, axis=1) == 1
    if alone.sum() < MANY_LEVELS:
        return np.asarray(root.T @ root)
    covariance: Floats = root[~alone].T @ root[~alone]
    covariance[np.diag_indices(len(covariance))] += np.einsum("m,mj,mj->j", alone, root, root)
    return covariance


def changes_along(
    design: Design, directions: Floats, n_threads: int
) -> Iterator[tuple[slice, Floats]]:
    """Blocks of rows, and their linear predictors' changes, by row, direction and predictor."""
    stacked = directions.reshape(-1, directions.shape[-1])
    step = max(1, BLOCK // max(1, len(stacked)))
    for first in range(0, design.n_rows, step):
        block = design.take_rows(rows := slice(first, first + step))
        changes = block.times(stacked, None, n_threads) if len(stacked) else stacked
        yield rows, changes.reshape(block.n_rows, *directions.shape[:2])


def _derivatives(part: LocalData, w: Floats, centre: Floats) -> tuple[float, Floats, Floats]:
    objective = part.objective_about(centre, exact=True)
    loss, gradient = objective.loss_gradient(w)
    return loss, gradient.reshape(w.shape), objective.hessian()
