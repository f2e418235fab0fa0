"""The one way from a problem to its estimate: choose a start, solve, diagnose and report."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .._base.types import Floats
from .._problem.data import Data
from .._problem.penalty import Penalty
from .._solving.continuation import Continuation, Grid
from .._solving.newton import Settings
from .estimate import Estimate, estimate
from .firth import estimate_firth
from .report import report


class Remedies(NamedTuple):
    """What a call's warnings may advise."""

    penalty: str | None = "l2=..."  # how it adds one, if it can
    firth: bool = False  # whether it takes firth=True


def fit_data(
    data: Data,
    penalty: Penalty,
    settings: Settings,
    start: Floats | None = None,
    firth: bool = False,
    remedies: Remedies | None = None,
) -> Estimate:
    """Without `remedies` it gives no warning, and the caller must tell of any trouble."""
    if guess := start is None and data.first_guess(penalty):
        start = guess.w
    if firth:
        start = _unless_worse_than_null(start, data, penalty.intercept)
        result = estimate_firth(data, penalty.intercept, settings, start)
    else:
        result = estimate(data, penalty, settings, start)
    if guess:
        result.solution.work = result.solution.work.plus(guess.work)
    if remedies:
        report(data, result, *(Remedies(None) if firth else remedies))
    return result


def fit_grid(
    data: Data, unit: Penalty, grid: Grid, settings: Settings, remedies: Remedies | None = None
) -> Iterator[tuple[int, Estimate]]:
    """Each strength's position and estimate, from the largest to the least.

    Aliasing and separation are reported once. The caller must tell of fits that did not converge.
    """
    continuation, degenerate = Continuation(data, settings), None
    sound = False  # whether the unpenalised columns are known to be neither aliased nor separated
    for i in np.argsort(-grid.strengths, kind="stable").tolist():
        strength = float(grid.strengths[i])
        penalty = unit.at(strength, grid.l1_ratio)
        if strength and (sound or penalty.covers_every_column()):
            result = Estimate(continuation.solve(strength, penalty))
        else:
            result = fit_data(data, penalty, settings)
            sound = result.aliased is None and result.separated is None
            if not sound and result.solution.converged:
                degenerate = result
        if strength:
            continuation.record(strength, result.solution.w)
        yield i, result
    if remedies and degenerate:
        report(data, degenerate, *remedies)


def _unless_worse_than_null(start: Floats | None, data: Data, intercept: bool) -> Floats | None:
    """The solver makes this comparison itself, but only of a convex objective."""
    if start is None:
        return None
    objective = data.objective(intercept)
    loss, null_loss = (
        objective.loss_gradient(data.layout.at_centre(w, objective.centre))[0]
        for w in (start, objective.null_model() * intercept)
    )
    return start if loss <= null_loss else None
