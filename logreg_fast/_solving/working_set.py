"""L1 fits on the few columns that matter, certified by the gradient of them all."""

from dataclasses import replace

import numpy as np

from .._base.types import Floats, Indices, Mask
from .._native import core
from .._problem.data import LocalData
from .._problem.design import design_of
from .._problem.penalty import Penalty, slots_of
from .newton import CONVERGED, Settings, Solution, WarmSolver, Work

FEW_PARAMETERS = 256  # with many rows, this many cost less to keep than to choose among
LEAST_GROWTH = 50  # columns
NEAR = 0.85  # of its threshold: a column whose slope is this close may well be needed next
FALLEN = 0.8  # of its threshold: a column at zero with less slope makes way
ROUGH = 0.2  # of the loss: a bound that will do while columns are still flooding in
MAX_COPY = 2**24  # entries; a larger copy of dense columns must be a small share of X


def suits_working_set(data: LocalData, penalty: Penalty) -> bool:
    few = data.n_columns * data.n_scores <= min(FEW_PARAMETERS, max(80, data.n_rows / 4))
    return penalty.l1 is not None and not few and data.n_columns > LEAST_GROWTH


def steepest_slopes(gradient: Floats, lower: Floats | None, upper: Floats | None) -> Floats:
    """By column, how fast the loss can fall as it leaves zero; infinite if it cannot be zero."""
    if lower is None or upper is None:
        slopes = np.abs(gradient)
    else:
        slopes = np.maximum(gradient * (lower < 0), -gradient * (upper > 0))
        slopes[:, (lower > 0) | (upper < 0)] = np.inf
    steepest: Floats = slopes[0] if len(slopes) == 1 else slopes.max(axis=0)
    return steepest


def _needless_columns(data: LocalData, penalty: Penalty) -> Mask | None:
    """Columns with one entry, in the same row, are collinear; the lasso wants only the largest."""
    plain = isinstance(penalty.l1, float) and penalty.lower is None and not np.any(penalty.l2)
    if not (plain and data.has_rare_columns):
        return None
    return core.outdone_lone_columns(design_of(data.X))


class WorkingSet:
    """Solves one problem, or a path of them, keeping its columns and curvature while they serve."""

    def __init__(self, data: LocalData, penalty: Penalty) -> None:
        self.data = data
        self.whole = data.objective(penalty.intercept)
        self.needless = _needless_columns(data, penalty)
        self.columns: Indices = np.arange(0)
        self.chosen = data  # only those columns
        self.solver: WarmSolver | None = None
        self.loss = 0.0  # at the last solution
        self.steepest: Floats | None = None  # and there, each column's steepest allowed slope

    def solve(self, penalty: Penalty, settings: Settings, start: Floats | None) -> Solution:
        w = self.whole.null_model() * penalty.intercept if start is None else start
        if self.steepest is None:
            self._measure(penalty, self.data.scores(w, self.data.response.offset))
        n_iter, work, pressing = 0, Work(), self._count_pressing(penalty)
        while True:
            rough = (pressing or self.solver is None) and self._admit(penalty, w, pressing)
            enough = max(settings.absolute_tol, ROUGH * self.loss * rough)
            budget = replace(settings, absolute_tol=enough, max_iter=settings.max_iter - n_iter)
            assert self.solver is not None
            solution = self.solver.solve(
                penalty.take_columns(self.columns), budget, w.take(slots_of(self.columns), axis=1)
            )
            share = self.chosen.n_columns / self.data.n_columns
            work = work.plus(solution.work, share)
            if share < 1:
                work = work.plus(Work(passes=1))
                self._measure(penalty, self.chosen.scores(solution.w, self.data.response.offset))
            solution = solution.widened(self.columns, self.data.n_columns)
            w, n_iter = solution.w, n_iter + solution.n_iter
            pressing = self._count_pressing(penalty)
            if not (rough or pressing) or solution.status != CONVERGED:
                return replace(solution, n_iter=n_iter, work=work)

    def _measure(self, penalty: Penalty, scores: Floats) -> None:
        self.loss, gradient = self.whole.loss_gradient_at_scores(scores)
        if not np.isfinite(self.loss + gradient.sum()):
            self.data.refuse_overflow()
        self.steepest = steepest_slopes(gradient[:, 1:], penalty.lower, penalty.upper)
        if self.needless is not None:
            self.steepest *= ~self.needless

    def _count_pressing(self, penalty: Penalty) -> int:
        """The columns outside the set for which zero is not optimal."""
        assert self.steepest is not None and penalty.l1 is not None
        pressing = self.steepest > penalty.l1
        pressing[self.columns] = False
        return int(np.count_nonzero(pressing))

    def _admit(self, penalty: Penalty, w: Floats, pressing: int) -> bool:
        """Choose the columns, and return whether so many wanted in that more will follow."""
        assert self.steepest is not None and penalty.l1 is not None
        with np.errstate(divide="ignore", invalid="ignore"):
            pressure = self.steepest / penalty.l1
        needed = (w[:, 1:] != 0).any(axis=0) | (pressure == np.inf)
        in_use = int(np.count_nonzero(needed))
        tall = min(pressing, self.data.n_rows // (100 * self.data.n_scores), 8 * LEAST_GROWTH)
        room = max(LEAST_GROWTH, in_use, min(pressing, self.data.n_rows) // 6, tall)
        needed[self.columns] |= pressure[self.columns] > FALLEN
        candidates = np.flatnonzero((pressure > NEAR) & ~needed)
        if len(candidates) > room:
            candidates = candidates[np.argpartition(pressure[candidates], -room)[-room:]]
        needed[candidates] = True
        if self._too_many(max(int(np.count_nonzero(needed)), in_use + pressing // 2)):
            needed[:] = True
        self.columns = np.flatnonzero(needed)
        self.chosen = self.data.take_columns(self.columns)
        self.solver = WarmSolver(self.chosen, self.data)
        return not needed.all() and pressing > 2 + in_use / 2

    def _too_many(self, count: int) -> bool:
        large = self.data.is_dense and count * self.data.n_rows > MAX_COPY
        tall = self.data.n_rows > 10 * self.data.n_columns
        return count > self.data.n_columns * (0.1 if large and tall else 0.7)
