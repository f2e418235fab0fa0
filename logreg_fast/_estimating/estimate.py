"""Solve, and tell the truth where the minimum is not unique or does not exist."""

from dataclasses import dataclass, replace

import numpy as np

from .._base.types import Floats, Mask
from .._native import core
from .._problem.data import Data, LocalData
from .._problem.penalty import Penalty
from .._solving.newton import CONVERGED, DRIFTING, Settings, Solution
from .._solving.presolve import solve
from .aliasing import find_aliased
from .limit import Limit, complete_limit
from .separation import Separation

WARY_TOL = 1e-12  # with less, separated rows' losses would sink into rounding error unseen
MANY_PARAMETERS = 400  # with fewer, the 30 Hessians that it takes to drift are cheap
FEW_ENTRIES = 10  # times the Hessian's size; with more, a pass is dear beside a factorisation


@dataclass(slots=True)
class Estimate:
    """A solution and its diagnosis. Masks have a row for each score, intercept first."""

    solution: Solution
    aliased: Mask | None = None
    separated: Mask | None = None
    separation: Separation | None = None
    undiagnosed: bool = False  # there were too many unpenalised parameters to look
    undecided: bool = False  # more rows may be separated
    partly_penalised: bool = False  # so a stronger penalty would be no remedy


def estimate(
    data: Data, penalty: Penalty, settings: Settings, start: Floats | None = None
) -> Estimate:
    if penalty.covers_every_column():
        return Estimate(solve(data, penalty, settings, start))
    wary = Settings(max(settings.tol, WARY_TOL), settings.max_iter, False, 0.0, settings.on_step)
    solution = None
    if not _has_costly_hessian(data, penalty):
        solution = solve(data, penalty, wary, start)
        if solution.status == CONVERGED and solution.full_rank:
            if settings.tol < wary.tol:
                solution = _continue(data, penalty, settings, solution, solution.w)
            return Estimate(solution)
    result = _diagnose(data, penalty, wary, solution, start)
    result.partly_penalised = not penalty.unpenalised(data.n_columns).all()
    return result


def _has_costly_hessian(data: Data, penalty: Penalty) -> bool:
    """Whether to look for aliasing and separation first, rather than wait for a fit to drift."""
    size = data.n_scores * (data.n_columns + 1)
    if not MANY_PARAMETERS <= size <= core.MAX_FACTORED or not isinstance(data, LocalData):
        return False
    return penalty.smooth and data.X.size * data.n_scores < FEW_ENTRIES * size**2


def _diagnose(
    data: Data,
    penalty: Penalty,
    settings: Settings,
    solution: Solution | None,
    start: Floats | None,
) -> Estimate:
    free = penalty.unpenalised(data.n_columns)
    if solution and (np.count_nonzero(free) + 1) * data.n_scores > core.MAX_FACTORED:
        return _estimate_undiagnosed(data, penalty, solution)
    if penalty.lower is not None and penalty.upper is not None:
        free &= np.isinf(penalty.lower) & np.isinf(penalty.upper)
    if penalty.frozen is not None:
        free &= ~penalty.frozen[:, 1:].all(axis=0)
    aliased = None
    if not (solution and solution.full_rank):
        aliased = find_aliased(data, free, penalty.intercept)
        aliased = aliased if aliased.any() else None
    if aliased is not None:
        penalty, start = penalty.freezing(aliased), None
        if solution:
            start = None if solution.w[aliased].any() else solution.w
            solution = _continue(data, penalty, settings, solution, start)
    limit = Limit(data, penalty, settings)
    solution, separation, separated = limit.find(solution, start)
    return Estimate(solution, aliased, separated, separation, undecided=limit.undecided)


def _continue(
    data: Data, penalty: Penalty, settings: Settings, previous: Solution, start: Floats | None
) -> Solution:
    budget = replace(settings, max_iter=settings.max_iter - previous.n_iter)
    solution = solve(data, penalty, budget, start)
    solution.n_iter += previous.n_iter
    solution.work = solution.work.plus(previous.work)
    return solution


def _estimate_undiagnosed(data: Data, penalty: Penalty, solution: Solution) -> Estimate:
    """Without a Hessian, only complete separation can be proved."""
    free = penalty.unpenalised(data.n_columns).all() and penalty.lower is None
    if solution.status == DRIFTING and free and (limit := complete_limit(data, penalty, solution)):
        return Estimate(limit, separated=limit.w != 0, undiagnosed=True)
    return Estimate(solution, undiagnosed=True)
