"""Solve at one strength after another, each from a guess that those before it give."""

import math
from typing import NamedTuple

import numpy as np

from .._base.types import Floats
from .._problem.data import Data, LocalData
from .._problem.penalty import Penalty
from .newton import Settings, Solution, WarmSolver
from .presolve import solve
from .working_set import WorkingSet, suits_working_set

# These tune speed only, since the solver checks every start.
LONGEST_STEP = 1.2  # in log strength; past this, a polynomial guesses worse than the last solution
LONGEST_STRETCH = 2  # times the step before


class Grid(NamedTuple):
    strengths: Floats
    l1_ratio: float


class Continuation:
    """A predictor-corrector method (Park and Hastie, 2007). Strengths must fall."""

    def __init__(self, data: Data, settings: Settings) -> None:
        self.data, self.settings = data, settings
        self.working_set: WorkingSet | None = None
        self.solver = WarmSolver(data, data)
        self.trail: list[tuple[float, Floats]] = []  # the last three log strengths, and solutions
        self.is_slope = data.layout.mask(False, True)

    def solve(self, strength: float, penalty: Penalty) -> Solution:
        data, start = self.data, self.extrapolate(math.log(strength), penalty)
        if isinstance(data, LocalData) and suits_working_set(data, penalty):
            self.working_set = self.working_set or WorkingSet(data, penalty)
            return self.working_set.solve(penalty, self.settings, start)
        if start is None:
            return solve(data, penalty, self.settings)
        return self.solver.solve(penalty, self.settings, start)

    def record(self, strength: float, w: Floats) -> None:
        position = math.log(strength)
        self.trail = [*(point for point in self.trail[-2:] if point[0] > position), (position, w)]

    def extrapolate(self, t: float, penalty: Penalty) -> Floats | None:
        """The active parameters at log strength t, by Newton's divided differences:

        w(t) = w2 + (t - t2) (w[t1, t2] + (t - t1) w[t0, t1, t2]), for solutions at t0 > t1 > t2.
        """
        if len(self.trail) < 2:
            return self.trail[0][1] if self.trail else None
        *earliest, (t1, w1), (t2, w2) = self.trail
        if t2 - t >= min(LONGEST_STEP, LONGEST_STRETCH * (t1 - t2)):
            return w2
        active = np.flatnonzero(w2 != 0)
        now, before = w2.take(active), w1.take(active)
        rate = (now - before) / (t2 - t1)
        for t0, w0 in earliest:
            first = w0.take(active)
            rate += (t - t1) * (rate - (before - first) / (t1 - t0)) / (t2 - t0) * (first != 0)
        ahead = now + rate * (t - t2)
        if not penalty.smooth:  # a slope stops at zero
            ahead[(ahead * now < 0) & self.is_slope.take(active)] = 0
        guess = np.zeros(w2.shape)
        guess.put(active, ahead)
        return guess
