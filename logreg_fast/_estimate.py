"""Solve, and tell the truth where the minimum is not unique or does not exist."""

from dataclasses import dataclass, replace

import numpy as np

from ._aliasing import find_aliased
from ._checks import Floats, Mask
from ._data import Data, at_centre, refuse_large_hessian
from ._native import core
from ._penalty import Penalty
from ._reductions import solve
from ._separation import (
    Cone,
    Separation,
    affords_every_pair,
    find_separation,
    free_cone,
    is_completely_separated,
)
from ._solve import Settings, Solution, run

CONVERGED, DRIFTING = core.Status.CONVERGED, core.Status.DRIFTING
OUT_OF_ITERATIONS, STALLED = core.Status.OUT_OF_ITERATIONS, core.Status.STALLED
WARY_TOL = 1e-12  # with less, separated rows' losses would sink into rounding error unseen
MAX_PEELS = 20  # each finds separated rows that those before had hidden


@dataclass(slots=True)
class Estimate:
    """A solution and its diagnosis. Masks have a row for each score, intercept first."""

    solution: Solution
    aliased: Mask | None = None
    separated: Mask | None = None
    separation: Separation | None = None
    undiagnosed: bool = False  # there were too many unpenalised parameters to look
    partly_penalised: bool = False  # so a stronger penalty would be no remedy
    rivalled: bool = False  # Firth's likelihood may have a higher peak


def estimate(
    data: Data, penalty: Penalty, settings: Settings, start: Floats | None = None
) -> Estimate:
    if penalty.covers_every_column():
        return Estimate(solve(data, penalty, settings, start))
    wary = Settings(max(settings.tol, WARY_TOL), settings.max_iter, False, 0.0, settings.on_step)
    solution = solve(data, penalty, wary, start)
    if solution.status == CONVERGED and solution.full_rank:
        if settings.tol < wary.tol:
            solution = _continue(data, penalty, settings, solution, solution.w)
        return Estimate(solution)
    free = penalty.unpenalised(data.n_columns)
    if (np.count_nonzero(free) + 1) * data.n_scores > core.MAX_FACTORED:
        return _estimate_undiagnosed(data, penalty, solution)
    result = Estimate(solution, partly_penalised=not free.all())
    if not solution.full_rank:
        penalty = _resolve_aliasing(data, penalty, wary, result)
    drifted = DRIFTING in (solution.status, result.solution.status)
    if drifted or (penalty.smooth and not result.solution.full_rank):
        _resolve_separation(data, penalty, wary, result)
    return result


def _continue(
    data: Data, penalty: Penalty, settings: Settings, previous: Solution, start: Floats | None
) -> Solution:
    budget = replace(settings, max_iter=settings.max_iter - previous.n_iter)
    solution = solve(data, penalty, budget, start)
    return replace(solution, n_iter=previous.n_iter + solution.n_iter)


def _resolve_aliasing(
    data: Data, penalty: Penalty, settings: Settings, result: Estimate
) -> Penalty:
    """Refit with any aliased columns at zero, and return the penalty that keeps them there."""
    free = penalty.unpenalised(data.n_columns)
    if penalty.lower is not None and penalty.upper is not None:
        free &= np.isinf(penalty.lower) & np.isinf(penalty.upper)
    if penalty.frozen is not None:
        free &= ~penalty.frozen[:, 1:].all(axis=0)
    aliased = find_aliased(data, np.flatnonzero(free), penalty.intercept)
    if aliased.any():
        penalty, result.aliased = penalty.freezing(aliased), aliased
        start = None if result.solution.w[aliased].any() else result.solution.w
        result.solution = _continue(data, penalty, settings, result.solution, start)
    return penalty


def _resolve_separation(data: Data, penalty: Penalty, settings: Settings, result: Estimate) -> None:
    """Fit the overlapping rows, and take the separated ones to their limit."""
    for _ in range(MAX_PEELS):
        solution = result.solution
        if solution.status not in (CONVERGED, DRIFTING):
            return
        cone = free_cone(penalty, solution.w)
        w = solution.w - solution.w[0] * cone.pinned[0]
        separation = find_separation(data, w, cone, solution.bound)
        if separation is None and solution.status == DRIFTING and affords_every_pair(data):
            separation = find_separation(data, w, cone, np.inf)
        if separation is None:
            break
        limit = penalty
        if not cone.bounds_any(separation.null_space):  # else that could break a bound
            limit = penalty.freezing(cone.pinned | separation.dependent)
        known = result.separation and len(result.separation.null_space)
        persistence = replace(settings, persist=known == len(separation.null_space))
        overlap = separation.overlap()
        solution = _continue(overlap, limit, persistence, solution, separation.start)
        solution.w, leak = separation.at_limit(solution.w)
        if leak > 1e-6:
            solution.w = _continue(overlap, limit, settings, solution, solution.w).w
        result.separated = _centre_on_finite_classes(solution.w, separation.null_space, cone)
        reached, at_limit = _values(data, penalty, w, solution.w)
        if not at_limit <= reached * (1 + settings.tol / 2):
            # Rounding error spoilt the limit, but the fit that drifted towards it is within `tol`.
            solution = replace(solution, w=result.solution.w, loss=result.solution.loss)
        result.solution, result.separation = solution, separation
        if solution.status != DRIFTING:
            return
    if result.solution.status == DRIFTING:  # towards a finite optimum after all
        persistent = replace(settings, persist=True)
        result.solution = _continue(data, penalty, persistent, result.solution, result.solution.w)


def _values(data: Data, penalty: Penalty, *points: Floats) -> list[float]:
    objective = data.objective(False)
    return [objective.loss_gradient(w)[0] + penalty.value(w[:, 1:]) for w in points]


def _centre_on_finite_classes(w: Floats, null_space: Floats, cone: Cone) -> Mask:
    """Return what has no finite estimate, and make the rest of each floating column sum to zero.

    Only differences between classes are estimated. In each column, the largest group of classes
    whose differences are finite counts as finite, and the others as separated from it.
    """
    separated = np.asarray(null_space.any(axis=0))
    mixture = np.random.default_rng(0).normal(size=len(null_space))
    for slot in np.flatnonzero((cone.free | cone.pinned).all(axis=0) & (len(w) > 1)):
        moves = np.einsum("i,ik", mixture, null_space[:, :, slot])
        together = np.abs(moves[:, None] - moves) <= 1e-6 * np.abs(moves)
        finite = together[together.sum(axis=1).argmax()]
        separated[:, slot] = ~finite if finite.sum() > 1 else True
        if cone.pinned[0, slot]:
            w[:, slot] -= w[finite if finite.sum() > 1 else slice(None), slot].mean()
    return separated


def _estimate_undiagnosed(data: Data, penalty: Penalty, solution: Solution) -> Estimate:
    """Without a Hessian, only complete separation can be proved."""
    result = Estimate(solution, undiagnosed=True)
    if solution.status == DRIFTING:
        free = penalty.unpenalised(data.n_columns).all() and penalty.lower is None
        w = is_completely_separated(data, solution.w) if free else None
        result.solution = replace(solution, status=CONVERGED if w is not None else DRIFTING)
        if w is not None:
            result.solution.w, result.solution.loss, result.separated = w, 0.0, w != 0
    return result


def estimate_firth(
    data: Data, intercept: bool, settings: Settings, start: Floats | None = None
) -> Estimate:
    """Firth's estimate is always finite, so only aliasing needs a look."""
    if data.n_scores > 1:
        raise ValueError(f"firth=True is for two classes, but y has {len(data.classes)}")
    refuse_large_hessian(data.n_columns + 1, "firth=True", core.MAX_FACTORED)
    aliased = find_aliased(data, np.arange(data.n_columns), intercept)
    included = ~aliased[0]
    included[0] = intercept
    plain = data.objective(intercept)
    objective = core.FirthObjective(plain, included)
    solver = Penalty(intercept, frozen=aliased).solver(objective)
    solution = run(solver, data, settings, None if start is None else start * included)
    solution.loss = plain.loss_gradient(at_centre(solution.w, plain.centre))[0]
    rivalled = solution.status == CONVERGED and objective.n_loose > 0
    return Estimate(solution, aliased if aliased.any() else None, rivalled=rivalled)
