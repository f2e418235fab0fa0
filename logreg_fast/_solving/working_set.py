"""L1 fits on the few columns that matter, certified by the KKT conditions of them all.

The set grows by its worst violators, as in Blitz (Johnson and Guestrin, 2015) and Celer (Massias
and others, 2018).
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from .._base.types import Floats, Indices
from .._problem.data import LocalData
from .._problem.penalty import Penalty
from .._problem.work import Work
from .gradients import Gradients
from .newton import Settings, Solution, WarmSolver

# These tune speed only: a fit ends when no column violates, whichever were in the set.
FEW_PARAMETERS = 80, 256  # with few rows and with many: they cost less to keep than to choose among
ROWS_PER_KEPT = 4  # rows for each parameter, between those two
LEAST_GROWTH, MOST_TALL_GROWTH = 50, 400  # columns
CHEAP_GROWTH = 3  # times the active set, while a solve costs less than the check after it
ROWS_PER_ADDED = 100  # with this many rows for each, more parameters cost less than another round
ADMITTED_SHARE = 1 / 6  # of the violators, when they flood in: most would leave again
ENTERING_RATIO = 0.9  # a column this near to violating may well be needed next
STAYING_RATIO = 0.85  # a column at zero with less makes way
ROUGH = 0.2  # of the loss: a bound that will do while columns are still flooding in
MOST_COPIED_SHARE = 0.7  # of the columns; past this, use them all in place
LARGE_COPY, LARGE_COPIED_SHARE = 2**24, 0.1  # entries, and the share if X is also tall
MOST_SCREENED_ROWS = 400  # a bound on a gradient is loose by the root of this
TALL = 10  # rows for each column
ENTRIES_PER_COLUMN = 10  # that take as long to read as a column's gradient takes to look over


def suits_working_set(data: LocalData, penalty: Penalty) -> bool:
    if penalty.l1 is None or data.n_columns <= LEAST_GROWTH:
        return False
    few = min(max(FEW_PARAMETERS[0], data.n_rows / ROWS_PER_KEPT), FEW_PARAMETERS[1])
    return data.n_columns * data.family.n_predictors > few


class WorkingSet:
    """Solves one problem, or a path of them, keeping its columns and curvature while they serve."""

    def __init__(self, data: LocalData, penalty: Penalty) -> None:
        self.data, self.layout = data, data.layout
        self.gradients = Gradients(data, penalty.intercept)
        # Singleton columns of one row are collinear, and the lasso wants only the largest.
        self.dominated = data.design.dominated_singletons() if penalty.is_uniform_lasso else None
        self.columns: Indices = np.arange(0)
        self.solver: WarmSolver | None = None
        self.chosen = data  # only those columns
        self.loss, self.dual_norms = 0.0, np.zeros(0)  # at the last solution
        self.effort = np.inf  # of the last solve on the set, over that of checking every column

    def solve(self, penalty: Penalty, settings: Settings, start: Floats | None) -> Solution:
        w = self.gradients.objective.null_model() * penalty.intercept if start is None else start
        if self.solver is None:
            active = np.flatnonzero(self.layout.slopes(w).any(axis=0))
            self._measure(penalty, self.data.take_columns(active), self.layout.narrow(w, active))
        n_iter, work, n_violators = 0, Work(), self._count_violators(penalty)
        while True:
            rough = False
            if n_violators or self.solver is None:
                rough = self.choose_columns(penalty, w)
            enough = max(settings.absolute_tol, ROUGH * self.loss * rough)
            budget = replace(settings, absolute_tol=enough, max_iter=settings.max_iter - n_iter)
            solution = self.solve_within(penalty, budget, self.layout.narrow(w, self.columns))
            share = self.chosen.n_columns / self.data.n_columns
            n_iter, work = n_iter + solution.n_iter, work.plus(solution.work, share)
            if share < 1:
                work = work.plus(Work(passes=1))
                self._measure(penalty, self.chosen, solution.w)
            w = self.layout.widen(solution.w, self.columns)
            n_violators = self._count_violators(penalty)
            if not (rough or n_violators) or not solution.converged:
                return replace(solution, w=w, n_iter=n_iter, work=work)

    def solve_within(self, penalty: Penalty, settings: Settings, start: Floats) -> Solution:
        """On the chosen columns alone, whose parameters `start` and the solution have."""
        assert self.solver is not None
        solution = self.solver.solve(penalty.take_columns(self.columns), settings, start)
        check = self.data.design.n_entries + ENTRIES_PER_COLUMN * self.data.n_columns
        reads = solution.work.passes + solution.work.products
        self.effort = reads * self.chosen.design.n_entries / check
        return solution

    def certify(
        self, penalties: Sequence[Penalty], solutions: Sequence[Solution]
    ) -> Iterator[Solution]:
        """Those of `solve_within`, for the whole problem, until one proves to leave a violator."""
        self.loss, residuals = self.gradients.residuals(self.chosen, [each.w for each in solutions])
        gradients = self._screened(penalties, residuals)
        share, check = self.chosen.n_columns / self.data.n_columns, Work(1 / len(solutions))
        for penalty, solution, gradient in zip(penalties, solutions, gradients, strict=True):
            if (
                gradient is not None and self._violates(penalty, gradient)
            ) or not solution.converged:
                return
            w = self.layout.widen(solution.w, self.columns)
            yield replace(solution, w=w, work=check.plus(solution.work, share))

    def _screened(self, penalties: Sequence[Penalty], residuals: Floats) -> list[Floats | None]:
        """The gradients; but None where a bound shows that there is no violator."""
        if self.data.n_rows > MOST_SCREENED_ROWS or penalties[0].lower is not None:
            return list(self.gradients.exact(residuals))
        (last,) = self.gradients.exact(residuals[-1:])
        self.gradients.remember(residuals[-1], last)
        pairs = zip(penalties, self.gradients.bounds(residuals[:-1]), strict=False)
        doubtful = [i for i, pair in enumerate(pairs) if self._violates(*pair)]
        found = self.gradients.exact(residuals[doubtful]) if doubtful else ()
        gradients = dict(zip(doubtful, found, strict=True))
        for i in doubtful[len(doubtful) // 2 :][:1]:
            self.gradients.remember(residuals[i], gradients[i])
        return [*map(gradients.get, range(len(residuals) - 1)), last]

    def _measure(self, penalty: Penalty, chosen: LocalData, w: Floats) -> None:
        self.loss, residuals = self.gradients.residuals(chosen, [w])
        self._take_gradient(penalty, self.gradients.exact(residuals)[0])

    def _violates(self, penalty: Penalty, gradient: Floats) -> bool:
        self._take_gradient(penalty, gradient)
        return self._count_violators(penalty) > 0

    def _take_gradient(self, penalty: Penalty, gradient: Floats) -> None:
        self.dual_norms = penalty.dual_norms(gradient)
        if self.dominated is not None:
            self.dual_norms *= ~self.dominated

    def _count_violators(self, penalty: Penalty) -> int:
        """The columns outside the set for which zero is not optimal."""
        assert penalty.l1 is not None
        violators = self.dual_norms > penalty.l1
        violators[self.columns] = False
        return int(np.count_nonzero(violators))

    def choose_columns(self, penalty: Penalty, w: Floats, reach: float = 1) -> bool:
        """To serve down to `reach` times l1. Return whether they flood in, so more will follow."""
        n_violators = self._count_violators(penalty)
        ratios = penalty.kkt_ratios(self.dual_norms)
        needed = (self.layout.slopes(w) != 0).any(axis=0) | ~(ratios < np.inf)
        n_active = int(np.count_nonzero(needed))
        needed[self.columns] |= ratios[self.columns] > STAYING_RATIO
        candidates = np.flatnonzero((ratios > min(ENTERING_RATIO, reach)) & ~needed)
        if len(candidates) > (growth := self._growth(n_active, n_violators)):
            candidates = candidates[np.argpartition(ratios[candidates], -growth)[-growth:]]
        needed[candidates] = True
        needed = penalty.whole_groups(needed)
        if self._too_many_to_copy(max(int(np.count_nonzero(needed)), n_active + n_violators // 2)):
            needed[:] = True
        self.columns = np.flatnonzero(needed)
        self.chosen = self.data.take_columns(self.columns)
        self.solver = WarmSolver(self.chosen, self.data)
        return not needed.all() and n_violators > 2 + n_active / 2

    def _growth(self, n_active: int, n_violators: int) -> int:
        """The most columns to add: enough to double the active set, or more if that is cheap."""
        n_rows = self.data.n_rows
        cheap = min(n_rows // (ROWS_PER_ADDED * self.layout.n_predictors), MOST_TALL_GROWTH)
        flood = int(ADMITTED_SHARE * min(n_violators, n_rows))
        doubling = n_active * (CHEAP_GROWTH if self.effort < 1 else 1)
        return max(LEAST_GROWTH, doubling, flood, min(n_violators, cheap))

    def _too_many_to_copy(self, count: int) -> bool:
        design, share = self.data.design, count / self.data.n_columns
        large = share * design.n_entries > LARGE_COPY and design.n_rows > TALL * design.n_columns
        return share > (LARGE_COPIED_SHARE if large else MOST_COPIED_SHARE)
