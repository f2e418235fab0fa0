"""Refits of an estimate's own objective from other starts, perhaps with a parameter held."""

import math
from collections.abc import Iterable
from typing import NamedTuple

from .._base.types import Floats
from .._native import core
from .._problem.penalty import ElasticNet
from .._solving.newton import LEAST_TOL, Settings, Solution, run
from .coordinates import Conditioning, Slot

# A suboptimality e moves a profile's limit by about e / 2 standard errors.
REFIT = Settings(tol=10 * LEAST_TOL, absolute_tol=1e-9)
ROUGH = Settings(tol=10 * LEAST_TOL, max_iter=100, absolute_tol=1e-4)  # to tell modes apart
DISTINCT = 1e-6  # the least difference in loss between two modes
DISTINCT_SHARE = 10 * REFIT.tol  # of the loss, which rounding error adds to that


class Point(NamedTuple):
    w: Floats
    excess: float  # of its loss over the estimate's
    converged: bool = True

    @property
    def root_deviance(self) -> float:
        return math.sqrt(2 * max(self.excess, 0))


class Likelihood:
    """The plain or Firth's, with a solver that moves the free parameters but for one `held`."""

    def __init__(self, conditioning: Conditioning, firth: bool, held: Slot | None = None) -> None:
        self.coordinates = coordinates = conditioning.coordinates(held)
        self.objective = self.plain = coordinates.data.objective(coordinates.centred)
        if firth:
            self.objective = core.FirthObjective(self.plain, coordinates.mask(conditioning.free)[0])
        moving = conditioning.free.copy()
        if held:
            moving[held] = False
        self.solver = ElasticNet(frozen=~coordinates.mask(moving)).solver(self.objective)

    def loss(self, w: Floats, penalised: bool = True) -> float:
        objective = self.objective if penalised else self.plain
        inner = self.coordinates.data.layout.at_centre(self.coordinates.inward(w), objective.centre)
        return float(objective.loss_gradient(inner)[0])

    def maximise(self, start: Floats | None, settings: Settings) -> Solution:
        inner = None if start is None else self.coordinates.inward(start)
        solution = run(self.solver, self.coordinates.data, settings, inner)
        solution.w = self.coordinates.outward(solution.w)
        return solution


class Refits:
    """Their losses are measured from that of the estimate `w`."""

    def __init__(self, likelihood: Likelihood, w: Floats) -> None:
        self.likelihood, self.least = likelihood, likelihood.loss(w)

    def maximise(self, start: Floats, settings: Settings = REFIT) -> Point:
        """The local mode that `start` leads to."""
        try:
            solution = self.likelihood.maximise(start, settings)
        except ValueError:  # the data are sound, so Firth's determinant vanished at the start
            return Point(start, math.inf, converged=False)
        return Point(solution.w, solution.loss - self.least, solution.converged)

    def multistart(self, starts: Iterable[Floats]) -> list[Point]:
        """Roughly, the mode that each start leads to."""
        return [self.maximise(start, ROUGH) for start in starts]

    def better(self, mode: Point, rivals: Iterable[Point]) -> Point:
        """`mode` itself, unless a rival proves to lead to a more likely one."""
        best = min(rivals, key=lambda point: point.excess, default=mode)
        to_beat = mode.excess - DISTINCT - DISTINCT_SHARE * abs(self.least)
        if best.excess < to_beat:
            best = self.maximise(best.w)  # a rough fit's loss is only a forecast
        return best if best.excess < to_beat else mode
