"""Solve with a large unpenalised factor eliminated, if there is one."""

from dataclasses import replace

from .._base.types import Floats
from .._native import core
from .._problem.data import MANY_LEVELS, Data
from .._problem.penalty import Penalty
from . import presolve
from .newton import DRIFTING, OUT_OF_ITERATIONS, Settings, Solution
lazy from .large_factor import LargeFactor


def large_factor_under(data: Data, penalty: Penalty) -> LargeFactor | None:
    if data.n_columns <= MANY_LEVELS or penalty.covers_every_column():
        return None
    return LargeFactor.under(data, penalty)


def solve(
    data: Data, penalty: Penalty, settings: Settings, start: Floats | None, careful: bool = False
) -> Solution:
    """If `careful`, a Hessian that should have had full rank, and seems not to, is taken whole. Its
    lost pivots can then be measured from the rows."""
    large = large_factor_under(data, penalty)
    if not (large and (first := large.solve(penalty, settings, start))):
        return presolve.solve(data, penalty, settings, start)
    in_doubt = not first.full_rank and first.reason not in (DRIFTING, OUT_OF_ITERATIONS)
    if careful and in_doubt and penalty.smooth and data.layout.size <= core.MAX_FACTORED:
        left = replace(settings, max_iter=settings.max_iter - first.n_iter)
        return presolve.solve(data, penalty, left, first.w).after(first)
    return first
