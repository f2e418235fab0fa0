"""Refits of the estimate's own objective, with some parameters held.

A point's height is the square root of twice its loss above the estimate's.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

from .._base.types import Floats, Mask
from .._native import core
from .._problem.data import at_centre
from .._problem.penalty import ElasticNet
from .._solving.newton import CONVERGED, LEAST_TOL, Settings, run
from .coordinates import Coordinates
from .problem import Problem

# An excess loss e moves a limit by about e / 2 standard errors.
REFIT = Settings(tol=10 * LEAST_TOL, absolute_tol=1e-9)
SCOUT = Settings(tol=10 * LEAST_TOL, max_iter=100, absolute_tol=1e-4)  # to tell peaks apart
DISTINCT = 1e-6  # the least difference in loss between two peaks, rounding error apart


class Point(NamedTuple):
    w: Floats
    excess: float  # of its loss over the estimate's
    converged: bool = True

    @property
    def height(self) -> float:
        return math.sqrt(2 * max(self.excess, 0))


class Likelihood:
    """The objective that the estimate minimises, and its value there."""

    def __init__(self, problem: Problem, coordinates: Coordinates, free: Mask) -> None:
        self.coordinates, self.free = coordinates, free
        self.objective = coordinates.data.objective(coordinates.centred)
        if problem.firth:
            self.objective = core.FirthObjective(self.objective, coordinates.mask(free)[0])
        self.least = self.loss(problem.w)

    def loss(self, w: Floats) -> float:
        point = at_centre(w @ self.coordinates.inward, self.objective.centre)
        return float(self.objective.loss_gradient(point)[0])


class Refits:
    """They share a solver, and move only the `free` parameters."""

    def __init__(self, likelihood: Likelihood, free: Mask) -> None:
        penalty = ElasticNet(frozen=~likelihood.coordinates.mask(free))
        self.likelihood, self.solver = likelihood, penalty.solver(likelihood.objective)

    def climb(self, start: Floats, settings: Settings = REFIT) -> Point:
        """To the peak above `start`."""
        coordinates = self.likelihood.coordinates
        inner = start @ coordinates.inward
        try:
            solution = run(self.solver, coordinates.data, settings, inner)
        except ValueError:  # the data are sound, so Firth's determinant vanished at the start
            return Point(start, math.inf, converged=False)
        excess = solution.loss - self.likelihood.least
        return Point(solution.w @ coordinates.outward, excess, solution.status == CONVERGED)

    def scout(self, starts: Iterable[Floats]) -> list[Point]:
        """Roughly, the peak above each start."""
        return [self.climb(start, SCOUT) for start in starts]

    def higher(self, peak: Point, rivals: Iterable[Point]) -> Point:
        """`peak` itself, unless a rival proves to be on a higher one."""
        best = min(rivals, key=lambda point: point.excess, default=peak)
        to_beat = peak.excess - DISTINCT - 10 * REFIT.tol * abs(self.likelihood.least)
        if best.excess < to_beat:
            best = self.climb(best.w)  # a scout's loss is only a forecast
        return best if best.excess < to_beat else peak
