"""A Cholesky factor of the Hessian H = M'M that is as accurate as M's own columns are.

To form H loses half the digits, so its factor only nominates columns that others may span. Their
residuals are measured from the rows, with iterative refinement (Bjorck 1987, Stability analysis of
the method of seminormal equations). A nominee x is dependent if it is a combination sum(c_j x_j)
to within the rounding of all the terms, ROUNDING * (|x| + sum(|c_j| |x_j|)). If not, it is replaced
by its residual, and the matrix is factorised again.
"""

from collections.abc import Iterator

import numpy as np
lazy from scipy.linalg import lapack, solve_triangular

from .._base.types import Floats, Indices, Mask
from .._native import core
from .._problem.data import Data, LocalData
from .._problem.design import Matrix
from .._problem.family import PROBABILITIES
from .._problem.layout import Layout

EPS = float(np.finfo(float).eps)
ROUNDING = 16 * EPS  # covers a long sum, or values that were written out to 15 digits
SAFE_PIVOT = 1e-4  # of its column's square: if all are more, their order does no harm
LEAST_PIVOT = 1e-8  # likewise: EPS over this is the accuracy of a pivoted factor
INTERCEPT_LEAD = 100  # in length, so that an intercept is a pivot before any slope that spans it
SETTLED = 1e-4  # of a squared residual: a refinement that removes less is the last
MAX_REFINEMENTS = 6  # each gains two digits or more, since a pivot below 1e-13 is not used
MAX_FACTORISATIONS = 8  # each resolves another of a chain of near-copies, such as powers of years
N_PROBES = 8  # random vectors, which estimate a norm to within a factor of about 2

BLOCK = 2**20  # entries of the largest array that is formed for a block of rows


class Factor:
    """Of a `hessian`, which it overwrites, in the `free` parameters. `at` is w, centre, columns.

    If `ordered`, a parameter depends only on earlier ones. Otherwise the largest pivot may go first
    (Higham 1990, Analysis of the Cholesky decomposition of a semi-definite matrix), which keeps the
    coefficients c small. M has a column, and a vector has an entry, for each `used` parameter.
    """

    def __init__(
        self,
        data: Data,
        at: tuple[Floats, Floats, Indices],
        hessian: Floats,
        free: Mask,
        ordered: bool = False,
    ) -> None:
        self.data, self.at, self.ordered = data, at, ordered
        _, centre, columns = at
        layout, taken = Layout.about(free, columns), np.abs(centre) + data.subtracted
        lengths = np.sqrt(hessian.diagonal()).reshape(free.shape)
        self.used = free & (lengths > 0)
        self.gram = hessian if self.used.all() else hessian[np.ix_(*[self.used.ravel()] * 2)]
        shifts = np.outer(layout.intercepts(lengths), layout.join(0, taken[columns]))
        self.norms: Floats = (lengths + shifts)[self.used]  # |x|, before it was centred
        self.leads = layout.join(INTERCEPT_LEAD, layout.slopes(np.ones(free.shape)))[self.used]
        self.kept = self.near = self.tied = self.rows = np.arange(0)  # `root`'s for the kept
        self.root, self.residuals = np.zeros((0, 0)), np.zeros((0, len(self.gram)))  # of `near`
        self.vectors = self.errors = self.residuals  # a null vector for each of `tied`, and bounds
        fresh = self.near
        for _ in range(MAX_FACTORISATIONS if len(self.gram) else 0):
            if not len(fresh := self._settle(fresh)):
                break

    def inverse_root(self) -> Floats:
        """Vectors whose outer products sum to the inverse of H, if it has full rank."""
        vectors = np.zeros((len(self.kept), len(self.gram)))
        if len(vectors):
            vectors[:, self.kept] = lapack.dtrtri(self.root)[0].T
        return self._expanded(vectors)

    def _settle(self, fresh: Indices) -> Indices:
        """Factorise, and decide the nominees. Return those that are replaced by their residuals."""
        self._factorise(fresh)
        if len(self.kept) + len(self.tied) == len(self.gram):
            return fresh[:0]
        nominees = np.setdiff1d(np.arange(len(self.gram)), np.append(self.kept, self.tied))
        found, lengths = self._regress(nominees)
        allowed = ROUNDING * (np.abs(found) @ self.norms)
        # Through a chain of near-copies, c can grow until any column would pass. Then stop.
        void = (allowed > self.norms[nominees]) & (len(self.near) > 0)
        null = (lengths <= allowed) & ~void
        new, noise = self._cleaned(found[null], allowed[null])
        # An earlier vector may lean on a column that has only now been found dependent.
        self.vectors = np.vstack([self.vectors - self.vectors[:, nominees[null]] @ new, new])
        self.errors = np.vstack([self.errors, noise])
        self.tied, stay = np.append(self.tied, nominees[null]), ~np.isin(self.near, nominees)
        self.near = np.append(self.near[stay], nominees[~null])
        self.residuals = np.vstack([self.residuals[stay], found[~null]])
        return np.compress(~null & ~void.any(), nominees)

    def _factorise(self, fresh: Indices) -> None:
        """Replace the `near` columns in `gram`, choose the `kept`, and find their `root`."""
        matrix, terms, near = self.gram, self.norms.copy(), self.near
        if len(near):
            crossed, images = self._measure(self.residuals, crossed=True)
            images[:, near], terms[near] = crossed, np.abs(self.residuals) @ self.norms
            matrix[near], matrix[:, near] = images, images.T
        # With this taken off the diagonal, a pivot is |r|^2 - ROUNDING^2 * sum(|c_j x_j|^2).
        squares = matrix.diagonal().copy()
        np.fill_diagonal(matrix, np.maximum(squares - (ROUNDING * terms) ** 2, 0))
        matrix[self.tied, self.tied] = 0
        root = core.cholesky(matrix, self.data.n_threads, self.data.n_rows)
        self.kept = kept = np.flatnonzero(pivots := root.diagonal())
        if self.ordered or (not len(near) and (pivots**2 > SAFE_PIVOT * squares)[kept].all()):
            self.root, self.rows = root, kept
            if 2 * len(kept) < len(root):  # otherwise a copy costs more than it saves in the solves
                self.root, self.rows = root[np.ix_(kept, kept)], np.arange(len(kept))
            np.fill_diagonal(root, np.where(pivots, pivots, 1))
        else:
            units = np.sqrt(squares)  # but new residuals compete by their shares of their terms
            units[fresh] = terms[fresh] * (units[fresh] / terms[fresh]).max(initial=0)
            units /= self.leads
            scaled = np.divide(matrix, units, out=root)
            scaled /= units[:, None]
            root, order, rank, _ = lapack.dpstrf(scaled.T, LEAST_PIVOT, overwrite_a=True)
            self.kept, self.rows = order[:rank].astype(np.intp) - 1, np.arange(rank)
            self.root = np.triu(root[:rank, :rank]) * units[self.kept]
        np.fill_diagonal(matrix, squares)

    def _regress(self, nominees: Indices) -> tuple[Floats, Floats]:
        """Each nominee less its regression on the kept columns, and the length of that."""
        allowed = (self.kept < nominees[:, None]) | (not self.ordered)
        vectors = self._expanded(1.0 * (nominees[:, None] == np.arange(len(self.gram))))
        products = self.gram[np.ix_(nominees, self.kept)]
        vectors -= self._backward(self._solve(products, "T") * allowed)
        squares, pending = np.zeros(len(vectors)), np.arange(len(vectors))
        for _ in range(MAX_REFINEMENTS):
            squares[pending], images = self._measure(vectors[pending])
            images[:, self.near] = images @ self.residuals.T
            halves = self._solve(images[:, self.kept], "T") * allowed[pending]
            vectors[pending] -= self._backward(halves)
            floor = (EPS * np.abs(vectors[pending]) @ self.norms) ** 2
            pending = pending[(halves**2).sum(axis=1) > floor + SETTLED * squares[pending]]
            if not len(pending):
                break
        return vectors, np.sqrt(squares)

    def _cleaned(self, vectors: Floats, allowed: Floats) -> tuple[Floats, Floats]:
        """Null vectors less the entries that are only rounding error; and bounds on the errors."""
        # Roughly, how far a unit of error in a column moves each coefficient of its regression.
        probes = self._backward(np.random.default_rng(0).normal(size=(N_PROBES, len(self.kept))))
        errors = np.outer(allowed, np.sqrt(np.mean(probes**2, axis=0)))
        sizes = np.abs(vectors)
        dropped, matter = sizes <= errors, sizes * self.norms > allowed[:, None]
        if len(risky := np.flatnonzero((dropped & matter).any(axis=1))):  # errors may cancel
            spoilt = risky[self._measure((vectors * ~dropped)[risky])[0] > allowed[risky] ** 2]
            if len(spoilt):
                mended = (
                    self._mended(vectors[spoilt], (dropped & matter)[spoilt]) * ~dropped[spoilt]
                )
                sound = self._measure(mended)[0] <= allowed[spoilt] ** 2
                vectors[spoilt[sound]], spoilt = mended[sound], spoilt[~sound]
            dropped[spoilt] &= ~matter[spoilt]
        return vectors * ~dropped, errors * ~dropped

    def _mended(self, vectors: Floats, marked: Mask) -> Floats:
        """With zeros at the marked entries, and the others moved to make up for them."""
        root = self._backward(np.eye(len(self.kept)))
        moves = [
            np.linalg.lstsq(root[:, own].T, v[own])[0]
            for v, own in zip(vectors, marked, strict=True)
        ]
        return np.asarray(vectors - moves @ root)

    def _backward(self, halves: Floats) -> Floats:
        vectors = np.zeros((len(halves), len(self.gram)))
        vectors[:, self.kept] = self._solve(halves, "N")
        return self._expanded(vectors)

    def _expanded(self, vectors: Floats) -> Floats:
        """In place, from coefficients of the residuals to those of the original columns."""
        if len(self.near):
            shares, vectors[:, self.near] = vectors[:, self.near], 0
            vectors += shares @ self.residuals
        return vectors

    def _solve(self, sides: Floats, trans: str) -> Floats:
        padded = np.zeros((len(sides), len(self.root)))
        padded[:, self.rows] = sides
        solved = solve_triangular(self.root, padded.T, trans, overwrite_b=True, check_finite=False)
        return np.asarray(solved.T[:, self.rows])

    def _measure(self, vectors: Floats, crossed: bool = False) -> tuple[Floats, Floats]:
        """With R the matrix M times each vector: R'R or just its diagonal, and R'M."""
        stack = np.zeros((len(vectors), *self.used.shape))
        stack[:, self.used] = vectors
        squares, images = self.data.total(_measure, *self.at, stack, crossed)
        return squares, images[:, self.used]


def irls_weights(part: LocalData, w: Floats) -> Floats:
    """The family's, but zero in a row that has no weight, or whose class is certain."""
    response, family = part.response, part.family
    probabilities = family.predict(part.design, w, response.offset, PROBABILITIES, part.n_threads)
    in_doubt = (np.count_nonzero(probabilities, axis=1) > 1) & (response.row_weights > 0)
    return family.irls_weights(probabilities * in_doubt[:, None])


def centred_blocks(
    part: LocalData, rows: Indices, columns: Indices, centre: Floats, width: int = 1
) -> Iterator[tuple[Indices, Matrix]]:
    """Some of `rows` at a time, with [1, X - centre] on `columns`, to be multiplied to `width`."""
    stored = part.design.n_entries // part.n_rows + int(np.count_nonzero(centre))
    step = max(1, BLOCK // max(width, stored))
    for first in range(0, len(rows), step):
        block = part.take_rows(rows[first : first + step]).take_columns(columns)
        yield rows[first : first + step], block.design.with_ones(centre[columns])


def evaluated(part: LocalData, w: Floats, centre: Floats, columns: Indices) -> core.Objective:
    """The exact loss in those columns, about `centre`, with its curvature taken at `w`."""
    objective = part.take_columns(columns).objective_about(centre[columns], exact=True)
    objective.loss_gradient(part.layout.narrow(part.layout.at_centre(w, centre), columns))
    return objective


def _measure(
    part: LocalData, w: Floats, centre: Floats, columns: Indices, stack: Floats, crossed: bool
) -> tuple[Floats, Floats]:
    """For a `stack` of directions D: DHD', or just its diagonal, and DH, without forming H."""
    count, n_predictors, width = stack.shape
    if not part.family.is_softmax:
        objective = evaluated(part, w, centre, columns)
        images = np.array([objective.hessian_product(direction) for direction in stack])
        squares = stack.reshape(images.shape) @ images.T
        return squares if crossed else np.abs(squares.diagonal()), images.reshape(stack.shape)
    flat, shares = np.ascontiguousarray(stack.T).reshape(width, -1), irls_weights(part, w)
    squares, images = np.zeros((count, count) if crossed else count), np.zeros(flat.shape)
    curvatures, rows = shares * part.response.row_weights[:, None], np.flatnonzero(shares.any(1))
    for block, values in centred_blocks(part, rows, columns, centre, flat.shape[1]):
        moves = (values @ flat).reshape(len(block), n_predictors, count)
        if part.family.is_shift_invariant:
            moves -= shares[block, None] @ moves
            moves -= shares[block, None] @ moves  # what rounding left is in no column's span
        weighted = moves * curvatures[block, :, None]
        squares += np.einsum(
            "ika,ikb->ab" if crossed else "ika,ika->a", weighted, moves, optimize=crossed
        )
        images += values.T @ weighted.reshape(len(block), flat.shape[1])
    return squares, images.reshape(width, n_predictors, count).T
