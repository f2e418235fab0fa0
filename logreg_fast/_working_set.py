"""L1 fits on the few columns that matter, certified by the gradient of them all."""

from dataclasses import replace

import numpy as np

from ._checks import Floats, Indices
from ._data import LocalData, at_centre
from ._native import core
from ._penalty import Penalty, slots_of
from ._solve import Settings, Solution, run

FEW_PARAMETERS = 256  # with many rows, this many cost less to keep than to choose among
LEAST_GROWTH = 50  # columns
NEAR = 0.85  # of its threshold: a column whose slope is this close may well be needed next
ROUGH_TOL = 1e-3  # while columns are still flooding in
MAX_COPY = 2**24  # entries; a larger copy of dense columns must be a small share of X


def suits_working_set(data: LocalData, penalty: Penalty) -> bool:
    few = data.n_columns * data.n_scores <= min(FEW_PARAMETERS, data.n_rows / 4)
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


class WorkingSet:
    """Solves one problem, or a path of them, keeping its columns and curvature while they serve."""

    def __init__(self, data: LocalData, intercept: bool) -> None:
        self.data = data
        self.whole = data.objective(intercept)
        self.columns: Indices = np.arange(0)
        self.solver: core.Solver | None = None
        self.gradient: Floats | None = None  # by column, at the last solution

    def solve(self, penalty: Penalty, settings: Settings, start: Floats | None) -> Solution:
        if start is None:
            start = self.whole.null_model() * penalty.intercept
        w, n_iter = start, 0
        if self.gradient is None:
            self._measure(w)
        pressure = self._pressure(penalty)
        while True:
            rough = self._admit(pressure, penalty, w)
            tol = max(settings.tol, ROUGH_TOL) if rough else settings.tol
            budget = replace(settings, tol=tol, max_iter=settings.max_iter - n_iter)
            solution = self._solve_on_columns(penalty, budget, w)
            w, n_iter = solution.w, n_iter + solution.n_iter
            if len(self.columns) < self.data.n_columns:
                self._measure(w)
                pressure = self._pressure(penalty)
            settled = not rough and not len(self._outsiders(pressure, 1))
            if settled or solution.status != core.Status.CONVERGED:
                return replace(solution, n_iter=n_iter)

    def _measure(self, w: Floats) -> None:
        loss, gradient = self.whole.loss_gradient(at_centre(w, self.whole.centre))
        if not np.isfinite(loss):
            self.data.refuse_overflow()
        self.gradient = gradient.reshape(w.shape)[:, 1:]

    def _pressure(self, penalty: Penalty) -> Floats:
        """Each column's steepest allowed slope over its L1 penalty: above 1, zero is not optimal."""
        assert self.gradient is not None and penalty.l1 is not None
        steepest = steepest_slopes(self.gradient, penalty.lower, penalty.upper)
        with np.errstate(divide="ignore", invalid="ignore"):
            return steepest / penalty.l1

    def _outsiders(self, pressure: Floats, threshold: float) -> Indices:
        pressed = pressure > threshold
        pressed[self.columns] = False
        return np.flatnonzero(pressed)

    def _admit(self, pressure: Floats, penalty: Penalty, w: Floats) -> bool:
        """Choose the columns, and return whether more wanted in than there was room for."""
        pressing = len(self._outsiders(pressure, 1))
        if self.solver is not None and not pressing:
            return False
        needed = w[:, 1:].any(axis=0) | (pressure == np.inf)
        room = max(LEAST_GROWTH, np.count_nonzero(needed), min(pressing, self.data.n_rows) // 8)
        # Columns that have fallen well back to zero make way; near ones stay, so none can cycle.
        needed[self.columns] |= pressure[self.columns] > NEAR / 2
        candidates = np.flatnonzero((pressure > NEAR) & ~needed)
        if len(candidates) > room:
            candidates = candidates[np.argpartition(pressure[candidates], -room)[-room:]]
        needed[candidates] = True
        self.columns, self.solver = np.flatnonzero(needed), None
        if self._too_many(len(self.columns)):
            self.columns = np.arange(self.data.n_columns)
            return False
        return pressing > 2 * room

    def _too_many(self, count: int) -> bool:
        large = self.data.is_dense and count * self.data.n_rows > MAX_COPY
        tall = self.data.n_rows > 10 * self.data.n_columns
        return count > self.data.n_columns * (0.1 if large and tall else 0.7)

    def _solve_on_columns(self, penalty: Penalty, settings: Settings, w: Floats) -> Solution:
        penalty = penalty.take_columns(self.columns)
        resume = self.solver is not None
        if self.solver is None:
            objective = self.data.take_columns(self.columns).objective(penalty.intercept)
            self.solver = core.Solver(objective, penalty.compile(objective))
        else:
            self.solver.penalty.set_strengths(penalty.l2, penalty.l1)
        start = w.take(slots_of(self.columns), axis=1)
        solution = run(self.solver, self.data, settings, start, resume)
        return solution.widened(self.columns, self.data.n_columns)
