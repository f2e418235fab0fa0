"""Coordinates in which a model can be fitted accurately, even with one parameter held.

Centring usually does. But it moves the intercept, so cannot hold that; and it leaves columns that
nearly agree, or powers of years, nearly parallel. A column that earlier ones all but span is then
replaced by its residual on them (Gram-Schmidt), which changes only the earlier coefficients. So
the held parameter goes last.
"""

from typing import NamedTuple

import numpy as np

from .._base.types import Floats, Indices, Mask
from .._native import core
from .._problem.data import Data, LocalData
from .information import MAX_WHITENINGS, shifted

Slot = tuple[int, int]  # a parameter's place in `w`

FAR = 100.0  # a column's length over its residual's; less costs a Hessian at most four digits


class Coordinates(NamedTuple):
    """With a `basis`, the columns of `data` are [1, X] times it, and its intercept is unused."""

    data: Data
    centred: bool
    basis: Floats | None = None
    inverse: Floats | None = None

    def inward(self, w: Floats) -> Floats:
        return w if self.inverse is None else self.data.layout.join(0.0, w @ self.inverse.T)

    def outward(self, w: Floats) -> Floats:
        return w if self.basis is None else self.data.layout.slopes(w) @ self.basis.T

    def mask(self, marked: Mask) -> Mask:
        return marked if self.basis is None else self.data.layout.join(False, marked)


class Conditioning:
    """Finds coordinates for the `free` parameters. Rows on Dask keep their own."""

    def __init__(self, data: Data, free: Mask) -> None:
        self.data, self.free, self.collinear = data, free, False
        self.intercept = bool(data.layout.intercepts(free).any())
        if isinstance(data, LocalData):
            centre = data.objective(self.intercept).centre
            gram = data.design.gram(data.response.weights, centre, data.n_threads)
            used = free.any(axis=0)
            self.collinear = bool(_factorise(gram[used][:, used], data.n_threads)[1].any())

    def coordinates(self, held: Slot | None = None) -> Coordinates:
        data, last = self.data, np.zeros_like(self.free)
        if held:
            last[held] = True
        plain = Coordinates(data, self.intercept and not data.layout.intercepts(last).any())
        if not isinstance(data, LocalData) or (plain.centred and not self.collinear):
            return plain
        earlier = self.free[data.family.identified].all(axis=0) & ~last.any(axis=0)
        order = np.append(np.flatnonzero(earlier), np.nonzero(last)[1])
        return _orthogonalised(data, order) or plain


def _orthogonalised(part: LocalData, order: Indices) -> Coordinates | None:
    """None if no column of [1, X], taken in that order, needs it."""
    weights, inside = part.response.weights, np.ix_(order, order)
    gram = part.design.gram(weights, None, part.n_threads)
    basis, inverse, design = np.eye(len(gram)), np.eye(len(gram)), None
    for _ in range(MAX_WHITENINGS):
        upper, near = _factorise(gram[inside], part.n_threads)
        if not near.any():
            break
        residuals = np.linalg.inv(upper) * upper.diagonal()
        basis[:, order[near]] = basis[:, order] @ residuals[:, near]
        design = part.design.combine_columns(basis)
        gram = design.cross_products(part.n_threads, weights)
    if design is None:
        return None
    inverse[inside] = np.linalg.inv(basis[inside])
    return Coordinates(part.with_design(design), False, basis, inverse)


def _factorise(gram: Floats, n_threads: int) -> tuple[Floats, Mask]:
    """Its Cholesky factor, and the columns that earlier ones all but span."""
    upper = core.cholesky(shifted(gram), n_threads)
    return upper, (FAR * upper.diagonal()) ** 2 < gram.diagonal()
