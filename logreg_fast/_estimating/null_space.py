"""The directions in which parameters can move without changing any row's probabilities.

A column x is dependent if it is a combination sum(c_j x_j) of earlier ones to within the rounding
of all the terms, ROUNDING * (|x| + sum(|c_j| |x_j|)). To form a Gram matrix loses half the digits,
so its Cholesky factor only nominates columns. Their residuals are measured from the rows, with
iterative refinement (Bjorck's corrected seminormal equations). A nominee that proves independent
is replaced by its residual, and the matrix is factorised again.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .._base.messages import column_label
from .._base.types import Floats, Indices, Mask
from .._native import core
from .._problem.data import Data, LocalData
from .._problem.design import design_of
from .._problem.penalty import slots_of

EPS = float(np.finfo(float).eps)
ROUNDING = 16 * EPS  # covers a long sum, or values that were written out to 15 digits
RULED_OUT = 1e100  # an offset of this size gives a probability of exactly 0
MAX_REFINEMENTS = 6  # each gains two digits or more, since a pivot below 1e-13 is not used
MAX_FACTORISATIONS = 8  # each resolves another of a chain of near-copies, such as powers of years
BLOCK = 2**20  # entries of the largest array that is formed for a block of rows


class Direction(NamedTuple):
    """Arrays are shaped like `w`, with their intercepts at `centre`."""

    w: Floats
    error: Floats  # a bound on each entry's
    centre: Floats


@dataclass
class NullSpace:
    """It has a basis vector for each dependent parameter: 1 there, and 0 at the other such."""

    centre: Floats
    dependent: Mask
    tied: Indices  # flat places of the dependent parameters whose vectors have other entries
    kept: Indices  # and of those entries
    loadings: Floats  # tied by kept
    errors: Floats  # of the loadings

    def through(self, values: Floats) -> Direction:
        """The direction that agrees with `values` at the dependent parameters."""
        w, mixture = np.where(self.dependent, values, 0), values.take(self.tied)
        error = ROUNDING * np.abs(w)
        w.put(self.kept, mixture @ self.loadings)
        error.put(self.kept, np.abs(mixture) @ self.errors)
        return Direction(w, error, self.centre)

    def products(self, rows: Floats) -> tuple[Floats, Floats]:
        """Each flat row times each parameter's basis vector, if it has one; and error bounds."""
        products = rows * self.dependent.ravel()
        errors = ROUNDING * np.abs(products)
        products[:, self.tied] += rows[:, self.kept] @ self.loadings.T
        errors[:, self.tied] += np.abs(rows[:, self.kept]) @ self.errors.T
        return products * (np.abs(products) > errors), errors


def find_null_space(data: Data, free: Mask) -> NullSpace:
    """Over the `free` parameters. Weights must be 0 or 1, and offsets 0 or RULED_OUT in size."""
    lowest, highest = ranges(data.total(_extremes, combine=np.maximum))[:, 0]
    centre = data.objective(bool(free[:, 0].any())).centre
    is_far = (centre != 0) & (lowest <= highest) & ((lowest > 0) | (highest < 0))
    centre = np.where(is_far, np.clip(centre, lowest, highest), 0)
    varies = (lowest < centre) | (highest > centre)
    columns = _Columns(data, free, np.flatnonzero(varies & free[:, 1:].any(axis=0)), centre)
    tied, vectors, errors = _find_dependent(columns)
    kept = np.setdiff1d(np.arange(len(columns.places)), tied)
    dependent = free.copy()
    dependent.put(columns.places[kept], False)
    places = columns.places[tied], columns.places[kept]
    return NullSpace(centre, dependent, *places, vectors[:, kept], errors[:, kept])


def extremes(part: LocalData, members: Mask) -> Floats:
    """Each column's range in each group of rows, in a form that parts combine by `np.maximum`."""
    found = core.extremes_by_group(design_of(part.X), np.ascontiguousarray(members, np.uint8))
    return ranges(found)


def ranges(found: Floats) -> Floats:
    """The least values and the greatest, from `extremes`."""
    return np.stack([-found[0], found[1]])


def centred_blocks(
    part: LocalData, rows: Indices, columns: Indices, centre: Floats, width: int = 1
) -> Iterator[tuple[Indices, Any]]:
    """Some of `rows` at a time, with their values: a one, then `columns` less their centres."""
    from scipy import sparse

    X, centre = part.take_columns(columns).X, np.append(-1.0, centre[columns])
    stored = len(centre) if part.is_dense else np.count_nonzero(centre)
    step = max(1, BLOCK // max(width, stored))
    for block in np.split(rows, range(step, len(rows), step)):
        if part.is_dense:
            values = np.zeros((len(block), len(centre)))
            values[:, 1:] = X[block]
            yield block, np.subtract(values, centre, out=values)
        else:
            some = X[block]
            arrays = some.data, some.indices + 1, some.indptr
            shifts = sparse.csr_array(np.ones((len(block), 1))) @ sparse.csr_array(centre[None])
            yield block, sparse.csr_array(arrays, shape=shifts.shape) - shifts


def measure_along(
    part: LocalData,
    shares: Floats,
    weights: Floats | None,
    columns: Indices,
    centre: Floats,
    stack: Floats,
    crossed: bool,
) -> tuple[Floats, Floats]:
    """For a `stack` of directions D: DHD', or just its diagonal, and DH, without forming H.

    `shares` are each row's probabilities, or for two classes their product.
    """
    count, n_scores, width = stack.shape
    flat = np.ascontiguousarray(stack.T).reshape(width, -1)
    squares, images = np.zeros((count, count) if crossed else count), np.zeros(flat.shape)
    curvatures = shares if weights is None else shares * weights[:, None]
    rows = np.flatnonzero(curvatures.any(axis=1))
    for block, values in centred_blocks(part, rows, columns, centre, flat.shape[1]):
        moves = (values @ flat).reshape(len(block), n_scores, count)
        if n_scores > 1:
            moves -= shares[block, None] @ moves
        weighted = moves * curvatures[block, :, None]
        if crossed:
            squares += np.tensordot(weighted, moves, ((0, 1), (0, 1)))
        else:
            squares += np.einsum("ika,ika->a", weighted, moves)
        images += values.T @ weighted.reshape(len(block), flat.shape[1])
    return squares, images.reshape(width, n_scores, count).T


class _Columns:
    """The matrix with a column for each free parameter that some row depends on."""

    def __init__(self, data: Data, free: Mask, columns: Indices, centre: Floats) -> None:
        self.data, self.columns, self.centre = data, columns, centre
        gram = data.total(_gram, columns, centre)
        squares = gram.diagonal().reshape(len(free), -1)
        if not np.isfinite(squares).all():
            data.refuse_overflow()
        for j in columns[squares[:, 1:].max(axis=0) < 1e-280][:1].tolist():
            raise ValueError(
                f"X's {column_label(data.names, j)} is so small that its squares underflow "
                "float64: rescale it"
            )
        self.used = free[:, slots_of(columns)] & (squares > 0)
        self.places = np.arange(free.size).reshape(free.shape)[:, slots_of(columns)][self.used]
        inside = self.used.ravel()
        self.gram: Floats = gram if inside.all() else gram[np.ix_(inside, inside)]
        uncentred = np.sqrt(squares) + np.sqrt(squares[:, :1]) * np.append(0, abs(centre[columns]))
        self.norms: Floats = uncentred[self.used]

    def measure(self, vectors: Floats, crossed: bool = False) -> tuple[Floats, Floats]:
        """With R the matrix M times each vector: R'R or just its diagonal, and R'M."""
        stack = np.zeros((len(vectors), *self.used.shape))
        stack[:, self.used] = vectors
        squares, images = self.data.total(_residuals, self.columns, self.centre, stack, crossed)
        return squares, images[:, self.used]


class _Factor:
    """Of the Gram matrix, once the `near` columns are replaced by the combinations `residuals`."""

    def __init__(self, columns: _Columns, near: Indices, residuals: Floats, gone: Indices) -> None:
        self.near, self.residuals = near, residuals
        matrix, terms = columns.gram, columns.norms.copy()
        if len(near):
            crossed, images = columns.measure(residuals, crossed=True)
            images[:, near], matrix = crossed, matrix.copy()
            matrix[near], matrix[:, near] = images, images.T
            matrix[gone] = matrix[:, gone] = 0
            terms[near] = np.abs(residuals) @ columns.norms
        # With this taken off the diagonal, a pivot is |r|^2 - ROUNDING^2 * sum(|c_j x_j|^2).
        diagonal = matrix.diagonal().copy()
        np.fill_diagonal(matrix, np.maximum(diagonal - (ROUNDING * terms) ** 2, 0))
        root = core.cholesky(matrix, columns.data.n_threads)
        np.fill_diagonal(matrix, diagonal)
        self.kept, self.size = np.flatnonzero(root.diagonal()), len(root)
        self.nominees = np.setdiff1d(np.flatnonzero(root.diagonal() == 0), gone)
        if len(self.nominees):
            root = root[self.kept]
            self.root, self.regressions = root.take(self.kept, 1), root[:, self.nominees].T

    def forward(self, images: Floats) -> Floats:
        images[:, self.near] = images @ self.residuals.T
        return self._solve(images[:, self.kept], "T")

    def backward(self, halves: Floats, nominees: Indices | None = None) -> Floats:
        """Minus the solutions, plus the `nominees` themselves, in terms of the original columns."""
        vectors = np.zeros((len(halves), self.size))
        vectors[:, self.kept] = -self._solve(halves, "N")
        if nominees is not None:
            vectors[np.arange(len(halves)), nominees] = 1
        if len(self.near):
            shares, vectors[:, self.near] = vectors[:, self.near], 0
            vectors += shares @ self.residuals
        return vectors

    def sensitivities(self) -> Floats:
        """Roughly, how far a unit of error in a column moves each coefficient of its regression."""
        draws = np.random.default_rng(0).normal(size=(8, len(self.kept)))
        return np.asarray(np.sqrt(np.mean(self.backward(draws) ** 2, axis=0)))

    def _solve(self, sides: Floats, trans: str) -> Floats:
        from scipy.linalg import solve_triangular

        if not sides.size:
            return sides
        return np.asarray(solve_triangular(self.root, sides.T, trans, check_finite=False).T)


def _find_dependent(columns: _Columns) -> tuple[Indices, Floats, Floats]:
    """Their places, a null vector for each, and bounds on the errors in those."""
    tied = near = np.arange(0)
    vectors = errors = residuals = np.zeros((0, len(columns.places)))
    for _ in range(MAX_FACTORISATIONS if len(columns.places) else 0):
        factor = _Factor(columns, near, residuals, tied)
        if not len(factor.nominees):
            break
        found, lengths = _regress(columns, factor)
        allowed = ROUNDING * (np.abs(found) @ columns.norms)
        null = lengths <= allowed
        noise = np.outer(allowed[null], factor.sensitivities())
        new, places = found[null], factor.nominees[null]
        new[np.abs(new) <= noise] = 0
        # An earlier vector may lean on a column that has only now been found dependent.
        vectors = np.vstack([vectors - vectors[:, places] @ new, new])
        errors = np.vstack([errors, noise * (new != 0)])
        tied = np.append(tied, places)
        if null.all():
            break
        stay = ~np.isin(near, factor.nominees)
        near = np.append(near[stay], factor.nominees[~null])
        residuals = np.vstack([residuals[stay], found[~null]])
    return tied, vectors, errors


def _regress(columns: _Columns, factor: _Factor) -> tuple[Floats, Floats]:
    """Each nominee less its regression on the kept columns before it, and the length of that."""
    vectors = factor.backward(factor.regressions, factor.nominees)
    squares, pending = np.zeros(len(vectors)), np.arange(len(vectors))
    for _ in range(MAX_REFINEMENTS):
        squares[pending], images = columns.measure(vectors[pending])
        halves = factor.forward(images) * (factor.kept < factor.nominees[pending, None])
        vectors[pending] += factor.backward(halves)
        floor = (EPS * np.abs(vectors[pending]) @ columns.norms) ** 2
        pending = pending[(halves**2).sum(axis=1) > floor + 1e-4 * squares[pending]]
        if not len(pending):
            break
    return vectors, np.sqrt(squares)


def _in_play(part: LocalData) -> Mask:
    """The scores that matter, a column for each."""
    weights, offset = part.response.weights, part.response.offset
    counted = np.ones((part.n_rows, part.n_scores), bool)
    if offset is not None:
        counted &= offset.reshape(counted.shape) == 0
    if part.n_scores > 1:
        counted &= counted.sum(axis=1, keepdims=True) > 1
    return counted if weights is None else counted & (weights[:, None] > 0)


def _extremes(part: LocalData) -> Floats:
    return extremes(part, np.asarray(_in_play(part).any(axis=1, keepdims=True)))


def _gram(part: LocalData, columns: Indices, centre: Floats) -> Floats:
    objective = part.take_columns(columns).objective_about(centre[columns], exact=True)
    objective.loss_gradient(np.zeros(objective.size))
    return objective.hessian()


def _residuals(
    part: LocalData, columns: Indices, centre: Floats, stack: Floats, crossed: bool
) -> tuple[Floats, Floats]:
    """As `_gram` weighs them: at zero a row's Hessian is 1/4, or (I - 11'/a)/a over a classes."""
    in_play = _in_play(part)
    shares = in_play / (in_play.sum(axis=1, keepdims=True).clip(1) if part.n_scores > 1 else 4)
    return measure_along(part, shares, None, columns, centre, stack, crossed)
