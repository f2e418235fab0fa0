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
LONGEST_RUN = 8  # strengths that are solved on one working set, and then checked in one pass
LEAST_REACH = 0.6  # the last of them, over the first
MOST_PREDICTORS, MOST_RESIDUALS = 16, 2**21  # in that pass
MOST_EFFORT = 1.5  # passes in a solve; a dearer one is not risked on a set that may prove too small


class Grid(NamedTuple):
    strengths: Floats
    l1_ratio: float


class Continuation:
    """A predictor-corrector method (Park and Hastie, 2007). Strengths must fall.

    Given the `plan`, a path's unit and grid, it may solve some before they are asked for.
    """

    def __init__(
        self, data: Data, settings: Settings, plan: tuple[Penalty, Grid] | None = None
    ) -> None:
        self.data, self.settings, self.plan = data, settings, plan
        self.solved: dict[float, Solution] = {}
        self.run_length = LONGEST_RUN
        self.working_set: WorkingSet | None = None
        self.solver = WarmSolver(data, data)
        self.trail: list[tuple[float, Floats]] = []  # the last three log strengths, and solutions
        self.is_slope = data.layout.mask(False, True)

    def solve(self, strength: float, penalty: Penalty) -> Solution:
        data = self.data
        if strength not in self.solved and self.working_set:
            self._run_ahead(self.working_set, strength)
        if strength in self.solved:
            return self.solved.pop(strength)
        start = self.extrapolate(math.log(strength), penalty)
        if isinstance(data, LocalData) and suits_working_set(data, penalty):
            self.working_set = self.working_set or WorkingSet(data, penalty)
            return self.working_set.solve(penalty, self.settings, start)
        if start is None:
            return solve(data, penalty, self.settings)
        if (solver := self.solver.solver) and not penalty.smooth and start is not self.trail[-1][1]:
            solver.penalty.set_strengths(penalty.l2, penalty.l1)
            start = solver.first_step.correct_guess(start, self._shares(math.log(strength)))
        return self.solver.solve(penalty, self.settings, start)

    def _shares(self, t: float) -> list[float]:
        """Of each solution in the polynomial through them, by Lagrange's formula."""
        known = [position for position, _ in self.trail]
        return [math.prod((t - b) / (a - b) for b in known if b != a) for a in known]

    def _run_ahead(self, working_set: WorkingSet, first: float) -> None:
        """Where to check every column costs more than to solve, check several solutions at once."""
        if self.plan is None or working_set.effort > MOST_EFFORT:
            return
        (unit, grid), layout = self.plan, self.data.layout
        room = min(MOST_PREDICTORS, MOST_RESIDUALS // self.data.n_rows) // layout.n_predictors
        coming = (grid.strengths <= first) & (grid.strengths > first * LEAST_REACH)
        strengths = grid.strengths[coming][: min(self.run_length, room)].tolist()
        if len(strengths) < 2:
            return
        penalties = [unit.at(strength, grid.l1_ratio) for strength in strengths]
        if working_set.choose_columns(penalties[0], self.trail[-1][1], strengths[-1] / first):
            return
        narrow, solutions = Continuation(working_set.chosen, self.settings), []
        narrow.trail = [(t, layout.narrow(w, working_set.columns)) for t, w in self.trail]
        for strength, penalty in zip(strengths, penalties, strict=True):
            start = narrow.extrapolate(math.log(strength), penalty)
            assert start is not None
            solutions.append(working_set.solve_within(penalty, self.settings, start))
            narrow.record(strength, solutions[-1].w)
        self.solved = dict(zip(strengths, working_set.certify(penalties, solutions), strict=False))
        self.run_length = min(max(2, len(self.solved) + 2 * (strength in self.solved)), LONGEST_RUN)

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
