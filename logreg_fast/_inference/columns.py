"""What an `Inference` must remember of X's columns, since it keeps no rows."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_solve

from .._base.types import Floats, Mask
from .._estimating.aliasing import find_aliased
from .._native import core
from .._problem.data import LocalData, at_centre, gram, presence
from .._problem.design import Matrix
from .problem import Problem

CACHED = 2**17  # entries in a block of rows that is read several times
SLACK = 1e-6  # of an aliased column's spread: enough for new rows that were stored as float32
ROUNDING = 1e-14  # relative to the terms of a sum


class Relations(NamedTuple):
    """Each aliased column less the combination of the others that it equalled."""

    vectors: Floats  # intercept first
    slack: Floats  # how far from zero each may be in a row that keeps to it

    def broken_by(self, X: Matrix) -> Mask:
        misfits = (_misfits(X[rows], self.vectors) for rows in _blocks(X))
        return np.concatenate([(block > self.slack).any(axis=1) for block in misfits])


def relations_of(problem: Problem) -> Relations | None:
    """By least squares, or None if no column is aliased."""
    kept = problem.modelled[-1].copy()
    aliased = np.flatnonzero(~kept[1:]) + 1
    if not len(aliased):
        return None
    data, centre = problem.data, problem.centre
    products = data.total(_products, centre)
    upper = core.cholesky(products[np.ix_(kept, kept)], data.n_threads)
    kept[kept] = resolved = upper.diagonal() > 0
    vectors = np.eye(len(kept))[aliased]
    if kept.any():
        factor = upper[np.ix_(resolved, resolved)], False
        vectors[:, kept] = -cho_solve(factor, products[np.ix_(kept, aliased)]).T
    vectors = at_centre(vectors, -centre)
    spreads = np.sqrt(products.diagonal()[aliased] / products[0, 0])
    rounding = ROUNDING * np.abs(vectors) @ np.abs(np.append(1, centre))
    seen = data.total(_largest_misfits, vectors, combine=np.maximum)
    return Relations(vectors, SLACK * spreads + rounding + 10 * seen)


def spans_constant(problem: Problem) -> bool:
    """Whether there is an intercept, or columns that stand in for one."""
    columns = problem.modelled[-1, 1:]
    return problem.intercept or bool(find_aliased(problem.data, columns, True).any())


def indicators_of(problem: Problem) -> Mask:
    """The columns that hold only zeros and ones."""
    return problem.data.total(_indicators, combine=np.logical_and)


def _products(part: LocalData, centre: Floats) -> Floats:
    return gram(part.X, presence(part), centre, part.n_threads)


def _misfits(X: Matrix, vectors: Floats) -> Floats:
    return np.asarray(np.abs(X @ vectors[:, 1:].T + vectors[:, 0]))


def _largest_misfits(part: LocalData, vectors: Floats) -> Floats:
    blocks = (_misfits(X, vectors).max(axis=0, initial=0) for X in _counted_rows(part))
    return np.asarray(np.max(list(blocks), axis=0))


def _indicators(part: LocalData) -> Mask:
    found = np.ones(part.n_columns, bool)
    for X in _counted_rows(part):
        if part.is_dense:
            found &= ((X == 0) | (X == 1)).all(axis=0)
        else:
            found[X.indices[(X.data != 0) & (X.data != 1)]] = False
        if not found.any():
            break
    return found


def _counted_rows(part: LocalData) -> Iterator[Matrix]:
    """Those with any weight, in blocks."""
    weights = part.response.weights
    for rows in _blocks(part.X):
        yield part.X[rows] if weights is None else part.X[rows][weights[rows] > 0]


def _blocks(X: Matrix) -> Iterator[slice]:
    step = 1 + CACHED // (1 + X.size // (1 + X.shape[0]))  # a sparse size counts only the entries
    return (slice(first, first + step) for first in range(0, X.shape[0] or 1, step))
