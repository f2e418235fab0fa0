"""Profile likelihood (Venzon and Moolgavkar, 1988): hold one parameter, and refit the others.

A refit's root deviance, sqrt(2 * its loss above the estimate's), is nearly linear in the held
value. So are the other parameters, so one secant gives the next value and a warm start.
"""

import math
from collections.abc import Callable, Iterator

import numpy as np
from scipy.special import ndtr
lazy from scipy.optimize import brentq

from .._base.types import Floats, Mask
from .._base.warnings import ConvergenceWarning, warn
from .._estimating.firth import Modes
from .._estimating.refits import Likelihood, Point, Refits, Slot
from .._problem.data import Data
from .optimum import Optimum

# These decide how right a limit is.
MISS_PRODUCT = 1e-7  # of the last two misses in root deviance, which bounds the secant's next
LEAST_MISS = 1e-2  # that the earlier of the two counts for
BISECTION_TOL = 1e-9  # of a separated parameter's limit
MAX_RETREAT = 2.0**12  # in log-odds; a profile that is still flat there is taken to stay so
WELL_INSIDE = 0.01  # in root deviance: a mode nearer the limit than this leaves no room to step
APART = 0.1  # in standard errors: a nearer mode is the estimate itself
MAX_REFITS = 60

MAX_GROWTH = 4  # of a step over the last; beyond it a secant is too short to trust


class FiniteProfile:
    """Of a parameter with a finite estimate. Others follow it as their covariances with it say."""

    def __init__(self, refits: Refits, slot: Slot, root: Floats, modes: Modes) -> None:
        covariances = np.einsum("m,mkj->kj", root[:, slot[0], slot[1]], root)
        self.tangent = covariances / math.sqrt(covariances[slot])  # for a standard error
        self.refits, self.slot, self.modes = refits, slot, modes
        self.rivals: list[Floats] = []  # the last two modes to change places
        self.converged = True

    def limit(self, w: Floats, side: int, target: float) -> float:
        """The furthest value on that `side` of the estimate `w` whose root deviance is `target`."""
        plausible = [mode for mode in self.modes.found if mode.root_deviance < target - WELL_INSIDE]
        beyond = [mode for mode in plausible if side * self._distance(w, mode.w) > APART]
        origin = max(beyond, key=lambda mode: side * mode.w[self.slot], default=Point(w, 0.0))
        limit, last = self._cross(origin, side, target, self.refits.maximise)
        if self._best(last) is not last or math.isnan(limit):
            limit, last = self._cross(origin, side, target, self._search)
        self.converged &= last.converged and not math.isnan(limit)
        return limit

    def p_value(self, w: Floats) -> float:
        """Of the likelihood ratio for holding the parameter at zero."""
        null = self._search(self._slid(w, 0.0))
        self.converged &= null.converged
        return float(2 * ndtr(-null.root_deviance))

    def _cross(
        self, origin: Point, side: int, target: float, refit: Callable[[Floats], Point]
    ) -> tuple[float, Point]:
        """Where the root deviance reaches `target`, or NaN; and the last refit on the way there."""
        tangent = side * self.tangent
        position, inside, outside = 0.0, 0.0, math.inf  # in standard errors from the origin
        last, proposal, rate = origin, target - origin.root_deviance, tangent
        for _ in range(MAX_REFITS):
            step = proposal - position
            point = refit(last.w + step * rate)
            if point.excess == math.inf:  # a shorter step will give a better start
                proposal, rate = position + step / 2, tangent
                continue
            miss = target - point.root_deviance
            inside, outside = (proposal, outside) if miss > 0 else (inside, proposal)
            slope = (point.root_deviance - last.root_deviance) / step
            ahead = proposal + miss / slope if slope > 0 else math.inf
            earlier_miss = max(abs(target - last.root_deviance), abs(miss), LEAST_MISS)
            if abs(miss) * earlier_miss < MISS_PRODUCT:
                distance = ahead if abs(ahead - proposal) < abs(step) else proposal
                return float(origin.w[self.slot] + distance * tangent[self.slot]), point
            last, rate, position = point, (point.w - last.w) / step, proposal
            furthest = outside if outside < math.inf else MAX_GROWTH * inside
            proposal = ahead if inside < ahead < furthest else (inside + furthest) / 2
            if abs(proposal - position) > MAX_GROWTH * abs(step):
                rate = tangent
            if proposal == position:
                break
        return math.nan, last

    def _search(self, start: Floats) -> Point:
        return self._best(self.refits.maximise(start))

    def _best(self, point: Point) -> Point:
        """The most likely mode to be found that agrees with `point` at the slot."""
        while self.modes.moves:
            starts = [*self.rivals, 2 * point.w, *(point.w + move for move in self.modes.moves)]
            slid = (self._slid(w, point.w[self.slot]) for w in starts)
            if (best := self.refits.multistart(point, slid)[0]) is point:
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

    def __init__(self, refits: Refits, slot: Slot, unit: float, origin: Floats) -> None:
        self.refits, self.slot, self.unit, self.origin = refits, slot, unit, origin
        self.earlier: list[Floats] = []
        self.converged = True

    def limit(self, target: float) -> float:
        """The one that may be finite."""
        advancing = self._overshoot(0.0, target) > 0
        near, far = 0.0, 1.0 if advancing else -1.0
        while (self._overshoot(far, target) > 0) == advancing:
            near, far = far, 2 * far
            if not -MAX_RETREAT <= far <= 2.0**MAX_REFITS:
                self.converged &= not advancing
                return math.nan if advancing else -self.unit * math.inf
        root = brentq(self._overshoot, near, far, (target,), BISECTION_TOL, BISECTION_TOL)
        return self.unit * float(root)

    def _overshoot(self, position: float, target: float) -> float:
        """Separated rows stay so as a point is scaled, so earlier ones make good starts."""
        value, slot = position * self.unit, self.slot
        cold = self.origin.copy()
        cold[slot] = value
        scaled = (w * (value / w[slot]) for w in self.earlier if w[slot] * value > 0)
        point = self.refits.maximise(min([cold, *scaled], key=self.refits.loss))
        self.earlier.append(point.w)
        overshoot = point.root_deviance - target
        self.converged &= point.converged or overshoot < 0  # more steps only lower it
        return overshoot


def profile(optimum: Optimum, root: Floats, modes: Modes, target: float) -> dict[str, Floats]:
    """Lower and upper limits and, for a Firth fit, p-values; each shaped like `w`.

    An ordinal model's thresholds are left NaN.
    """
    data, w, layout = optimum.data, optimum.w, optimum.data.layout
    lower, upper, p_value = layout.zeros(3) + np.nan
    failed, wanted = layout.zeros(dtype=bool), layout.mask(data.family.name != "ordinal", True)
    for slot, refits in _holding_each(
        optimum, optimum.overlap, optimum.free, optimum.finite & wanted
    ):
        refits.least = refits.loss(w)
        finite = FiniteProfile(refits, slot, root, modes)
        lower[slot], upper[slot] = (finite.limit(w, side, target) for side in (-1, 1))
        if optimum.firth:
            p_value[slot] = finite.p_value(w)
        failed[slot] = not finite.converged
    if optimum.separation is not None:
        slopes = 1 / layout.slopes(data.scales())  # each moves the log-odds by about 1
        sizes = layout.join(np.abs(optimum.centre * slopes).max(initial=1), slopes)
        units = np.copysign(sizes, optimum.separation.direction)
        for slot, refits in _holding_each(
            optimum, data, optimum.modelled, optimum.separated & wanted
        ):
            refits.least = optimum.loss
            separated = SeparatedProfile(refits, slot, units[slot], layout.origin())
            limit, infinity = separated.limit(target), units[slot] * np.inf
            lower[slot], upper[slot] = (limit, infinity) if infinity > 0 else (infinity, limit)
            failed[slot] = not separated.converged
    if failed.any():
        warn(
            f"The profile of {data.describe(failed)} did not converge, so its limits may be "
            'wrong. Centre X\'s columns, or use intervals="wald"',
            ConvergenceWarning,
        )
    return {"lower": lower, "upper": upper} | ({"p_value": p_value} if optimum.firth else {})


def _holding_each(
    optimum: Optimum, data: Data, free: Mask, wanted: Mask
) -> Iterator[tuple[Slot, Refits]]:
    """Each wanted parameter, and refits of the other free ones."""
    likelihood = Likelihood(data, free, optimum.firth)
    for k, j in np.argwhere(wanted).tolist():
        yield (k, j), Refits(likelihood, (k, j))
