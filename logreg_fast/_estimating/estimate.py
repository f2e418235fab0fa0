"""Solve, and tell the truth where the minimum is not unique or does not exist."""

from dataclasses import dataclass, replace

import numpy as np

from .._base.threads import blas_threads
from .._base.types import Floats, Mask
from .._native import core
from .._problem.data import Data, LocalData
from .._problem.penalty import Penalty
from .._solving.newton import DRIFTING, Settings, Solution
from .._solving.presolve import solve
from .aliasing import find_aliased
from .limit import complete_limit, go_to_limit
from .search import MANY_PARAMETERS, Search, patience
from .separation import Separation

WARY_TOL = 1e-12  # with less, separated rows' losses would sink into rounding error unseen
FEW_ENTRIES = 10  # times the Hessian's size; with more, a pass is dear beside a factorisation


@dataclass(slots=True)
class Estimate:
    """A solution and its diagnosis. Masks are shaped like its `w`."""

    solution: Solution
    aliased: Mask | None = None
    separated: Mask | None = None
    separation: Separation | None = None
    overlap: Solution | None = None  # its fit, before the directions of recession are added
    undiagnosed: bool = False  # there were too many unpenalised parameters to look
    undecided: bool = False  # more rows may be separated
    partly_penalised: bool = False  # so a stronger penalty would be no remedy


def estimate(
    data: Data, penalty: Penalty, settings: Settings, start: Floats | None = None
) -> Estimate:
    if penalty.covers_every_column():
        return Estimate(solve(data, penalty, settings, start))
    tol, first = max(settings.tol, WARY_TOL), None
    if not _has_costly_hessian(data, penalty):
        wary = Settings(tol, patience(data, settings.max_iter), False, 0.0, settings.on_step)
        first = solve(data, penalty, wary, start)
        if first.converged and first.full_rank:
            return Estimate(_polished(data, penalty, settings, first))
        if (penalty.unpenalised(data.n_columns).sum() + 1) * len(first.w) > core.MAX_FACTORED:
            return _estimate_undiagnosed(data, penalty, first)
    with blas_threads(data.n_threads):
        return _diagnose(data, penalty, replace(settings, tol=tol, persist=False), first, start)


def _has_costly_hessian(data: Data, penalty: Penalty) -> bool:
    """Whether to look for aliasing and separation first, rather than wait for a fit to drift."""
    size = data.layout.size
    if not MANY_PARAMETERS <= size <= core.MAX_FACTORED or not isinstance(data, LocalData):
        return False
    products = data.design.n_entries * data.layout.n_predictors
    return penalty.smooth and products < FEW_ENTRIES * size**2


def _polished(data: Data, penalty: Penalty, settings: Settings, first: Solution) -> Solution:
    if settings.tol >= WARY_TOL:
        return first
    left = replace(settings, max_iter=settings.max_iter - first.n_iter)
    last = solve(data, penalty, left, first.w)
    return replace(last, n_iter=first.n_iter + last.n_iter, work=first.work.plus(last.work))


def _diagnose(
    data: Data, penalty: Penalty, settings: Settings, first: Solution | None, start: Floats | None
) -> Estimate:
    free = penalty.unpenalised(data.n_columns)
    partly_penalised = not free.all()
    if penalty.lower is not None and penalty.upper is not None:
        free &= np.isinf(penalty.lower) & np.isinf(penalty.upper)
    if penalty.frozen is not None:
        free &= ~data.layout.slopes(penalty.frozen).all(axis=0)
    aliased = (
        None if first and first.full_rank else _if_any(find_aliased(data, free, penalty.intercept))
    )
    search = Search(
        data, penalty if aliased is None else penalty.freezing(aliased), settings, first
    )
    if aliased is not None:
        start = None
        if first:
            first = search.fit(first.w * (not first.w[aliased].any()))
    solution = search.run(first, start)
    result = Estimate(solution, aliased, undecided=search.undecided)
    result.partly_penalised = partly_penalised
    if search.known.directions:
        result.separation, result.overlap = search.known, solution
        result.solution, result.separated = go_to_limit(search, solution, first)
    return result


def _if_any(marked: Mask) -> Mask | None:
    return marked if marked.any() else None


def _estimate_undiagnosed(data: Data, penalty: Penalty, solution: Solution) -> Estimate:
    """Without a Hessian, only complete separation can be proved."""
    free = penalty.unpenalised(data.n_columns).all() and penalty.lower is None
    if solution.status is DRIFTING and free and (limit := complete_limit(data, penalty, solution)):
        return Estimate(limit, separated=limit.w != 0, undiagnosed=True)
    return Estimate(solution, undiagnosed=True)
