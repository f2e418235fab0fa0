"""The exact Fisher information at a point, and the root of its inverse.

A covariance is held as a root: a stack of directions, each shaped like `w`, whose outer products
sum to it. The root is found about the columns' centre and then moved to zero. A variance is then a
sum of squares, and keeps its digits where a quadratic form in a timestamp would cancel.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .._base.types import Floats, Mask
from .._native import core
from .._problem.data import Data, LocalData
from .._problem.design import Design
from .._problem.family import PROBABILITIES
from .._problem.layout import Layout
from .null_space import EPS
from .rows import measure_along

MAX_INFLATION = 1e9  # summed over the variances; times EPS, it is their relative error
SHIFT = 1e-12  # for each parameter, a share of the diagonal that outweighs all rounding error
MAX_WHITENINGS = 6  # each gains eight digits or more, of the 32 that can be lost

BLOCK = 2**23  # entries of the largest array that is formed for a block of rows or clusters


class Information(NamedTuple):
    """Over the free parameters. `gradient` is that of `loss`; it and `root` are about `centre`."""

    centre: Floats
    root: Floats  # of the inverse
    half_log_det: float
    loss: float
    gradient: Floats

    def at_zero(self, directions: Floats) -> Floats:
        return Layout.of(directions).at_zero(directions, self.centre)


def information(data: Data, w: Floats, free: Mask, centre: Floats) -> Information:
    """A Hessian loses twice the digits that its rows do. If those are many, it is taken again from
    the rows, along directions that whiten it (shifted Cholesky QR; Fukaya and others, 2020).
    """
    loss, gradient, hessian = data.total(_derivatives, data.layout.at_centre(w, centre), centre)
    if not free.all():
        hessian = hessian[np.ix_(free.ravel(), free.ravel())]
    squares, basis, root = hessian.diagonal(), None, data.layout.zeros(len(hessian))
    for _ in range(MAX_WHITENINGS):
        factor = _inverse_root(hessian, data.n_threads)
        sound = factor is not None and _inflations(factor, hessian.diagonal()).sum() < MAX_INFLATION
        if not sound:
            factor = _inverse_root(shifted(hessian), data.n_threads)
        if factor is None:
            break
        root[:, free] = basis = factor if basis is None else factor @ basis
        if _inflations(basis, squares).max(initial=0) > EPS**-2:
            break
        if sound:
            return Information(centre, root, -np.log(basis.diagonal()).sum(), loss, gradient)
        hessian = data.total(_hessian_along, w, centre, root)
    precisions = squares if basis is None else squares**-0.5 / basis.diagonal()
    worst = np.zeros_like(free)
    worst[free] = np.arange(len(squares)) == precisions.argmin()
    raise ValueError(
        f"The information about {data.describe(worst)} is lost in rounding error, so it has no "
        "standard error. Use less extreme weights or offsets"
    )


def shifted(gram: Floats) -> Floats:
    """Positive definite in spite of rounding error."""
    return gram + np.diag(SHIFT * len(gram) * gram.diagonal())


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


def _inverse_root(matrix: Floats, n_threads: int) -> Floats | None:
    """It is lower triangular; None if a pivot is lost."""
    from scipy.linalg.lapack import dtrtri

    upper = core.cholesky(matrix, n_threads)
    if not upper.diagonal().all():
        return None
    return np.asarray(dtrtri(upper)[0].T if len(upper) else upper, np.float64)


def _inflations(root: Floats, squares: Floats) -> Floats:
    """Each variance, over what it would be if the other parameters were known."""
    return np.asarray(np.einsum("mj,mj,j->j", root, root, squares))


def _derivatives(part: LocalData, w: Floats, centre: Floats) -> tuple[float, Floats, Floats]:
    objective = part.objective_about(centre, exact=True)
    loss, gradient = objective.loss_gradient(w)
    return loss, gradient.reshape(w.shape), objective.hessian()


def _hessian_along(part: LocalData, w: Floats, centre: Floats, stack: Floats) -> Floats:
    response, family = part.response, part.family
    probabilities = family.predict(part.design, w, response.offset, PROBABILITIES, part.n_threads)
    shares = family.irls_weights(probabilities)
    columns = np.arange(part.n_columns)
    return measure_along(part, shares, response.weights, columns, centre, stack, True)[0]
