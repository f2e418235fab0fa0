"""The directions in which parameters can move without changing any row's probabilities.

A column x is dependent if it is a combination sum(c_j x_j) of earlier ones to within the rounding
of all the terms, ROUNDING * (|x| + sum(|c_j| |x_j|)). To form a Gram matrix loses half the digits,
so its Cholesky factor only nominates columns. Their residuals are measured from the rows, with
iterative refinement (Bjorck 1987, Stability analysis of the method of seminormal equations). A
nominee that proves independent is replaced by its residual, and the matrix is factorised again.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._base.messages import column_label
from .._base.types import Floats, Indices, Mask
from .._native import core
from .._problem.data import Data, LocalData
from .._problem.layout import Layout
from .rows import measure_along, ranges

EPS = float(np.finfo(float).eps)
ROUNDING = 16 * EPS  # covers a long sum, or values that were written out to 15 digits
UNDERFLOW = 1e-280  # a smaller sum of squares has terms that are lost, or would be in a pivot
SETTLED = 1e-4  # of a squared residual: a refinement that removes less is the last
MAX_REFINEMENTS = 6  # each gains two digits or more, since a pivot below 1e-13 is not used
MAX_FACTORISATIONS = 8  # each resolves another of a chain of near-copies, such as powers of years
N_PROBES = 8  # random vectors, which estimate a norm to within a factor of about 2


class Direction(NamedTuple):
    """Arrays are shaped like `w`, with their intercepts at `centre`."""

    w: Floats
    error: Floats  # a bound on each entry's
    centre: Floats

    def at_zero(self) -> Direction:
        """With its intercepts at zero, and any that are only rounding error dropped."""
        layout, centre = Layout.of(self.w), self.centre
        w, error = layout.at_zero(self.w, centre), layout.at_centre(self.error, np.abs(centre))
        layout.intercepts(w)[layout.intercepts(np.abs(w) <= error)] = 0
        return Direction(w, error, np.zeros(len(centre)))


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

    def removed_from(self, w: Floats) -> Floats:
        """The point that gives the same probabilities, with zeros at the dependent parameters."""
        layout = Layout.of(w)
        return w - layout.at_zero(self.through(layout.at_centre(w, self.centre)).w, self.centre)

    def products(self, rows: Floats) -> tuple[Floats, Floats]:
        """Each flat row times each parameter's basis vector, if it has one; and error bounds."""
        products = rows * self.dependent.ravel()
        errors = ROUNDING * np.abs(products)
        products[:, self.tied] += rows[:, self.kept] @ self.loadings.T
        errors[:, self.tied] += np.abs(rows[:, self.kept]) @ self.errors.T
        return products * (np.abs(products) > errors), errors


def find_null_space(data: Data, free: Mask) -> NullSpace:
    """Over the `free` parameters. Weights must be 0 or 1, and offsets 0 or rule a class out."""
    layout = Layout.of(free)
    lowest, highest = (layout.slopes(ends[0]) for ends in ranges(data, _rows_in_play))
    centre = data.objective(bool(layout.intercepts(free).any())).centre
    is_far = (centre != 0) & (lowest <= highest) & ((lowest > 0) | (highest < 0))
    centre = np.where(is_far, np.clip(centre, lowest, highest), 0)
    varies = ((lowest < centre) | (highest > centre)) & layout.slopes(free).any(axis=0)
    columns = _Columns(data, free, np.flatnonzero(varies), centre)
    tied, vectors, errors = _find_dependent(columns)
    kept = np.setdiff1d(np.arange(len(columns.places)), tied)
    dependent = free.copy()
    dependent.put(columns.places[kept], False)
    places = columns.places[tied], columns.places[kept]
    return NullSpace(centre, dependent, *places, vectors[:, kept], errors[:, kept])


class _Columns:
    """The matrix with a column for each free parameter that some row depends on."""

    def __init__(self, data: Data, free: Mask, columns: Indices, centre: Floats) -> None:
        self.data, self.columns, self.centre = data, columns, centre
        layout, gram = Layout.of(free), data.total(_gram, columns, centre)
        squares = gram.diagonal().reshape(len(free), -1)
        if not np.isfinite(squares).all():
            data.refuse_overflow()
        for j in columns[layout.slopes(squares).max(axis=0) < UNDERFLOW][:1].tolist():
            raise ValueError(
                f"X's {column_label(data.names, j)} is so small that its squares underflow "
                "float64: rescale it"
            )
        self.used = layout.narrow(free, columns) & (squares > 0)
        self.places = layout.narrow(np.arange(free.size).reshape(free.shape), columns)[self.used]
        inside = self.used.ravel()
        self.gram: Floats = gram if inside.all() else gram[np.ix_(inside, inside)]
        norms, shifts = np.sqrt(squares), layout.join(0, abs(centre[columns]))
        self.norms: Floats = (norms + np.outer(layout.intercepts(norms), shifts))[self.used]  # |x|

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
        draws = np.random.default_rng(0).normal(size=(N_PROBES, len(self.kept)))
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
        pending = pending[(halves**2).sum(axis=1) > floor + SETTLED * squares[pending]]
        if not len(pending):
            break
    return vectors, np.sqrt(squares)


def _irls_weights(part: LocalData) -> Floats:
    """Where the parameters are zero."""
    eta, offset = np.zeros((part.n_rows, part.layout.n_predictors)), part.response.offset
    probabilities = part.family.inverse_link(eta if offset is None else offset.reshape(eta.shape))
    in_doubt = (probabilities < 1) & (part.response.row_weights[:, None] > 0)
    return part.family.irls_weights(probabilities * in_doubt)


def _rows_in_play(part: LocalData) -> Mask:
    return np.asarray(_irls_weights(part).any(axis=1, keepdims=True))


def _gram(part: LocalData, columns: Indices, centre: Floats) -> Floats:
    objective = part.take_columns(columns).objective_about(centre[columns], exact=True)
    objective.loss_gradient(np.zeros(objective.size))
    return objective.hessian()


def _residuals(
    part: LocalData, columns: Indices, centre: Floats, stack: Floats, crossed: bool
) -> tuple[Floats, Floats]:
    return measure_along(part, _irls_weights(part), None, columns, centre, stack, crossed)
