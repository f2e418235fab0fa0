"""Alternate fits of the overlap with searches for separated pairs, until a fit proves that there
are no more: it converges, with a Hessian of full rank. Then go from it to the limit.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import starmap

import numpy as np

from .._base.types import Floats, Mask
from .._problem.data import Data, LocalData
from .._problem.penalty import Penalty
from .._solving.elimination import solve
from .._solving.newton import DRIFTING, LEAST_TOL, OUT_OF_ITERATIONS, STALLED, Settings, Solution
from .pairs import CANDIDATE, Pairs
from .programme import Budget, Programme, UndecidedError
from .separation import LIMIT_MARGIN, Separation, pairs_of, recession_cone

SHORTFALL = 1e-4  # of the objective: huge coefficients' rounding may cost this, but no more

# These only decide speed.
RIDGE, WEAK_RIDGE = 1e-5, 1e-9  # on standardised columns: separated margins reach about 10, or 20
FIRST_BUDGET = Budget(1.5e10, 3)  # past it, a better guide than the ridge's is likely to cost less
MOST_UNGUIDED = 2000  # parameters; with fewer, that guide is the plain fit, which takes Hessians
RIDGE_TOL = 1e-4  # a ridge fit only nominates pairs


class Search:
    """Its fits share the steps in `settings`. One that has taken `patience` is looked into."""

    def __init__(self, data: Data, penalty: Penalty, settings: Settings, patience: int) -> None:
        self.data, self.penalty, self.settings, self.patience = data, penalty, settings, patience
        self.known = Separation(data.mapped(pairs_of), recession_cone(data, penalty))
        self.programme = Programme(self.known.cone.signs, Budget())
        self.last: Solution | None = None  # with the steps and the work of all so far
        self.fallbacks: list[tuple[Separation, Floats]] = []  # what signs showed, and a rough fit
        self.undecided = False  # whether the last search failed

    def freeze(self, aliased: Mask) -> None:
        self.penalty = self.penalty.freezing(aliased, self.data.layout)
        self.known = Separation(self.known.pairs, recession_cone(self.data, self.penalty))

    def run(self, solution: Solution | None, start: Floats | None) -> Solution:
        """The fit of the final overlap. Without a first `solution`, a ridge fit stands in."""
        if solution and self._is_final(solution) and not self.data.may_hide_separation(solution.w):
            return solution
        self.known = self.known.by_signs()
        guide = solution or self._fit_ridge(RIDGE, self.data.layout.origin())
        self.fallbacks.append((self.known, guide.w))
        first = self.programme if solution else Programme(self.programme.signs, FIRST_BUDGET)
        self._look(guide, first)
        if self.undecided and not solution and self.data.layout.size > MOST_UNGUIDED:
            self._look(guide := self._fit_ridge(WEAK_RIDGE, guide.w), self.programme)
        if self.known.directions or not solution:
            solution = self.fit(guide.w if start is None or self.known.directions else start)
        while not self._is_final(solution):
            if solution is not guide and self._look(solution, self.programme):
                solution = self.fit(solution.w)
            elif solution.reason is DRIFTING:  # perhaps towards a finite optimum
                solution = self.fit(solution.w, follow_recession=True)
            elif solution.reason is OUT_OF_ITERATIONS:
                solution = self.fit(solution.w, True, self.settings.max_iter)
            else:
                return solution
        self.undecided = False
        return solution

    def fit(self, w: Floats, follow_recession: bool = False, max_iter: int = 0) -> Solution:
        """Fit the overlap from `w`, less what the overlap cannot see."""
        data, penalty, known = self.data, self.penalty, self.known
        if known.directions:
            data, w = known.overlap(), known.cone.relative(w)
            if not known.generic.w[known.cone.signs != 0].any():  # else this could break a bound
                penalty = penalty.freezing(
                    known.cone.reference | known.space.dependent, data.layout
                )
                w = known.space.removed_from(w)
            elif not follow_recession:  # what it cannot see may be huge, so begin again
                w = data.layout.origin()
        steps = max_iter or self.patience
        settings = replace(self.settings, follow_recession=follow_recession, max_iter=steps)
        return self._solve(data, penalty, settings, w)

    def limit(self, overlap: Solution) -> tuple[Solution, Mask]:
        """Finite coefficients whose predictions are at their limits; and which are separated."""
        separated, shares = self.known.separated_parameters()
        objective, slopes = self.data.objective(False), self.data.layout.slopes
        least = overlap.loss + self.penalty.value(slopes(overlap.w))
        best, lowest = overlap, np.inf
        for w in self._ways_to_limit(overlap.w, shares):
            loss = objective.loss_gradient(w)[0]
            if (excess := loss + self.penalty.value(slopes(w)) - least) < lowest:
                best, lowest = replace(overlap, w=w, loss=loss), excess
            if lowest <= self.settings.tol * least + LEAST_TOL * objective.total_weight:
                break
        if lowest > SHORTFALL * (least + objective.total_weight / self.data.n_rows):
            best = replace(best, reason=STALLED)
        return best, separated

    def _ways_to_limit(self, w: Floats, shares: Floats) -> Iterator[Floats]:
        """Each direction multiplies the length of the next, until rounding error moves the overlap.
        One for all is shorter. If even that is too long, the first guide may be the nearest.
        """

        def centred(w: Floats) -> Floats:
            return np.asarray(w - (shares * w).sum(axis=0))

        def along(known: Separation, w: Floats) -> Floats:
            ways = replace(known, directions=tuple(map(centred, known.directions)))
            return ways.to_limit(centred(w), LIMIT_MARGIN)

        yield along(self.known, w)
        yield along(self.known.in_one_direction(), w)
        yield from starmap(along, self.fallbacks)

    def _is_final(self, solution: Solution) -> bool:
        if solution.converged:
            return solution.full_rank or not self.penalty.smooth
        return solution.reason is OUT_OF_ITERATIONS and solution.n_iter >= self.settings.max_iter

    def _look(self, guide: Solution, programme: Programme) -> bool:
        """For separated pairs, among more and more of those that `guide` may have ruled out."""
        self.undecided, before, counts = False, len(self.known.directions), {0}
        for bound in [0, guide.bound] + [np.inf] * (guide.reason is OUT_OF_ITERATIONS):
            trial = self.known.nominating(guide.w, bound)
            if (count := trial.pairs.total(Pairs.count, CANDIDATE)) in counts:
                continue
            counts.add(count)
            try:
                self.known = trial.by_programme(guide.w, programme)
            except UndecidedError:
                self.undecided = True
            if len(self.known.directions) > before:
                self.known = self.known.by_signs()
                return True
        return False

    def _fit_ridge(self, strength: float, start: Floats) -> Solution:
        data = self.known.overlap()
        row_weight = data.objective(False).total_weight / data.n_rows
        ridge = strength * row_weight * data.layout.slopes(data.scales()) ** 2
        penalty = replace(self.penalty, l2=self.penalty.l2 + ridge)
        settings = replace(self.settings, tol=RIDGE_TOL, follow_recession=True)
        solution = self._solve(data, penalty, settings, start)
        return replace(solution, bound=0.0, reason=DRIFTING)

    def _solve(self, data: Data, penalty: Penalty, settings: Settings, w: Floats) -> Solution:
        """Columns that are frozen at zero are left out, so that the Hessian is small."""
        left, layout = self.settings.max_iter - (self.last.n_iter if self.last else 0), data.layout
        settings = replace(settings, max_iter=min(settings.max_iter, left))
        if penalty.frozen is None or not isinstance(data, LocalData):
            solution = solve(data, penalty, settings, w, careful=True)
        else:
            columns = np.flatnonzero(layout.slopes(~penalty.frozen | (w != 0)).any(axis=0))
            smaller = data.take_columns(columns), penalty.take_columns(columns)
            solution = solve(*smaller, settings, layout.narrow(w, columns), careful=True)
            solution.w = layout.widen(solution.w, columns)
        self.last = solution.after(self.last)
        return self.last
