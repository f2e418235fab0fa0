"""Aliasing and separation beside absorbed effects, with no matrix of the levels squared.

The steps are those of `search`: fit, find separated rows, and fit the others, which overlap. But
the overlap's null space may have a dimension for each level, so a direction of recession is found
by projecting a drifting fit on it, and is then checked in every row.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import starmap
from typing import NamedTuple

import numpy as np
lazy from scipy.linalg import solve_triangular
lazy from scipy.sparse import csr_array
lazy from scipy.sparse.csgraph import connected_components

from .._base.types import Floats, Mask
from .._native import core
from .._problem.data import LocalData
from .._problem.design import Dense
from .._problem.penalty import ElasticNet, Penalty
from .._solving.joint import Joint
from .._solving.newton import STALLED, Settings, Solution
from .estimate import Estimate
from .search import SHORTFALL
from .separation import CANDIDATE_MARGIN, LIGHT, LIMIT_MARGIN, OVERSHOOT
from .within import Effects, Span, solve_effects

LEAST_RISE = 1e-6  # of the terms of a row's predictor; less may be the projection's error
CERTAIN_MARGIN = 30.0  # a row beyond it weighs too little for a fit to show whether it is separated
NO_LOSS = core.Verdict.NO_LOSS
MOST_CANCELLATION = 1e4  # in log-odds; effects that differ by so much lose four digits
MAX_PROJECTIONS = 30  # of one guess; each returns some candidates to the overlap
FURTHER_STEPS = 3  # after a fit has drifted: what they change is nearly a direction of recession


class Recession(NamedTuple):
    direction: Floats  # in the joint parameters
    rows: Mask  # whose margins it raises


def by_cycles(joint: Joint) -> Recession | None:
    """The rows that the two largest factors separate by themselves. This test is exact.

    Give each level of the first a height equal to its effect's move, and each of the second minus
    that. An event needs its first level no lower than its second, and a non-event no higher. Rows
    on a cycle of such inequalities overlap, and the others are separated.
    """
    response, (first, second, *_) = joint.rows.response, joint.absorbed.by_size
    ends = np.array([first.codes, second.codes + len(first.levels)])
    counted, count = response.row_weights > 0, joint.absorbed.spans[1].stop
    low, high = np.hstack(
        [ends[::-1, counted & (response.y > 0)], ends[:, counted & (response.y < 1)]]
    )
    graph = csr_array((np.ones(len(low), bool), (low, high)), shape=(count, count))
    n_components, component = connected_components(graph, connection="strong")
    if not (rows := counted & (component[ends[0]] != component[ends[1]])).any():
        return None
    across, heights = component[low] != component[high], np.zeros(n_components)
    low, high = component[low[across]], component[high[across]]
    while (unmet := heights[high] <= heights[low]).any():
        np.maximum.at(heights, high[unmet], heights[low[unmet]] + 1)
    moves = np.zeros(joint.absorbed.n_levels)
    moves[:count] = heights[component] - heights[np.bincount(component).argmax()]
    moves[joint.absorbed.spans[1]] *= -1
    return Recession(joint.join(np.zeros(joint.rows.n_columns), moves), rows)


class Diagnosis:
    """`joint` and `span` are those of the rows that are not known to be separated."""

    def __init__(self, whole: Joint, penalty: Penalty, settings: Settings, wary: Settings) -> None:
        self.whole = self.joint = whole
        self.penalty, self.settings, self.wary = penalty, settings, wary
        self.given, rows = penalty, whole.rows
        self.last: Solution | None = None  # with the steps and the work of all so far
        self.sides = np.where(rows.response.y > 0, 1.0, -1.0)  # the sign of a margin
        self.movable, self.signs = penalty.unpenalised(rows.n_columns), np.zeros(rows.n_columns)
        if penalty.lower is not None and penalty.upper is not None:
            self.movable &= np.isinf(penalty.upper - penalty.lower)
            self.signs = 1.0 * np.isfinite(penalty.lower) - np.isfinite(penalty.upper)
        self.span = Span(rows, self.movable & (self.signs == 0))
        self.aliased = self.span.dependent
        self.movable &= ~self.aliased
        self.found: list[Recession] = []

    def estimate(self, first: Solution | Recession) -> Estimate:
        """Given a fit of all the rows, or some that are known to be separated."""
        if isinstance(first, Recession):
            self._accept(first)
            solution = self._fit(self.wary, None)
        else:
            self.last = first
            solution = self._fit(self.wary, None if self.aliased.any() else first.w)
        followed = self.undecided = False
        while not self._is_final(solution):
            if any(starmap(self._separates, self._guesses(solution))):
                is_far = np.abs(self.joint.effects(solution.w)).max() > MOST_CANCELLATION
                solution, followed = self._fit(self.wary, None if is_far else solution.w), False
            elif followed or solution.converged:
                self.undecided = self._is_lost(solution)
                break
            else:  # perhaps towards a finite optimum
                solution, followed = self._fit(self.settings, solution.w), True
        if self.settings.tol < self.wary.tol and solution.converged and not followed:
            solution = self._fit(self.settings, solution.w)
        return self._result(solution)

    def again(self, penalty: Penalty) -> Estimate:
        """At another strength of the same penalty."""
        assert self.last is not None
        start, self.last = self.last.w, None
        self.penalty = replace(penalty, lower=self.penalty.lower, upper=self.penalty.upper)
        return self._result(self._fit(self.settings, start))

    def _is_final(self, solution: Solution) -> bool:
        if solution.converged and solution.reason is not NO_LOSS:
            return solution.full_rank or not self.movable.any()
        has_rows = self.joint.rows.response.row_weights.any()
        return not has_rows or solution.n_iter >= self.settings.max_iter

    def _result(self, solution: Solution) -> Estimate:
        if not (self.movable | self.aliased).all():
            solution = self.joint.refine(self._frozen(), self.settings, solution)
        self.last, whole = solution, self.whole
        limit = self._limit(solution) if self.found else solution
        return Estimate(
            whole.of_slopes(limit),
            self._marks(self.aliased) if self.aliased.any() else None,
            self._marks(self.separated) if self.found else None,
            overlap=whole.of_slopes(solution) if self.found else None,
            undecided=self.undecided,
            effects=Effects(whole, limit.w, self.joint, self.span, self._direction()),
        )

    def _fit(self, settings: Settings, start: Floats | None) -> Solution:
        """Of the overlap, with its dependent columns at zero."""
        joint, span, taken = self.joint, self.span, self.last.n_iter if self.last else 0
        left = replace(settings, max_iter=min(settings.max_iter, self.settings.max_iter - taken))
        start = joint.first_guess() if start is None else self._without_relations(start)
        if len(span.kept) and self.penalty.smooth and (self.movable | self.aliased).all():
            solution = _fit_orthonormal(joint, span, left, start)
        else:
            solution = joint.solve(self._frozen(), left, start)
        self.last = solution.after(self.last)
        return self.last

    def _frozen(self) -> Penalty:
        return self.penalty.freezing(self._marks(self.span.dependent), self.joint.rows.layout)

    def _without(self, rows: Mask) -> LocalData:
        return self.joint.rows.with_response(self.joint.rows.response.reweighted(~rows))

    def _without_relations(self, w: Floats) -> Floats:
        slopes = self.span.through(self.joint.slopes(w))
        return w - self.joint.join(slopes, *self.span.cancelling(slopes))

    def _margins(self, w: Floats, offset: bool = True) -> Floats:
        given = self.whole.rows.response.offset if offset else None
        return self.whole.data.predictors(w, given)[:, 0] * self.sides

    def _guesses(self, solution: Solution) -> Iterator[tuple[Floats, Mask]]:
        """A guess at a direction of recession, and the rows that it may separate."""
        response, w = self.joint.rows.response, solution.w
        weights, margins = response.row_weights, self._margins(w)
        pure = (weights > 0) & ((response.y == 0) | (response.y == 1))
        with np.errstate(all="ignore"):
            least = np.fmin(CANDIDATE_MARGIN, np.log(weights / (LIGHT * solution.bound)))
        candidates = pure & (margins > least)
        yield w, candidates
        further = self._fit(
            replace(self.wary, tol=0.0, max_iter=FURTHER_STEPS, follow_recession=True), w
        ).w
        yield further - w, candidates
        yield further, candidates

    def _separates(self, way: Floats, candidates: Mask) -> bool:
        """Whether part of the guess raises some candidates' margins, and moves no other row."""
        movable = self.movable.copy()
        for _ in range(MAX_PROJECTIONS):
            if not candidates.any():
                break
            direction = self._projected(way, Span(self._without(candidates), movable))
            if (blocked := self.joint.slopes(direction) * self.signs < 0).any():
                movable &= ~blocked
                continue
            rises = self._margins(direction, offset=False)
            failed = candidates & (rises <= LEAST_RISE * self._typical_size(way, candidates))
            if not failed.any():
                self._accept(Recession(direction, candidates))
                return True
            candidates = candidates & ~failed
        return False

    def _typical_size(self, way: Floats, candidates: Mask) -> float:
        return float(np.median(np.abs(self._margins(way, offset=False)[candidates])))

    def _projected(self, way: Floats, span: Span) -> Floats:
        """The direction that moves no row of `span`, and agrees with `way` where that allows."""
        joint = self.joint
        slopes = span.through(joint.slopes(way))
        effects = joint.effects(way).copy()
        direction = joint.join(slopes, effects, joint.data.layout.intercepts(way)[0])
        # What is left out of the slopes is left to the effects, as at a typical row.
        left_out = (joint.slopes(way) - slopes) @ joint.objective.centre[: len(slopes)]
        joint.data.layout.intercepts(direction)[:] += left_out
        for _ in range(2):
            moves = joint.data.predictors(direction)[:, 0] * span.presence
            joint.effects(direction)[:] -= solve_effects(span.rows, span.presence, moves)
        return direction

    def _accept(self, recession: Recession) -> None:
        """A bound that the direction leaves behind no longer counts."""
        self.found.append(recession)
        if (released := self.signs * self.joint.slopes(recession.direction) > 0).any():
            lower, upper = self.penalty.lower, self.penalty.upper
            assert lower is not None and upper is not None
            lower, upper = np.where(released, -np.inf, lower), np.where(released, np.inf, upper)
            self.penalty = replace(self.penalty, lower=lower, upper=upper)
            self.signs = np.where(released, 0, self.signs)
        overlap = self._without(recession.rows)
        self.joint = Joint(overlap)
        self.span = Span(overlap, (self.movable | self.aliased) & (self.signs == 0))
        open_ended = self.span.relations[~self.aliased[self.span.dependent]]
        self.separated = open_ended.any(axis=0)

    def _direction(self) -> Floats | None:
        """Of the slopes, along which every separated row's margin rises."""
        if not self.found:
            return None
        return self.whole.slopes(self._to_limit(self.whole.data.layout.zeros(), 1.0, False))

    def _to_limit(self, w: Floats, margin: float, offset: bool) -> Floats:
        for direction, rows in reversed(self.found):
            shortfalls = margin - self._margins(w, offset)[rows]
            length = (shortfalls / self._margins(direction, False)[rows]).max(initial=0)
            if self.given.lower is not None and self.given.upper is not None:
                moves, slopes = self.whole.slopes(direction), self.whole.slopes(w)
                gaps = np.clip(slopes, self.given.lower, self.given.upper) - slopes
                length = np.max(gaps[moves != 0] / moves[moves != 0], initial=length)
            w = w + OVERSHOOT * length * direction
        return w

    def _limit(self, overlap: Solution) -> Solution:
        """Finite parameters whose predictions are at their limits."""
        objective, w = self.whole.objective, self._to_limit(overlap.w, LIMIT_MARGIN, True)
        loss = objective.loss_gradient(self.whole.data.layout.at_centre(w, objective.centre))[0]
        allowed = SHORTFALL * (overlap.loss + objective.total_weight / self.whole.rows.n_rows)
        reason = overlap.reason if loss - overlap.loss <= allowed else STALLED
        return replace(overlap, w=w, loss=loss, reason=reason)

    def _is_lost(self, solution: Solution) -> bool:
        """Whether only rows that are predicted almost perfectly determine some free slope."""
        y = self.joint.rows.response.y
        certain = (self._margins(solution.w) > CERTAIN_MARGIN) & (y % 1 == 0)
        columns = self.movable & (self.signs == 0)
        return bool((Span(self._without(certain), columns).dependent & ~self.span.dependent).any())

    def _marks(self, columns: Mask) -> Mask:
        return self.whole.rows.layout.mask(False, columns)


def _fit_orthonormal(joint: Joint, span: Span, settings: Settings, w: Floats | None) -> Solution:
    """Without a penalty, fit a basis of what the effects leave of the columns, which is as well
    conditioned as can be. Then change back, and refit the effects if that has cost them digits."""
    kept, inverse = span.columns[span.kept], solve_triangular(span.root, np.eye(len(span.root)))
    other = Joint(joint.rows.with_design(Dense(span.within.values[:, span.kept] @ inverse)))
    if w is not None:
        effects, intercept = span.cancelling(-joint.slopes(w))
        intercept += joint.data.layout.intercepts(w)[0]
        w = other.join(span.root @ joint.slopes(w)[kept], joint.effects(w) + effects, intercept)
    solution, slopes = other.solve(ElasticNet(), settings, w), np.zeros(joint.rows.n_columns)
    slopes[kept] = inverse @ other.slopes(solution.w)
    effects, intercept = span.cancelling(slopes)
    intercept += other.data.layout.intercepts(solution.w)[0]
    w = joint.join(slopes, other.effects(solution.w) + effects, intercept)
    if not solution.converged or np.abs(effects).max() < MOST_CANCELLATION:
        return replace(solution, w=w)
    held = ElasticNet(frozen=joint.rows.layout.mask(False, True))
    polished = joint.solve(held, replace(settings, follow_recession=True), w)
    return replace(solution, w=polished.w, loss=polished.loss)
