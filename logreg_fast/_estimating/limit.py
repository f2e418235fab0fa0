"""The limit of a fit that may be separated: fit the overlap, and rule the other pairs out."""

from dataclasses import replace

import numpy as np

from .._base.types import Floats, Mask
from .._problem.data import Data, LocalData, at_centre, slot_spreads
from .._problem.penalty import Penalty, slots_of
from .._solving.newton import CONVERGED, DRIFTING, OUT_OF_ITERATIONS, Settings, Solution
from .._solving.presolve import solve
from .pairs import OVERLAPPING, Pairs
from .programme import Programme, UndecidedError
from .separation import Separation, free_cone, uncentred

LIMIT_MARGIN = 40.0  # beyond which a probability rounds to 1
MAX_ROUNDS = 30  # each sees pairs whose values are some 1e5 times smaller than the last one saw
RIDGE = 1e-5  # on standardised columns: it lets separated margins reach about 10
RIDGE_TOL = 1e-4  # a ridge fit only nominates pairs


class Limit:
    """Its fits share the budget of steps in `settings`."""

    def __init__(self, data: Data, penalty: Penalty, settings: Settings) -> None:
        self.data, self.penalty, self.settings = data, penalty, settings
        self.n_iter, self.undecided = 0, False

    def find(
        self, solution: Solution | None, start: Floats | None
    ) -> tuple[Solution, Separation | None, Mask | None]:
        """Also return what is separated. Without a first `solution`, a ridge fit stands in."""
        if solution and self._is_final(solution):
            return solution, None, None
        self.n_iter = solution.n_iter if solution else 0
        w = solution.w if solution else np.zeros((self.data.n_scores, self.data.n_columns + 1))
        known = Separation(self.data.mapped(Pairs), free_cone(self.penalty, w)).by_signs()
        drifted = solution
        if not solution:
            w = self._fit_ridge(known)
            known = self._search(known, w, 0.0, False) or known
            w = w if known.directions or start is None else start
        if known.directions or not solution:
            solution = self._fit(known, w)
        for _ in range(MAX_ROUNDS):
            if self._is_final(solution):
                break
            found = self._search(known, solution.w, solution.bound, solution.status == DRIFTING)
            if not found:
                break
            known, solution = found, self._fit(found, solution.w)
        else:
            self.undecided = True
        if solution.status == DRIFTING:  # towards a finite optimum after all
            solution = self._fit(known, solution.w, persist=True)
        if not known.directions:
            return replace(solution, n_iter=self.n_iter), None, None
        separated, solution = self._go_to_limit(known, solution, drifted)
        return replace(solution, n_iter=self.n_iter), known, separated

    def _is_final(self, solution: Solution) -> bool:
        if solution.status == CONVERGED:
            return solution.full_rank or not self.penalty.smooth
        return solution.status == OUT_OF_ITERATIONS

    def _search(
        self, known: Separation, w: Floats, bound: float, drifting: bool
    ) -> Separation | None:
        """More separated pairs, among those that `w` has ruled out.

        While such pairs have any curvature they can hide others, whose values are far smaller. So
        if the fit is `drifting` the rest are fitted without them, until they are shown to overlap.
        """
        trial, count, programme = known, 0, Programme(known.cone.signs)
        for _ in range(MAX_ROUNDS):
            trial = trial.nominating(w, bound)
            before, count = count, trial.count_candidates()
            if count == before:
                return None
            try:
                if found := trial.by_programme(w, programme):
                    return found.by_signs()
            except UndecidedError:
                break
            rest = self._fit(trial, w, project=False) if drifting else None
            if not rest or rest.status != DRIFTING:
                return None
            w, bound = rest.w, rest.bound
        self.undecided = bound > 0 or self.undecided  # after a ridge fit, an exact one will look
        return None

    def _fit(
        self, known: Separation, w: Floats, persist: bool = False, project: bool = True
    ) -> Solution:
        """Fit the overlap from `w`, which if `project` first loses what the overlap cannot see."""
        data, penalty, cone = self.data, self.penalty, known.cone
        if known.directions or not project:
            data, w = known.overlap(), w - w[0] * cone.pinned[0]
            if not known.generic.w[cone.signs != 0].any():  # else this could break a bound
                space = known.space
                penalty = penalty.freezing(cone.pinned | space.dependent)
                if project:
                    unseen = space.through(at_centre(w, space.centre)).w
                    w = w - at_centre(unseen, -space.centre)
        return self._solve(data, penalty, replace(self.settings, persist=persist), w)

    def _fit_ridge(self, known: Separation) -> Floats:
        spreads = slot_spreads(self.data)
        one_row = self.data.objective(False).total_weight / self.data.n_rows
        penalty = replace(self.penalty, l2=self.penalty.l2 + RIDGE * one_row * spreads[1:] ** 2)
        settings = replace(self.settings, tol=RIDGE_TOL, persist=True)
        zeros = np.zeros(known.cone.free.shape)
        return self._solve(known.overlap(), penalty, settings, zeros).w

    def _solve(self, data: Data, penalty: Penalty, settings: Settings, w: Floats) -> Solution:
        """Columns that are frozen at zero are left out, so that the Hessian is small."""
        settings = replace(settings, max_iter=settings.max_iter - self.n_iter)
        if penalty.frozen is None or not isinstance(data, LocalData):
            solution = solve(data, penalty, settings, w)
        else:
            columns = np.flatnonzero((~penalty.frozen | (w != 0))[:, 1:].any(axis=0))
            smaller = data.take_columns(columns), penalty.take_columns(columns)
            solution = solve(*smaller, settings, w.take(slots_of(columns), axis=1))
            solution = solution.widened(columns, data.n_columns)
        self.n_iter += solution.n_iter
        return solution

    def _go_to_limit(
        self, known: Separation, overlap: Solution, drifted: Solution | None
    ) -> tuple[Mask, Solution]:
        separated, shares = _finite_classes(known)

        def recentred(w: Floats) -> Floats:
            return np.asarray(w - (shares * w).sum(axis=0))

        infimum = overlap.loss + self.penalty.value(overlap.w[:, 1:])
        enough = infimum * (1 + self.settings.tol) + 1e-15 * self.data.objective(False).total_weight
        ways = replace(known, directions=tuple(map(recentred, known.directions)))
        best = _evaluated(self.data, overlap, ways.to_limit(recentred(overlap.w), LIMIT_MARGIN))
        if self._value(best) <= enough:
            return separated, best
        # Rounding error in the directions has moved the overlap. A refit undoes most of that, and
        # a shorter way makes less; or the fit that drifted towards the limit may be nearer to it.
        points = [best.w] + ([drifted.w] if drifted else [])
        for margin in (LIMIT_MARGIN, 0.75 * LIMIT_MARGIN, 0.5 * LIMIT_MARGIN):
            w = ways.to_limit(recentred(overlap.w), margin)
            points += [w, self._fit(known, w, project=False).w]
        fits = [_evaluated(self.data, overlap, recentred(w)) for w in points]
        return separated, next(
            (fit for fit in fits if self._value(fit) <= enough), min(fits, key=self._value)
        )

    def _value(self, solution: Solution) -> float:
        return solution.loss + self.penalty.value(solution.w[:, 1:])


def complete_limit(data: Data, penalty: Penalty, solution: Solution) -> Solution | None:
    """The solution scaled to its limit, if it puts every row on the right side."""
    if not data.total(_is_right, solution.w, combine=np.logical_and):
        return None
    separation = Separation(
        data.mapped(_all_separated), free_cone(penalty, solution.w), (solution.w,)
    )
    w = separation.to_limit(solution.w, LIMIT_MARGIN)
    return _evaluated(data, replace(solution, status=CONVERGED), w)


def _is_right(part: LocalData, w: Floats) -> bool:
    pairs = Pairs(part)
    raised = (pairs.states == OVERLAPPING) & (pairs.margins(w) > 0)
    return bool(raised.sum() == np.count_nonzero(pairs.weights) * (len(part.classes) - 1))


def _all_separated(part: LocalData) -> Pairs:
    pairs = Pairs(part)
    return pairs.marking(pairs.states == OVERLAPPING, 1)


def _evaluated(data: Data, solution: Solution, w: Floats) -> Solution:
    return replace(solution, w=w, loss=data.objective(False).loss_gradient(w)[0])


def _finite_classes(known: Separation) -> tuple[Mask, Floats]:
    """What has no finite estimate, and each class's share in the mean that is to be zero.

    Only differences between classes are estimated. In each column, the largest group of classes
    whose differences are finite counts as finite, and the others as separated from it.
    """
    (moves, errors, _), cone = uncentred(known.generic), known.cone
    if len(moves) == 1:
        return moves != 0, np.zeros(moves.shape)
    together = np.abs(moves[:, None] - moves) <= errors[:, None] + errors
    finite = together[together.sum(axis=1).argmax(axis=0), :, np.arange(moves.shape[1])].T
    finite &= finite.sum(axis=0) > 1
    separated = np.where((cone.free | cone.pinned).all(axis=0), ~finite, moves != 0)
    return separated, finite * cone.pinned[0] / np.maximum(finite.sum(axis=0), 1)
