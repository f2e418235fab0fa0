"""Profile likelihood: hold one parameter, and refit the others.

A point's height is the square root of twice its loss above the least. That is nearly linear in the
held value, and so are the other parameters, so one secant gives the next value and a warm start.
"""

import math
from collections.abc import Iterator

import numpy as np
from scipy.special import ndtr

from .._checks import Floats, Mask, listing
from .._data import Data, at_centre
from .._estimate import CONVERGED
from .._native import core
from .._penalty import Penalty
from .._solve import LEAST_TOL, Settings, run
from .._warnings import ConvergenceWarning, warn
from .coordinates import Coordinates, for_intercepts, unchanged
from .problem import Problem

Slot = tuple[int, int]

# An excess loss e moves a limit by about e / 2 standard errors.
REFIT = Settings(tol=10 * LEAST_TOL, slack=1e-9)
SETTLED = 1e-7  # the product of the last two misses in height, which bounds the secant's next
MAX_REFITS = 60
MAX_RETREAT = 2.0**12  # in scores; a profile that is still flat there is taken to stay so


class Likelihood:
    """The objective that the estimate minimises, and its value there."""

    def __init__(self, problem: Problem, coordinates: Coordinates, free: Mask) -> None:
        self.coordinates, self.free = coordinates, free
        self.objective = coordinates.data.objective(coordinates.centred)
        if problem.firth:
            self.objective = core.FirthObjective(self.objective, coordinates.mask(free)[0])
        self.least = self.loss(problem.w)

    def loss(self, w: Floats) -> float:
        point = at_centre(w @ self.coordinates.inward, self.objective.centre)
        return float(self.objective.loss_gradient(point)[0])


class Profile:
    """Refits with one parameter held, which share a solver and its curvature."""

    def __init__(self, likelihood: Likelihood, slot: Slot) -> None:
        free = likelihood.free.copy()
        free[slot] = False
        penalty = Penalty(frozen=~likelihood.coordinates.mask(free)).compile(likelihood.objective)
        self.solver = core.Solver(likelihood.objective, penalty)
        self.likelihood, self.slot = likelihood, slot
        self.warm, self.converged = False, True

    def refit(self, start: Floats) -> tuple[Floats, float]:
        """The best point that agrees with `start` at the slot, and its height."""
        coordinates = self.likelihood.coordinates
        solution = run(self.solver, coordinates.data, REFIT, start @ coordinates.inward, self.warm)
        self.warm = True
        self.converged &= solution.status == CONVERGED
        height = math.sqrt(2 * max(solution.loss - self.likelihood.least, 0))
        return solution.w @ coordinates.outward, height

    def limit(self, w: Floats, tangent: Floats, target: float) -> float:
        """Where the height reaches `target`, leaving `w` at a rate of `tangent` per unit of it."""
        slot, unit = self.slot, float(tangent[self.slot])
        origin, inside, outside = float(w[slot]), 0.0, math.inf  # in standard errors
        position, height, proposal, rate = 0.0, 0.0, target, tangent
        for _ in range(MAX_REFITS):
            step = proposal - position
            point, new_height = self.refit(w + step * rate)
            miss = target - new_height
            inside, outside = (proposal, outside) if miss > 0 else (inside, proposal)
            slope = (new_height - height) / step
            ahead = proposal + miss / slope if slope > 0 else math.inf
            if abs(miss) * max(abs(target - height), abs(miss), 1e-2) < SETTLED:
                return origin + unit * (ahead if abs(ahead - proposal) < abs(step) else proposal)
            w, rate, position, height = point, (point - w) / step, proposal, new_height
            furthest = outside if outside < math.inf else 4 * inside
            proposal = ahead if inside < ahead < furthest else (inside + furthest) / 2
            if abs(proposal - position) > 4 * abs(step):  # too far to trust so short a secant
                rate = tangent
            if proposal == position:
                break
        self.converged = False
        return math.nan

    def limit_from_infinity(self, unit: float, target: float) -> float:
        """The one finite limit, if any, of a parameter whose estimate has the sign of `unit`."""
        from scipy.optimize import brentq

        points: list[Floats] = []

        def excess(position: float) -> float:
            """Separated rows stay so as a point is scaled, so earlier ones make good starts."""
            value, slot, sure = position * unit, self.slot, self.converged
            cold = np.zeros(self.likelihood.free.shape)
            cold[slot], self.warm = value, False
            scaled = (w * (value / w[slot]) for w in points if w[slot] * value > 0)
            point, height = self.refit(min([cold, *scaled], key=self.likelihood.loss))
            points.append(point)
            if height < target:  # more steps could only have lowered it
                self.converged = sure
            return height - target

        advancing = excess(0.0) > 0
        near, far = 0.0, 1.0 if advancing else -1.0
        while (excess(far) > 0) == advancing:
            near, far = far, 2 * far
            if not -MAX_RETREAT <= far <= 2.0**MAX_REFITS:
                self.converged &= not advancing
                return math.nan if advancing else -unit * math.inf
        return unit * float(brentq(excess, near, far, xtol=1e-9, rtol=1e-9))


def profile(problem: Problem, root: Floats, target: float) -> tuple[Floats, Floats, Floats]:
    """Lower and upper limits and, for a Firth fit, p-values; each shaped like `w`."""
    lower, upper, p_value = np.full((3, *problem.w.shape), np.nan)
    failed = np.zeros(problem.w.shape, bool)
    for slot, refits in _profiles(problem, problem.overlap, problem.free, problem.finite):
        covariances = np.einsum("m,mkj->kj", root[:, slot[0], slot[1]], root)
        tangent = covariances / math.sqrt(covariances[slot])
        lower[slot] = refits.limit(problem.w, -tangent, target)
        upper[slot] = refits.limit(problem.w, tangent, target)
        if problem.firth:
            start = problem.w - tangent * (problem.w[slot] / tangent[slot])
            start[slot] = 0
            p_value[slot] = 2 * ndtr(-refits.refit(start)[1])
        failed[slot] = not refits.converged
    if problem.separation is not None:
        sizes = np.append(problem.distances().max(), 1 / problem.spread()[1:])
        units = np.copysign(sizes, problem.separation.direction)
        for slot, refits in _profiles(problem, problem.data, problem.modelled, problem.separated):
            limit, infinity = refits.limit_from_infinity(units[slot], target), units[slot] * np.inf
            lower[slot], upper[slot] = (limit, infinity) if infinity > 0 else (infinity, limit)
            failed[slot] = not refits.converged
    _report(problem, failed)
    return lower, upper, p_value


def _profiles(
    problem: Problem, data: Data, free: Mask, wanted: Mask
) -> Iterator[tuple[Slot, Profile]]:
    """A profile for each wanted parameter."""
    intercepts = wanted & (np.arange(wanted.shape[1]) == 0)
    groups = [(wanted & ~intercepts, unchanged(data, problem.intercept))]
    if intercepts.any():
        groups.append((intercepts, for_intercepts(problem, data, free)))
    for slots, coordinates in groups:
        likelihood = Likelihood(problem, coordinates, free)
        for k, j in np.argwhere(slots).tolist():
            yield (k, j), Profile(likelihood, (k, j))


def _report(problem: Problem, failed: Mask) -> None:
    if failed.any():
        names = list(map(problem.label, np.flatnonzero(failed.any(axis=0))))
        warn(
            f"The profile of {listing(names)} did not converge, so its limits may be wrong. "
            'Centre X\'s columns, or use intervals="wald"',
            ConvergenceWarning,
        )
