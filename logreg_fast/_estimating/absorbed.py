"""An estimate with absorbed effects, alone or at each strength of a path."""

from collections.abc import Iterator
from dataclasses import replace

from .._base.threads import blas_threads
from .._base.types import Floats
from .._problem.data import Data
from .._problem.penalty import Penalty
from .._solving.joint import Joint
from .._solving.newton import DEFAULT_TOL, Settings, Solution
from .estimate import PATIENCE, Estimate
from .within import MAX_WITHIN, Effects
lazy from .._solving.continuation import Continuation, Grid
lazy from .projection import Diagnosis, Recession, by_cycles

FEW_LEVELS, MANY_ROWS = 100, 500  # of the second factor, and for each of those. They decide speed


def estimate_absorbed(
    joint: Joint, penalty: Penalty, settings: Settings, start: Floats | None
) -> Estimate:
    """`start` has the joint parameters."""
    return _estimate(joint, penalty, settings, start)[0]


def estimate_each(data: Data, unit: Penalty, grid: Grid, settings: Settings) -> Iterator[Estimate]:
    """At falling strengths. All above zero have the same diagnosis, so it is made once."""
    joint, result, diagnosis = Joint(data), None, None
    continuation, w = Continuation(joint.data, settings), joint.first_guess()
    for strength in grid.strengths.tolist():
        penalty = unit.at(strength, grid.l1_ratio)
        if result is None or not strength or result.undecided:
            result, diagnosis = _estimate(joint, penalty, settings, w)
        elif diagnosis and not result.is_sound:
            with blas_threads(data.n_threads):
                result = diagnosis.again(penalty)
        else:
            solution = joint.follow(continuation, strength, penalty)
            result = replace(_plain(joint, solution), undiagnosed=result.undiagnosed)
        if strength and result.is_sound and result.effects:
            continuation.record(strength, w := result.effects.w)
        yield result


def _estimate(
    joint: Joint, penalty: Penalty, settings: Settings, start: Floats | None
) -> tuple[Estimate, Diagnosis | None]:
    """The first run is no more exact than usual, so that separated rows still move."""
    steps = min(settings.max_iter, PATIENCE)
    wary = Settings(max(settings.tol, DEFAULT_TOL), steps, False, 0.0, settings.on_step)
    can_look = joint.rows.n_rows * penalty.unpenalised(joint.rows.n_columns).sum() <= MAX_WITHIN

    def diagnose(known: Solution | Recession) -> tuple[Estimate, Diagnosis]:
        with blas_threads(joint.rows.n_threads):
            diagnosis = Diagnosis(joint, penalty, settings, wary)
            return diagnosis.estimate(known), diagnosis

    if can_look and _is_thinly_joined(joint) and (recession := by_cycles(joint)):
        return diagnose(recession)
    first = joint.solve(penalty, wary, start)
    sound = first.settled or (first.converged and penalty.covers_every_column())
    if can_look and not sound:
        return diagnose(first)
    if settings.tol < wary.tol or not sound:
        left = replace(settings, max_iter=settings.max_iter - first.n_iter)
        first = joint.solve(penalty, left, first.w).after(first)
    first = joint.refine(penalty, settings, first)
    return replace(_plain(joint, first), undiagnosed=not sound), None


def _is_thinly_joined(joint: Joint) -> bool:
    """If so, the effects alone are likely to separate rows, and a fit would be slow to show it."""
    sizes = [len(factor.levels) for factor in joint.absorbed.by_size]
    return len(sizes) > 1 and FEW_LEVELS < sizes[1] > joint.rows.n_rows / MANY_ROWS


def _plain(joint: Joint, solution: Solution) -> Estimate:
    return Estimate(joint.of_slopes(solution), effects=Effects(joint, solution.w, joint))
