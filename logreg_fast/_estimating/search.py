"""Alternate fits of the overlap with searches for separated pairs, until a fit proves that there
are no more: it converges, with a Hessian of full rank.
"""

from dataclasses import replace

import numpy as np

from .._base.types import Floats
from .._problem.data import Data, LocalData
from .._problem.penalty import Penalty
from .._problem.work import Work
from .._solving.newton import DRIFTING, OUT_OF_ITERATIONS, Settings, Solution
from .._solving.presolve import solve
from .pairs import CANDIDATE, Pairs
from .programme import Programme, UndecidedError
from .separation import Separation, recession_cone

# These only decide speed.
MANY_PARAMETERS = 400  # with fewer, 30 Hessians or a programme over every pair are cheap
PATIENCE = 40  # steps; a separated fit usually drifts within 30, but can take hundreds
RIDGE = 1e-5  # on standardised columns: it lets separated margins reach about 10
RIDGE_TOL = 1e-4  # a ridge fit only nominates pairs


def patience(data: Data, max_iter: int) -> int:
    """The steps after which to ask whether a fit is slow because it has no optimum."""
    return min(max_iter, PATIENCE) if data.layout.size < MANY_PARAMETERS else max_iter


class Search:
    """Its fits share the steps in `settings`. Each reports the steps and work of all so far."""

    def __init__(
        self, data: Data, penalty: Penalty, settings: Settings, first: Solution | None
    ) -> None:
        self.penalty, self.settings = penalty, settings
        self.n_iter, self.work = (first.n_iter, first.work) if first else (0, Work())
        self.known = Separation(data.mapped(Pairs), recession_cone(data, penalty))
        self.programme = Programme(self.known.cone.signs)
        self.undecided = False  # whether the last search failed

    def run(self, solution: Solution | None, start: Floats | None) -> Solution:
        """The fit of the final overlap. Without a first `solution`, a ridge fit stands in."""
        if solution and self._is_final(solution):
            return solution
        self.known = self.known.by_signs()
        guide = solution or self._fit_ridge()
        self._look(guide)
        if self.known.directions:
            solution = self.fit(guide.w)
        elif not solution:
            solution = self.fit(guide.w if start is None else start)
        while not self._is_final(solution):
            if solution is not guide and self._look(solution):
                solution = self.fit(solution.w)
            elif solution.status is DRIFTING:  # perhaps towards a finite optimum
                solution = self.fit(solution.w, persist=True)
            elif solution.status is OUT_OF_ITERATIONS:
                solution = self.fit(solution.w, persist=True, max_iter=self.settings.max_iter)
            else:
                return solution
        self.undecided = False
        return solution

    def _is_final(self, solution: Solution) -> bool:
        if solution.converged:
            return solution.full_rank or not self.penalty.smooth
        return solution.status is OUT_OF_ITERATIONS and self.n_iter >= self.settings.max_iter

    def _look(self, guide: Solution) -> bool:
        """For separated pairs, among more and more of those that `guide` may have ruled out."""
        self.undecided, before, counts = False, len(self.known.directions), {0}
        for bound in [0, guide.bound] + [np.inf] * (guide.status is OUT_OF_ITERATIONS):
            trial = self.known.nominating(guide.w, bound)
            if (count := trial.count(CANDIDATE)) in counts:
                continue
            counts.add(count)
            try:
                self.known = trial.by_programme(guide.w, self.programme)
            except UndecidedError:
                self.undecided = True
            if len(self.known.directions) > before:
                self.known = self.known.by_signs()
                return True
        return False

    def fit(self, w: Floats, persist: bool = False, max_iter: int | None = None) -> Solution:
        """Fit the overlap from `w`, less what the overlap cannot see."""
        data, penalty, known = self.known.pairs, self.penalty, self.known
        if known.directions:
            data, w = known.overlap(), known.cone.relative(w)
            if not known.generic.w[known.cone.signs != 0].any():  # else this could break a bound
                penalty = penalty.freezing(known.cone.reference | known.space.dependent)
                w = known.space.removed_from(w)
        max_iter = max_iter or patience(data, self.settings.max_iter)
        settings = replace(self.settings, persist=persist, max_iter=max_iter)
        return self._solve(data, penalty, settings, w)

    def _fit_ridge(self) -> Solution:
        data = self.known.overlap()
        row_weight = data.objective(False).total_weight / data.n_rows
        ridge = RIDGE * row_weight * data.layout.slopes(data.scales()) ** 2
        penalty = replace(self.penalty, l2=self.penalty.l2 + ridge)
        settings = replace(self.settings, tol=RIDGE_TOL, persist=True)
        solution = self._solve(data, penalty, settings, data.layout.zeros())
        return replace(solution, bound=0.0, status=DRIFTING)

    def _solve(self, data: Data, penalty: Penalty, settings: Settings, w: Floats) -> Solution:
        """Columns that are frozen at zero are left out, so that the Hessian is small."""
        left, layout = self.settings.max_iter - self.n_iter, data.layout
        settings = replace(settings, max_iter=min(settings.max_iter, left))
        if penalty.frozen is None or not isinstance(data, LocalData):
            solution = solve(data, penalty, settings, w)
        else:
            columns = np.flatnonzero(layout.slopes(~penalty.frozen | (w != 0)).any(axis=0))
            smaller = data.take_columns(columns), penalty.take_columns(columns)
            solution = solve(*smaller, settings, layout.narrow(w, columns))
            solution.w = layout.widen(solution.w, columns)
        self.n_iter, self.work = self.n_iter + solution.n_iter, self.work.plus(solution.work)
        return replace(solution, n_iter=self.n_iter, work=self.work)
