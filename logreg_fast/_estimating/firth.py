"""Firth's (1993) estimate, which maximises log-likelihood + log det(information) / 2.

It is always finite (Kosmidis and Firth, 2021), but need not be the only mode. The penalty bends the
wrong way at a row only if the variance of its linear predictor is over 2. Such a row may be left in
doubt at one mode, and be well predicted at another. So a search restarts from points scattered in
the directions that move rows of high variance. Ample data have none, and need no search.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._base.types import Floats
from .._native import core
from .._problem.data import Data, LocalData, refuse_large_hessian
from .._problem.penalty import Penalty
from .._solving.newton import Settings
from .estimate import Estimate
from .information import changes_along, information
from .null_space import find_aliased
from .refits import Likelihood, Point, Refits

VARIANCE_MARGIN = 2.0  # a row's variance grows along a profile
NEGLIGIBLE = 1e-8  # an eigenvalue's share of the largest, below which it moves no such row
DISTANCES = (4.0, 6.0, 2.5, 9.0)  # of the restarts, in standard errors
MIN_LINES, MAX_LINES = 2, 24  # each has a restart on either side
BUDGET = 1e6  # lines times the products in one Hessian: large fits can afford few


class Modes(NamedTuple):
    """Those that were found, and the moves that may lead from one to another."""

    found: Sequence[Point] = ()
    moves: Sequence[Floats] = ()


def estimate_firth(
    data: Data, plain: Penalty, settings: Settings, start: Floats | None
) -> Estimate:
    """`plain` has no strength, and only says whether there is an intercept."""
    data.family.require_softmax("firth=True")
    if not data.family.has_firth:
        raise ValueError(f"firth=True is for two classes, but y has {len(data.classes)}")
    refuse_large_hessian(data.layout.size, "firth=True", core.MAX_FACTORED)
    aliased = find_aliased(data, np.ones(data.n_columns, bool), plain.intercept)
    likelihood = Likelihood(data, data.layout.mask(plain.intercept, True) & ~aliased, firth=True)
    refits = Refits(likelihood)
    if start is not None:  # the solver compares a start with the null model only if it is convex
        start, null = start * likelihood.free, data.objective(False).null_model() * plain.intercept
        start = start if refits.loss(start, False) <= refits.loss(null, False) else None
    solution = refits.solve(start, settings)
    if solution.converged and refits.objective.n_uncertain:  # type: ignore[attr-defined]
        solution.w = search_modes(likelihood, solution.w)[0]
    solution.loss = refits.loss(solution.w, penalised=False)
    return Estimate(solution, aliased if aliased.any() else None)


def search_modes(likelihood: Likelihood, w: Floats) -> tuple[Floats, Modes]:
    """The most likely mode to be found from the mode `w`, and what lies around it."""
    while moves := _moves(likelihood, w):
        refits, here = Refits(likelihood), Point(w, 0.0)
        refits.least = refits.loss(w)
        best, found = refits.multistart(here, (w + move for move in moves))
        if best is here:
            return w, Modes(found, moves)
        w = best.w
    return w, Modes()


def _moves(likelihood: Likelihood, w: Floats) -> list[Floats]:
    """From a mode to its restarts, along fixed but generic lines."""
    data = likelihood.data
    known = information(data, w, likelihood.free, data.objective(likelihood.intercept).centre)
    root = known.at_zero(known.root)
    sizes, axes = np.linalg.eigh(data.total(_high_variance_products, w, root))
    axes = axes[:, sizes > NEGLIGIBLE * sizes.max(initial=0)]
    affordable = int(BUDGET / (data.n_rows * w.size**2))
    n_lines = min(len(DISTANCES) * axes.shape[1] ** 2, max(affordable, MIN_LINES), MAX_LINES)
    lines = np.random.default_rng(0).normal(size=(n_lines, len(root))) @ axes @ axes.T
    lines *= (np.resize(DISTANCES, n_lines) / np.linalg.norm(lines, axis=1))[:, None]
    return list(np.tensordot(np.vstack([lines, -lines]), root, 1))


def _high_variance_products(part: LocalData, w: Floats, root: Floats) -> Floats:
    """The Gram matrix of the ways in which those rows' linear predictors change along `root`.

    They are the rows that the core counts in `n_uncertain`, with variance > 1 + |linear predictor|.
    """
    eta, weights = part.predictors(w, part.response.offset)[:, 0], part.response.row_weights
    products = np.zeros((len(root), len(root)))
    for rows, changes in changes_along(part.design, root, part.n_threads):
        variances: Floats = np.sum(changes**2, axis=(1, 2))
        high = (VARIANCE_MARGIN * variances > 1 + np.abs(eta[rows])) & (weights[rows] > 0)
        ways = changes[high, :, 0] / np.sqrt(variances[high, None])
        products += ways.T @ ways
    return products
