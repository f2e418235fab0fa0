"""The exact information, and the Newton steps that it pays for."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import dtrtri

from .._base.types import Floats
from .._estimating.null_space import EPS, measure_along
from .._native import core
from .._problem.data import LocalData, at_centre
from .._problem.design import design_of
from .._solving.newton import Solution
from .problem import Problem

FIRST_TOL = 1e-12  # of a fit that one exact step will usually settle
SETTLED = 1e-6  # the most that any score moves; the information changes by a weighted mean of that
MAX_STEPS = 6  # a converged fit's scores are within 0.3, and each step squares that
MAX_INFLATION = 1e9  # summed over the variances; times EPS, it is their relative error
SHIFT = 1e-12  # for each parameter, a share of the diagonal that outweighs all rounding error
MAX_WHITENINGS = 6  # each gains eight digits or more, of the 32 that can be lost


@dataclass(slots=True)
class Information:
    """Over the free parameters, about the centre."""

    root: Floats  # of the inverse
    half_log_det: float
    loss: float
    gradient: Floats


def information(problem: Problem) -> Information:
    """A Hessian loses twice the digits that its rows do. If those are many, it is taken again from
    the rows, along directions that whiten it (shifted Cholesky QR; Fukaya and others, 2020).
    """
    free, n_threads = problem.free.ravel(), problem.data.n_threads
    loss, gradient, hessian = problem.overlap.total(
        _derivatives, at_centre(problem.w, problem.centre), problem.centre
    )
    if not free.all():
        gradient, hessian = gradient[free], hessian[np.ix_(free, free)]
    squares, basis = hessian.diagonal(), None
    for _ in range(MAX_WHITENINGS):
        root = _inverse_root(hessian, n_threads)
        sound = root is not None and _inflations(root, hessian.diagonal()).sum() < MAX_INFLATION
        if not sound:
            shift = np.diag(SHIFT * len(hessian) * hessian.diagonal())
            root = _inverse_root(hessian + shift, n_threads)
        if root is None:
            break
        basis = root if basis is None else root @ basis
        if _inflations(basis, squares).max(initial=0) > EPS**-2:
            break
        if sound:
            return Information(basis, -float(np.log(basis.diagonal()).sum()), loss, gradient)
        stack = np.zeros((len(basis), *problem.w.shape))
        stack[:, problem.free] = basis
        hessian = problem.overlap.total(_hessian_along, problem.w, problem.centre, stack)
    worst = np.argmin(squares if basis is None else squares**-0.5 / basis.diagonal())
    raise ValueError(
        f"The information about {problem.label(np.nonzero(problem.free)[1][worst])} is lost in "
        "rounding error, so it has no standard error. Use less extreme weights or offsets"
    )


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


def _inverse_root(matrix: Floats, n_threads: int) -> Floats | None:
    """It is lower triangular; None if a pivot is lost."""
    upper = core.cholesky(matrix, n_threads)
    if not upper.diagonal().all():
        return None
    return np.asarray(dtrtri(upper)[0].T if len(upper) else upper, np.float64)


def _inflations(root: Floats, squares: Floats) -> Floats:
    """Each variance, over what it would be if the other parameters were known."""
    return np.asarray(np.einsum("mj,mj,j->j", root, root, squares))


def _hessian_along(part: LocalData, w: Floats, centre: Floats, stack: Floats) -> Floats:
    X, response = design_of(part.X), part.response
    shares = core.predict(
        X, w, response.offset, core.Output.PROBABILITIES, part.n_threads, part.family.link
    )[0]
    if part.n_scores == 1:
        shares = shares.prod(axis=1, keepdims=True)
    columns = np.arange(part.n_columns)
    return measure_along(part, shares, response.weights, columns, centre, stack, True)[0]


def _derivatives(part: LocalData, w: Floats, centre: Floats) -> tuple[float, Floats, Floats]:
    objective = part.objective_about(centre, exact=True)
    loss, gradient = objective.loss_gradient(w)
    return loss, gradient, objective.hessian()


def _largest_change(part: LocalData, step: Floats) -> float:
    changes = part.scores(step)
    return float(max(changes.max(), -changes.min()))
