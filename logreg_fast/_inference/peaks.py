"""The search among the peaks of Firth's penalised likelihood.

The penalty bends the wrong way at a row only if the variance of its score is over 2. Such a loose
row may be left in doubt at one peak, and be well predicted at another. So the search restarts from
points scattered in the directions that move loose rows. Ample data have none, and need no search.
"""

from dataclasses import dataclass, field

import numpy as np

from .._base.types import Floats
from .._problem.data import LocalData
from .._solving.newton import Solution
from .coordinates import unchanged
from .information import Information, information
from .problem import Problem
from .refits import Likelihood, Point, Refits
from .uncertainty import score_changes

LOOSE = 1.0  # a score's variance; a margin under 2, since it grows along a profile
REACH = 6.0  # standard errors; a score further than this from zero never comes into doubt
DISTANCES = (4.0, 6.0, 2.5, 9.0)  # of the restarts, in standard errors
MIN_LINES, MAX_LINES = 2, 24  # each has a restart on either side
BUDGET = 1e6  # lines times the products in one Hessian: large fits can afford few


@dataclass(slots=True)
class Peaks:
    """Those that were found, and the moves that may lead from one to another."""

    found: list[Point] = field(default_factory=list)
    moves: list[Floats] = field(default_factory=list)


def finish_firth(problem: Problem, solution: Solution) -> tuple[Information, Peaks]:
    """Take a converged fit to the highest peak, in place, and return what is known there."""
    curvature = information(problem)
    while moves := _moves(problem, problem.directions(curvature.root)):
        likelihood = Likelihood(problem, unchanged(problem.data, problem.intercept), problem.free)
        refits, here = Refits(likelihood, problem.free), Point(problem.w, 0.0)
        found = refits.scout(problem.w + move for move in moves)
        if (best := refits.higher(here, found)) is here:
            return curvature, Peaks(found, moves)
        problem.w = best.w
        curvature = information(problem)
        solution.w, solution.loss = best.w.copy(), curvature.loss
    return curvature, Peaks()


def _moves(problem: Problem, root: Floats) -> list[Floats]:
    """From a peak to its restarts, along fixed but generic lines."""
    sizes, axes = np.linalg.eigh(problem.data.total(_loose_products, problem.w, root))
    axes = axes[:, sizes > 1e-8 * sizes.max(initial=0)]
    affordable = int(BUDGET / (problem.data.n_rows * problem.w.size**2))
    n_lines = min(len(DISTANCES) * axes.shape[1] ** 2, max(affordable, MIN_LINES), MAX_LINES)
    lines = np.random.default_rng(0).normal(size=(n_lines, len(root))) @ axes @ axes.T
    lines *= (np.resize(DISTANCES, n_lines) / np.linalg.norm(lines, axis=1))[:, None]
    return list(np.tensordot(np.vstack([lines, -lines]), root, 1))


def _loose_products(part: LocalData, w: Floats, root: Floats) -> Floats:
    """The Gram matrix of the ways in which the loose rows' scores change along `root`."""
    weights = np.ones(part.n_rows) if part.response.weights is None else part.response.weights
    scores = part.scores(w, part.response.offset)
    products = np.zeros((len(root), len(root)))
    for rows, changes in score_changes(part.X, root, part.n_threads):
        errors = np.linalg.norm(changes[..., 0], axis=1)
        loose = (errors**2 > LOOSE) & (weights[rows] > 0)
        loose &= np.abs(scores[rows]) < REACH * errors
        ways = changes[loose, :, 0] / errors[loose, None]
        products += ways.T @ ways
    return products
