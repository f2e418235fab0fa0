"""The exact information, and the Newton steps that it pays for."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import dtrtri

from .._checks import Floats
from .._data import LocalData, at_centre
from .._native import core
from .._solve import Solution
from .problem import Problem

FIRST_TOL = 1e-12  # of a fit that one exact step will usually settle
SETTLED = 1e-6  # the most that any score moves; the information changes by a weighted mean of that
MAX_STEPS = 6  # a converged fit's scores are within 0.3, and each step squares that


@dataclass(slots=True)
class Information:
    """Over the free parameters, about the centre."""

    root: Floats  # of the inverse
    half_log_det: float
    loss: float
    gradient: Floats


def information(problem: Problem) -> Information:
    free = problem.free.ravel()
    loss, gradient, hessian = problem.overlap.total(
        _derivatives, at_centre(problem.w, problem.centre), problem.centre
    )
    if not free.all():
        gradient, hessian = gradient[free], hessian[np.ix_(free, free)]
    upper = core.cholesky(hessian, problem.data.n_threads)
    pivots = upper.diagonal()
    if not pivots.all():
        name = problem.label(np.nonzero(problem.free)[1][pivots.argmin()])
        raise ValueError(
            f"The information about {name} is lost in rounding error, so it has no standard "
            "error. Drop or merge nearly dependent columns, or use less extreme weights or offsets"
        )
    root = np.asarray(_inverse(upper).T, np.float64)
    return Information(root, float(np.log(pivots).sum()), loss, gradient)


def finish(problem: Problem, solution: Solution) -> Information:
    """Take a converged fit to rounding level, in place, and return the information there."""
    for _ in range(MAX_STEPS):
        curvature = information(problem)
        pull = curvature.root @ curvature.gradient
        step = problem.directions(-(pull @ curvature.root)[None])[0]
        problem.w += step
        solution.w += step - step.mean(axis=0) if len(step) > 1 else step
        solution.loss = curvature.loss - float(pull @ pull) / 2
        if problem.overlap.total(_largest_change, step, combine=np.maximum) < SETTLED:
            break
    return curvature


def _inverse(upper: Floats) -> Floats:
    inverse: Floats = dtrtri(upper)[0] if len(upper) else upper
    return inverse


def _derivatives(part: LocalData, w: Floats, centre: Floats) -> tuple[float, Floats, Floats]:
    objective = part.objective_about(centre, exact=True)
    loss, gradient = objective.loss_gradient(w)
    return loss, gradient, objective.hessian()


def _largest_change(part: LocalData, step: Floats) -> float:
    changes = part.scores(step)
    return float(max(changes.max(), -changes.min()))
