"""Solve at one strength after another, each from a guess that those before it give."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from .._base.types import Floats
from .._estimating.estimate import Estimate, estimate
from .._problem.data import Data, LocalData
from .._problem.penalty import Penalty, PenaltyShape
from .newton import Settings, Solution, WarmSolver
from .presolve import solve
from .working_set import WorkingSet, suits_working_set

MAX_ENTRIES = 2**31  # strengths times parameters: 16 GB


@dataclass(frozen=True)
class Grid:
    strengths: Floats
    l1_ratio: float


def walk(
    data: Data, shape: PenaltyShape, grid: Grid, settings: Settings
) -> Iterator[tuple[int, Estimate]]:
    """Fit from the largest strength to the least, each from a guess that those before it give."""
    walker = _Walker(data, shape, settings)
    for i in np.argsort(-grid.strengths, kind="stable").tolist():
        yield i, walker.step(float(grid.strengths[i]), grid.l1_ratio)


class _Walker:
    """Keeps one solver, and the last few solutions."""

    def __init__(self, data: Data, shape: PenaltyShape, settings: Settings) -> None:
        self.data, self.shape, self.settings = data, shape, settings
        self.working_set: WorkingSet | None = None
        self.solver = WarmSolver(data, data)
        self.trail: list[tuple[float, Floats]] = []  # (log strength, w)
        self.sound = False  # the unpenalised columns are known to be neither aliased nor separated

    def step(self, strength: float, l1_ratio: float) -> Estimate:
        penalty = self.shape.at(strength * l1_ratio, strength * (1 - l1_ratio))
        if strength and (self.sound or penalty.covers_every_column()):
            result = Estimate(self._resume(penalty, self._guess(np.log(strength), penalty)))
        else:
            result = estimate(self.data, penalty, self.settings)
            self.sound = result.aliased is None and result.separated is None
        if strength:
            position = np.log(strength)
            self.trail = [t for t in self.trail[-2:] if t[0] > position]
            self.trail.append((position, result.solution.w))
        return result

    def _guess(self, position: float, penalty: Penalty) -> Floats | None:
        """Extrapolate each nonzero coefficient, but not past zero nor over a long gap."""
        if not self.trail:
            return None
        last_position, last = self.trail[-1]
        if len(self.trail) < 2 or not last_position - position < min(
            1.2, 2 * (self.trail[-2][0] - last_position)
        ):
            return last
        moving = np.flatnonzero(last != 0)
        positions = [t[0] for t in self.trail]
        now, before, *earlier = (w.take(moving) for _, w in reversed(self.trail))
        slope = (now - before) / (positions[-1] - positions[-2])
        if earlier:
            old_slope = (before - earlier[0]) / (positions[1] - positions[0])
            bend = (slope - old_slope) / (positions[2] - positions[0]) * (earlier[0] != 0)
            slope += bend * (position - positions[1])
        ahead = now + slope * (position - last_position)
        if not penalty.smooth:
            ahead[(ahead * now < 0) & (moving % last.shape[1] > 0)] = 0
        guess = np.zeros(last.shape)
        guess.put(moving, ahead)
        return guess

    def _resume(self, penalty: Penalty, start: Floats | None) -> Solution:
        data = self.data
        if isinstance(data, LocalData) and suits_working_set(data, penalty):
            self.working_set = self.working_set or WorkingSet(data, penalty)
            return self.working_set.solve(penalty, self.settings, start)
        if start is None:
            return solve(data, penalty, self.settings)
        return self.solver.solve(penalty, self.settings, start)
