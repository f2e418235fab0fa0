"""Refits of an estimate's own objective from other starts, perhaps with a parameter held.

Centring usually makes them accurate. But it moves the intercept, so cannot hold that; and it leaves
columns that nearly agree, or powers of years, nearly parallel. A column that earlier ones all but
span is then replaced by its residual on them (Gram-Schmidt), which changes only the earlier
coefficients. So the held parameter goes last. Rows on Dask, and ordinal ones, keep their columns.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple, cast

import numpy as np

from .._base.types import Floats, Indices, Mask
from .._native import core
from .._problem.data import Data, LocalData
from .._problem.penalty import ElasticNet
from .._solving.newton import LEAST_TOL, Settings, Solution, run

type Slot = tuple[int, int]  # a parameter's place in `w`

# A suboptimality e moves a profile's limit by about e / 2 standard errors.
REFIT = Settings(tol=10 * LEAST_TOL, absolute_tol=1e-9)
ROUGH = Settings(tol=10 * LEAST_TOL, max_iter=100, absolute_tol=1e-4)  # to tell modes apart
DISTINCT = 1e-6  # the least difference in loss between two modes
DISTINCT_SHARE = 10 * REFIT.tol  # of the loss, which rounding error adds to that
FAR = 100.0  # a column's length over its residual's; less costs a Hessian at most four digits
SHIFT = 1e-12  # for each parameter, a share of the diagonal that outweighs all rounding error
MAX_ORTHOGONALISATIONS = 6  # each gains eight digits or more, of the 32 that can be lost


class Point(NamedTuple):
    w: Floats
    excess: float  # of its loss over the estimate's
    converged: bool = True

    @property
    def root_deviance(self) -> float:
        return math.sqrt(2 * max(self.excess, 0))


class Likelihood:
    """The plain or Firth's, in the `free` parameters."""

    def __init__(self, data: Data, free: Mask, firth: bool) -> None:
        self.data, self.free, self.firth, self.collinear = data, free, firth, False
        self.intercept = bool(data.layout.intercepts(free).any())
        if isinstance(data, LocalData):
            centre = data.objective(self.intercept).centre
            used = data.layout.without_own(free).any(axis=0)
            gram = data.design.gram(data.response.weights, centre, data.n_threads)
            self.collinear = bool(_factorise(gram[used][:, used], data.n_threads)[1].any())


class Refits:
    """Of the free parameters but for one `held`. A point's excess is its loss less `least`.

    With a `basis`, the columns of `data` are [1, X] times it, and its intercept is unused.
    """

    def __init__(self, likelihood: Likelihood, held: Slot | None = None) -> None:
        data, free, moving = likelihood.data, likelihood.free, likelihood.free.copy()
        if held:
            moving[held] = False
        last = (free & ~moving).any(axis=0)
        centred = likelihood.intercept and not data.layout.intercepts(last)
        self.data, self.least = data, 0.0
        self.basis: Floats | None = None
        plain = isinstance(data, LocalData) and not data.layout.n_own
        if plain and (likelihood.collinear or not centred):
            earlier = free[data.family.identified].all(axis=0) & ~last
            order = np.append(np.flatnonzero(earlier), np.flatnonzero(last))
            self._orthogonalise(cast(LocalData, data), order)
        if self.basis is not None:
            free, moving = (self.data.layout.join(False, marked) for marked in (free, moving))
        self.objective = self.plain = self.data.objective(centred and self.basis is None)
        if likelihood.firth:
            self.objective = core.FirthObjective(self.plain, free[0])
        self.solver = ElasticNet(frozen=~moving).solver(self.objective)

    def loss(self, w: Floats, penalised: bool = True) -> float:
        inner = self.data.layout.at_centre(self._inward(w), self.plain.centre)
        return float((self.objective if penalised else self.plain).loss_gradient(inner)[0])

    def solve(self, start: Floats | None, settings: Settings) -> Solution:
        inner = None if start is None else self._inward(start)
        solution = run(self.solver, self.data, settings, inner)
        if self.basis is not None:
            solution.w = self.data.layout.slopes(solution.w) @ self.basis.T
        return solution

    def maximise(self, start: Floats, settings: Settings = REFIT) -> Point:
        """The local mode that `start` leads to."""
        try:
            solution = self.solve(start, settings)
        except ValueError:  # the data are sound, so Firth's determinant vanished at the start
            return Point(start, math.inf, converged=False)
        return Point(solution.w, solution.loss - self.least, solution.converged)

    def multistart(self, mode: Point, starts: Iterable[Floats]) -> tuple[Point, list[Point]]:
        """`mode` itself, unless a start leads to a more likely one; and roughly where each led."""
        found = [self.maximise(start, ROUGH) for start in starts]
        best = min(found, key=lambda point: point.excess)
        to_beat = mode.excess - DISTINCT - DISTINCT_SHARE * abs(self.least)
        if best.excess < to_beat:
            best = self.maximise(best.w)  # a rough fit's loss is only a forecast
        return best if best.excess < to_beat else mode, found

    def _inward(self, w: Floats) -> Floats:
        return w if self.basis is None else self.data.layout.join(0.0, w @ self.inverse.T)

    def _orthogonalise(self, part: LocalData, order: Indices) -> None:
        """Take [1, X] in that order, by shifted Cholesky QR (Fukaya and others, 2020)."""
        weights, inside = part.response.weights, np.ix_(order, order)
        gram = part.design.gram(weights, None, part.n_threads)
        basis, self.inverse = np.eye(len(gram)), np.eye(len(gram))
        for _ in range(MAX_ORTHOGONALISATIONS):
            upper, near = _factorise(gram[inside], part.n_threads)
            if not near.any():
                break
            residuals = np.linalg.inv(upper) * upper.diagonal()
            basis[:, order[near]] = basis[:, order] @ residuals[:, near]
            design = part.design.combine_columns(basis)
            self.inverse[inside] = np.linalg.inv(basis[inside])
            self.data, self.basis = part.with_design(design), basis
            gram = design.cross_products(part.n_threads, weights)


def _factorise(gram: Floats, n_threads: int) -> tuple[Floats, Mask]:
    """Its Cholesky factor, and the columns that earlier ones all but span."""
    upper = core.cholesky(gram + np.diag(SHIFT * len(gram) * gram.diagonal()), n_threads)
    return upper, (FAR * upper.diagonal()) ** 2 < gram.diagonal()
