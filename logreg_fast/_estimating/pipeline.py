"""The one way from a problem to its estimate: choose a start, solve, diagnose and report."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .._base.messages import column_label, counted, listing, quoted
from .._base.types import Floats, Mask
from .._base.warnings import AliasingWarning, ConvergenceWarning, SeparationWarning, warn
from .._native import core
from .._problem.data import Data
from .._problem.penalty import Penalty
from .._solving.elimination import large_factor_under
from .._solving.newton import DRIFTING, OUT_OF_ITERATIONS, STALLED, Settings
from .estimate import Estimate, estimate
lazy from .._solving.continuation import Continuation, Grid
lazy from .._solving.joint import Joint
lazy from .absorbed import estimate_absorbed, estimate_each
lazy from .firth import estimate_firth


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
    start = data.first_guess(penalty) if start is None else start
    if data.absorbed is None:
        result = (estimate_firth if firth else estimate)(data, penalty, settings, start)
    elif firth:
        raise ValueError("absorb cannot be combined with firth=True. For small levels, use matched")
    else:
        joint, slopes = Joint(data), None if start is None else data.layout.slopes(start)[0]
        result = estimate_absorbed(joint, penalty, settings, joint.first_guess(slopes))
    doubtful = result.undiagnosed or result.undecided or not result.solution.converged
    if remedies and (doubtful or result.aliased is not None or result.separated is not None):
        _report(data, penalty, result, Remedies(None) if firth else remedies)
    return result


def fit_grid(
    data: Data, unit: Penalty, grid: Grid, settings: Settings, remedies: Remedies | None = None
) -> Iterator[tuple[int, Estimate]]:
    """Each strength's position and estimate, from the largest to the least.

    Aliasing and separation are reported once. The caller must tell of fits that did not converge.
    """
    order, degenerate = np.argsort(-grid.strengths, kind="stable").tolist(), None
    falling = Grid(grid.strengths[order], grid.l1_ratio)
    each = _estimate_each if data.absorbed is None else estimate_each
    for i, result in zip(order, each(data, unit, falling, settings), strict=True):
        if not result.is_sound:
            degenerate = unit.at(float(grid.strengths[i]), grid.l1_ratio), result
        yield i, result
    if remedies and degenerate:
        _report_diagnosis(data, *degenerate, remedies)


def _estimate_each(data: Data, unit: Penalty, grid: Grid, settings: Settings) -> Iterator[Estimate]:
    continuation = Continuation(data, settings, (unit, grid))
    sound = False  # whether the unpenalised columns are known to be neither aliased nor separated
    for strength in grid.strengths.tolist():
        penalty = unit.at(strength, grid.l1_ratio)
        if strength and (sound or penalty.covers_every_column()):
            large, solution = large_factor_under(data, penalty), None
            if large:
                start = continuation.extrapolate(math.log(strength), penalty)
                solution = large.solve(penalty, settings, start)
            result = Estimate(solution or continuation.solve(strength, penalty))
        else:
            result = fit_data(data, penalty, settings)
            sound = result.is_sound
        if strength:
            continuation.record(strength, result.solution.w)
        yield result


def _report(data: Data, penalty: Penalty, result: Estimate, remedies: Remedies) -> None:
    penalise = _report_diagnosis(data, penalty, result, remedies)
    if result.solution.reason is OUT_OF_ITERATIONS:
        message = f"Stopped short of the optimum after {counted(result.solution.n_iter, 'step')}"
        warn(f"{message}: raise max_iter", ConvergenceWarning)
    elif result.solution.reason is STALLED:
        advice = _either("centre X's columns", *penalise)
        warn(f"Rounding error stopped the fit short of tol. {advice}", ConvergenceWarning)


def _report_diagnosis(
    data: Data, penalty: Penalty, result: Estimate, remedies: Remedies
) -> list[str]:
    """Warn of aliasing and separation. Return the advice to add a penalty, if that can be done."""
    if 0 < penalty.unpenalised(data.n_columns).sum() < data.n_columns:
        remedies = Remedies("a penalty_factor above 0 for every column")
    penalise = [f"add a penalty ({remedies.penalty})"] if remedies.penalty else []
    if result.aliased is not None:
        others = "earlier columns" + " and the absorbed effects" * (data.absorbed is not None)
        warn(
            f"Aliased, and fixed at 0: {data.describe(result.aliased)}. Each is constant or a "
            f"combination of {others}. {_either('drop them', *penalise)}",
            AliasingWarning,
        )
    if result.separated is not None or result.undecided:
        firth = remedies.firth and data.family.has_firth and penalty.smooth
        firth &= not result.undiagnosed and data.absorbed is None
        if result.effects and result.separated is not None and not result.separated.any():
            penalise = []  # only the absorbed effects run away, and no penalty holds those
        advice = _either(*penalise, *["use firth=True"] * firth, "drop or merge the columns")
        warn(f"{_describe_separation(data, result)}. {advice}", SeparationWarning)
    elif result.undiagnosed:
        drifting = result.solution.reason is DRIFTING
        warn(
            f"{'Some rows seem separated, but a' if drifting else 'A'} fit of more than "
            f"{core.MAX_FACTORED:,} unpenalised parameters is not checked for aliased or separated "
            f"columns. {_either(*penalise, 'use fewer columns')}",
            SeparationWarning if drifting else AliasingWarning,
        )
    return penalise


def _either(*remedies: str) -> str:
    *others, last = remedies
    sentence = ", ".join([*others, f"or {last}"]) if others else last
    return sentence[0].upper() + sentence[1:]


def _describe_separation(data: Data, result: Estimate) -> str:
    separated, subject = result.separated, "Some rows"
    if separated is None:
        return (
            "Some rows are predicted almost perfectly, but whether they are separated could not be "
            "decided, so some coefficients may have no finite estimate"
        )
    if data.family.is_shift_invariant:
        classes = data.classes[separated.any(axis=1)]
        subject = f"Rows of {'class' if len(classes) == 1 else 'classes'} {quoted(classes)}"
    return (
        f"{subject} are separated (predicted perfectly), so there is no finite estimate for "
        + _culprits(data, separated, result)
        + ". Whether others are too could not be decided" * result.undecided
        + ". Predictions are at their limits" * result.solution.converged
    )


def _culprits(data: Data, separated: Mask, result: Estimate) -> str:
    """In order of their correlations with y, which count double for the first to separate."""
    objective, layout = data.objective(True), data.layout
    gradient = objective.loss_gradient(objective.null_model())[1].reshape(layout.shape)
    correlations = np.linalg.norm(gradient / data.scales(), axis=0)
    if result.separation:
        correlations *= 1 + result.separation.directions[0].any(axis=0)
    order = np.argsort(-layout.slopes(correlations), kind="stable")
    columns = order[layout.slopes(separated).any(axis=0)[order]].tolist()
    labels = [column_label(data.names, j) for j in columns]
    if data.absorbed is not None and not labels:
        return f"some absorbed effects of {quoted(own.name for own in data.absorbed.factors)}"
    constant = "the thresholds" if data.family.name == "ordinal" else "the intercept"
    return listing(labels + [constant] * bool((separated & layout.mask(True, False)).any()))
