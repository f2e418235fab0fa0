"""Profile likelihood: hold one parameter, and refit the others.

A refit's height is nearly linear in the held value, and so are the other parameters, so one secant
gives the next value and a warm start.
"""

import math
from collections.abc import Callable, Iterator

import numpy as np
from scipy.special import ndtr

from .._base.messages import listing
from .._base.types import Floats, Mask
from .._base.warnings import ConvergenceWarning, warn
from .._problem.data import Data, slot_spreads
from .coordinates import for_intercepts, unchanged
from .peaks import Peaks
from .problem import Problem
from .refits import Likelihood, Point, Refits

Slot = tuple[int, int]

SETTLED = 1e-7  # the product of the last two misses in height, which bounds the secant's next
MAX_REFITS = 60
MAX_RETREAT = 2.0**12  # in scores; a profile that is still flat there is taken to stay so


class FiniteProfile:
    """Of a parameter with a finite estimate. Others follow it as their covariances with it say."""

    def __init__(self, refits: Refits, slot: Slot, root: Floats, peaks: Peaks) -> None:
        covariances = np.einsum("m,mkj->kj", root[:, slot[0], slot[1]], root)
        self.tangent = covariances / math.sqrt(covariances[slot])  # for a standard error
        self.refits, self.slot, self.peaks = refits, slot, peaks
        self.rivals: list[Floats] = []  # the last two peaks to change places
        self.converged = True

    def limit(self, w: Floats, side: int, target: float) -> float:
        """The furthest value on that `side` of the estimate `w` whose height is `target`."""
        plausible = [peak for peak in self.peaks.found if peak.height < target - 0.01]
        beyond = [peak for peak in plausible if side * self._distance(w, peak.w) > 0.1]
        origin = max(beyond, key=lambda peak: side * peak.w[self.slot], default=Point(w, 0.0))
        limit, last = self._cross(origin, side, target, self.refits.climb)
        if self._best(last) is not last or math.isnan(limit):
            limit, last = self._cross(origin, side, target, self._search)
        self.converged &= last.converged and not math.isnan(limit)
        return limit

    def p_value(self, w: Floats) -> float:
        """Of the likelihood ratio for holding the parameter at zero."""
        null = self._search(self._slid(w, 0.0))
        self.converged &= null.converged
        return float(2 * ndtr(-null.height))

    def _cross(
        self, origin: Point, side: int, target: float, refit: Callable[[Floats], Point]
    ) -> tuple[float, Point]:
        """Where the height reaches `target`, or NaN; and the last refit on the way there."""
        tangent = side * self.tangent
        position, inside, outside = 0.0, 0.0, math.inf  # in standard errors from the origin
        last, proposal, rate = origin, target - origin.height, tangent
        for _ in range(MAX_REFITS):
            step = proposal - position
            point = refit(last.w + step * rate)
            if point.excess == math.inf:  # a shorter step will give a better start
                proposal, rate = position + step / 2, tangent
                continue
            miss = target - point.height
            inside, outside = (proposal, outside) if miss > 0 else (inside, proposal)
            slope = (point.height - last.height) / step
            ahead = proposal + miss / slope if slope > 0 else math.inf
            if abs(miss) * max(abs(target - last.height), abs(miss), 1e-2) < SETTLED:
                distance = ahead if abs(ahead - proposal) < abs(step) else proposal
                return float(origin.w[self.slot] + distance * tangent[self.slot]), point
            last, rate, position = point, (point.w - last.w) / step, proposal
            furthest = outside if outside < math.inf else 4 * inside
            proposal = ahead if inside < ahead < furthest else (inside + furthest) / 2
            if abs(proposal - position) > 4 * abs(step):  # too far to trust so short a secant
                rate = tangent
            if proposal == position:
                break
        return math.nan, last

    def _search(self, start: Floats) -> Point:
        return self._best(self.refits.climb(start))

    def _best(self, point: Point) -> Point:
        """The highest peak to be found that agrees with `point` at the slot."""
        while self.peaks.moves:
            starts = [*self.rivals, 2 * point.w, *(point.w + move for move in self.peaks.moves)]
            found = self.refits.scout(self._slid(w, point.w[self.slot]) for w in starts)
            if (best := self.refits.higher(point, found)) is point:
                break
            self.rivals, point = [point.w, best.w], best
        return point

    def _distance(self, start: Floats, end: Floats) -> float:
        return float((end[self.slot] - start[self.slot]) / self.tangent[self.slot])

    def _slid(self, w: Floats, value: float) -> Floats:
        """Along the tangent, until the parameter has that value."""
        moved: Floats = w + self.tangent * ((value - w[self.slot]) / self.tangent[self.slot])
        moved[self.slot] = value
        return moved


class SeparatedProfile:
    """Of a parameter whose estimate is infinite, with the sign of `unit`."""

    def __init__(self, refits: Refits, slot: Slot, unit: float) -> None:
        self.refits, self.slot, self.unit = refits, slot, unit
        self.earlier: list[Floats] = []
        self.converged = True

    def limit(self, target: float) -> float:
        """The one that may be finite."""
        from scipy.optimize import brentq

        advancing = self._overshoot(0.0, target) > 0
        near, far = 0.0, 1.0 if advancing else -1.0
        while (self._overshoot(far, target) > 0) == advancing:
            near, far = far, 2 * far
            if not -MAX_RETREAT <= far <= 2.0**MAX_REFITS:
                self.converged &= not advancing
                return math.nan if advancing else -self.unit * math.inf
        return self.unit * float(brentq(self._overshoot, near, far, (target,), 1e-9, 1e-9))

    def _overshoot(self, position: float, target: float) -> float:
        """Separated rows stay so as a point is scaled, so earlier ones make good starts."""
        value, slot, likelihood = position * self.unit, self.slot, self.refits.likelihood
        cold = np.zeros(likelihood.free.shape)
        cold[slot] = value
        scaled = (w * (value / w[slot]) for w in self.earlier if w[slot] * value > 0)
        point = self.refits.climb(min([cold, *scaled], key=likelihood.loss))
        self.earlier.append(point.w)
        self.converged &= point.converged or point.height < target  # more steps only lower it
        return point.height - target


def profile(
    problem: Problem, root: Floats, peaks: Peaks, target: float
) -> tuple[Floats, Floats, Floats]:
    """Lower and upper limits and, for a Firth fit, p-values; each shaped like `w`."""
    lower, upper, p_value = np.full((3, *problem.w.shape), np.nan)
    failed = np.zeros(problem.w.shape, bool)
    for slot, refits in _holding_each(problem, problem.overlap, problem.free, problem.finite):
        finite = FiniteProfile(refits, slot, root, peaks)
        lower[slot], upper[slot] = (finite.limit(problem.w, side, target) for side in (-1, 1))
        if problem.firth:
            p_value[slot] = finite.p_value(problem.w)
        failed[slot] = not finite.converged
    if problem.separation is not None:
        sizes = np.append(problem.distances().max(), 1 / slot_spreads(problem.data)[1:])
        units = np.copysign(sizes, problem.separation.direction)
        each = _holding_each(problem, problem.data, problem.modelled, problem.separated)
        for slot, refits in each:
            separated = SeparatedProfile(refits, slot, units[slot])
            limit, infinity = separated.limit(target), units[slot] * np.inf
            lower[slot], upper[slot] = (limit, infinity) if infinity > 0 else (infinity, limit)
            failed[slot] = not separated.converged
    _report(problem, failed)
    return lower, upper, p_value


def _holding_each(
    problem: Problem, data: Data, free: Mask, wanted: Mask
) -> Iterator[tuple[Slot, Refits]]:
    """Each wanted parameter, and refits of the other free ones."""
    intercepts = wanted & (np.arange(wanted.shape[1]) == 0)
    groups = [(wanted & ~intercepts, unchanged(data, problem.intercept))]
    if intercepts.any():
        groups.append((intercepts, for_intercepts(problem, data, free)))
    for slots, coordinates in groups:
        likelihood = Likelihood(problem, coordinates, free)
        for k, j in np.argwhere(slots).tolist():
            others = free.copy()
            others[k, j] = False
            yield (k, j), Refits(likelihood, others)


def _report(problem: Problem, failed: Mask) -> None:
    if failed.any():
        names = list(map(problem.label, np.flatnonzero(failed.any(axis=0))))
        warn(
            f"The profile of {listing(names)} did not converge, so its limits may be wrong. "
            'Centre X\'s columns, or use intervals="wald"',
            ConvergenceWarning,
        )
