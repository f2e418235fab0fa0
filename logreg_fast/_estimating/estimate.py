"""Solve, and tell the truth where the minimum is not unique or does not exist."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from .._base.types import Floats, Mask
from .._native import core
from .._problem.data import Data, LocalData
from .._problem.penalty import Penalty
from .._solving.elimination import large_factor_under, solve
from .._solving.newton import DRIFTING, Settings, Solution
from .._solving.presolve import solve as solve_whole
lazy from .._base.threads import blas_threads
lazy from .null_space import find_aliased
lazy from .search import Search
lazy from .separation import complete_limit

if TYPE_CHECKING:  # a dataclass would load it to read its annotations
    from .separation import Separation
    from .within import Effects

WARY_TOL = 1e-12  # with less, separated rows' losses would sink into rounding error unseen
# A Hessian about the centre has full rank even if a column varies only by its rounding error. That
# column's coefficient is then so large that the intercept must be at least this, to cancel it.
CANCELLING_INTERCEPT = 1e11

# These only decide speed.
MANY_PARAMETERS = 400  # with fewer, 30 Hessians or a programme over every pair are cheap
PATIENCE = 40  # steps; a separated fit usually drifts within 30, but can take hundreds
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
    effects: Effects | None = None  # that were absorbed

    @property
    def is_sound(self) -> bool:
        """Whether nothing is aliased or separated, and that is known."""
        return self.aliased is self.separated is None and not (self.undecided or self.undiagnosed)


def estimate(
    data: Data, penalty: Penalty, settings: Settings, start: Floats | None = None
) -> Estimate:
    if penalty.covers_every_column():
        return Estimate(solve_whole(data, penalty, settings, start))
    tol = settings.tol if settings.tol > WARY_TOL else WARY_TOL
    few, first = data.layout.size < MANY_PARAMETERS, None
    # Within bounds the limit may be out of reach of a direction, so the plain fit must get there.
    impatient = few and settings.max_iter > PATIENCE and penalty.lower is None
    steps = PATIENCE if impatient else settings.max_iter
    if few or not _has_costly_hessian(data, penalty):
        first = solve(data, penalty, Settings(tol, steps, False, 0.0, settings.on_step), start)
        if abs(first.w.item(0)) > CANCELLING_INTERCEPT:
            first.full_rank = first.settled = False
        settled = first.settled and not data.may_hide_separation(first.w)
        if settled and tol > settings.tol:
            left = replace(settings, max_iter=settings.max_iter - first.n_iter)
            return Estimate(solve(data, penalty, left, first.w).after(first))
        if settled:
            return Estimate(first)
        n_free = int(penalty.unpenalised(data.n_columns).sum() + 1) * len(first.w)
        if not _can_diagnose(data, penalty, n_free):
            return _estimate_undiagnosed(data, penalty, first)
    with blas_threads(data.n_threads):
        return _diagnose(Search(data, penalty, replace(settings, tol=tol), steps), first, start)


def _can_diagnose(data: Data, penalty: Penalty, n_parameters: int) -> bool:
    """Whether a dense matrix of so many will fit, once any large factor has been eliminated."""
    if n_parameters <= core.MAX_FACTORED:
        return True
    large = large_factor_under(data, penalty) if penalty.intercept else None
    return large is not None and len(large.others) < core.MAX_FACTORED


def _has_costly_hessian(data: Data, penalty: Penalty) -> bool:
    """Whether to look for aliasing and separation first, rather than wait for a fit to drift."""
    size = data.layout.size
    if not (penalty.smooth and isinstance(data, LocalData) and _can_diagnose(data, penalty, size)):
        return False
    return data.design.n_entries * data.layout.n_predictors < FEW_ENTRIES * size**2


def _diagnose(search: Search, first: Solution | None, start: Floats | None) -> Estimate:
    data, (free, signs, reference), aliased = search.data, search.known.cone, None
    search.last = first
    if not (first and first.full_rank):
        columns = data.layout.slopes((free | reference) & (signs == 0)).any(axis=0)
        if (marked := find_aliased(data, columns, search.penalty.intercept)).any():
            aliased, start = marked, None
            search.freeze(aliased)
            first = first and search.fit(first.w * (not first.w[aliased].any()))
    solution = search.run(first, start)
    if not search.known.directions:
        return Estimate(solution, aliased, undecided=search.undecided)
    limit, separated = search.limit(solution)
    return Estimate(limit, aliased, separated, search.known, solution, undecided=search.undecided)


def _estimate_undiagnosed(data: Data, penalty: Penalty, solution: Solution) -> Estimate:
    """Without a Hessian, only complete separation can be proved."""
    free = penalty.unpenalised(data.n_columns).all() and penalty.lower is None
    w = complete_limit(data, penalty, solution.w) if free and solution.reason is DRIFTING else None
    if w is None:
        return Estimate(solution, undiagnosed=True)
    loss = data.objective(False).loss_gradient(w)[0]
    limit = replace(solution, w=w, loss=loss, reason=core.Verdict.NO_LOSS)
    return Estimate(limit, separated=w != 0, undiagnosed=True)
