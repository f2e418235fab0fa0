"""Solve by way of the smallest problem that will do, and from the best start to be had."""

from dataclasses import replace

import numpy as np
lazy from scipy.linalg import solve_triangular

from .._base.types import Floats
from .._native import core
from .._problem.data import Data, LocalData
from .._problem.design import Dense
from .._problem.penalty import Penalty
from .._problem.work import Work
from .newton import Settings, Solution, run
lazy from .working_set import WorkingSet, suits_working_set

# These tune speed only: every route ends in the same loop, under the same stopping rule.
SMALL = 50_000  # entries of X times linear predictors, below which no route repays its overhead
SAMPLE_ROWS_PER_PARAMETER = 30  # in a sample whose fit is worth starting from
LEAST_SAMPLE = 1000  # rows
LEAST_SHARE, MOST_SHARE = 1 / 12, 1 / 4  # of the rows that are in a sample
RARE_FILL = 0.1  # of X; with less, most columns are levels or words
SAMPLE_MAX_ITER = 50
MAX_ROW_SPACE = 1200  # rows; X X' then costs about as much as conjugate gradients would
ROW_SPACE_PASSES = 200  # of n p operations each: the most that the n^3 of factoring X X' may cost
ROW_SPACE_TOL = 1e-14  # so that the whole problem has only to confirm the answer


def solve(
    data: Data, penalty: Penalty, settings: Settings, start: Floats | None = None
) -> Solution:
    """Minimise the objective, without asking whether its minimum exists or is unique."""
    small = data.n_rows * data.n_columns * data.family.n_predictors <= SMALL
    if (small and penalty.l1 is None) or not isinstance(data, LocalData):
        return run(penalty.solver(data.objective(penalty.intercept)), data, settings, start)
    if suits_working_set(data, penalty):
        return WorkingSet(data, penalty).solve(penalty, settings, start)
    if solution := solve_merged(data, penalty, settings, start):
        return solution
    objective = data.objective(penalty.intercept)
    guess = None
    if start is None and penalty.frozen is None and settings.max_iter > 0:
        guess = row_space_start(data, penalty) or sample_start(data, objective, penalty)
    return run(penalty.solver(objective), data, settings, guess.w if guess else start).after(guess)


def solve_merged(
    data: LocalData, penalty: Penalty, settings: Settings, start: Floats | None
) -> Solution | None:
    """Under a ridge, singleton columns of one row act as one column whose value is their norm."""
    if not (merger := penalty.is_uniform_ridge and data.design.merge_singletons()):
        return None
    layout, merged = data.layout, data.with_design(merger.design)
    places = merger.targets + 1  # an empty column goes to place 0, with a loading of zero
    if start is not None:
        parts = merger.loadings * layout.slopes(start)
        sums = np.array([np.bincount(places, row, 1 + merged.n_columns) for row in parts])
        start = layout.with_slopes(start, layout.linear.slopes(sums))
    solution = run(penalty.solver(merged.objective(penalty.intercept)), data, settings, start)
    slopes = solution.w.take(places, axis=1)
    slopes *= merger.loadings
    w = layout.with_slopes(solution.w, slopes)
    work = Work().plus(solution.work, merged.n_columns / data.n_columns)
    return replace(solution, w=w, full_rank=False, work=work)


def sample_start(
    data: LocalData, objective: core.LocalObjective, penalty: Penalty
) -> Solution | None:
    """The fit to a sample of the rows, weighted by their inverse inclusion probabilities.

    The sample draws alike from each class, so that rare ones are well represented.
    """
    wanted = max(
        SAMPLE_ROWS_PER_PARAMETER * objective.size, LEAST_SAMPLE, LEAST_SHARE * data.n_rows
    )
    if wanted > MOST_SHARE * data.n_rows or data.n_rows * data.n_columns <= core.SMALL_SIZE:
        return None
    rows, probabilities, centred = objective.sample(wanted)
    response = data.response.take(rows).reweighted(1 / probabilities)
    if not response.class_weights.all() or len(rows) > 2 * wanted + data.n_rows * LEAST_SHARE:
        return None  # a matched set is drawn whole, however large
    if data.layout.n_own:  # a gap follows its class's weight, so make that exact
        factors = data.response.class_weights / response.class_weights
        response = response.reweighted(factors.take(response.y, mode="wrap"))
    design = data.design.take_rows(rows) if centred is None else Dense(centred)
    # The sample's own minimum is off by about size / 2 rows' worth of loss, so stop well short of
    # it. That also keeps a level that is separated in the sample from running away.
    enough = objective.size * objective.total_weight / len(rows)
    rough = Settings(max_iter=SAMPLE_MAX_ITER, absolute_tol=enough)
    sample = LocalData(design, response, None, data.n_threads)
    if data.design.n_entries < RARE_FILL * data.n_rows * data.n_columns:
        # A rare level has few rows in the sample. One row's worth of ridge keeps out their noise.
        penalty = replace(penalty, l2=penalty.l2 + objective.total_weight / len(rows))
    guess = _guess_from(sample, penalty, rough, len(rows) / data.n_rows)
    if guess and centred is not None:
        guess.w = data.layout.at_zero(guess.w, objective.centre)
    return guess


def row_space_start(data: LocalData, penalty: Penalty) -> Solution | None:
    """A ridge fit lies in the span of the rows (Hastie and Tibshirani, 2004).

    With X X' = R'R, the fit c on the n columns of R' gives the slopes X' R^-1 c.
    """
    n, p, layout = data.n_rows, data.n_columns, data.layout
    few_rows = n <= min(p / 2, MAX_ROW_SPACE) and n * n <= ROW_SPACE_PASSES * p
    if not (transposed := few_rows and penalty.is_uniform_ridge and data.design.transposed()):
        return None
    products = np.ascontiguousarray(transposed.cross_products(data.n_threads))
    if not np.isfinite(products).all():
        return None
    root = core.cholesky(products, data.n_threads)
    kept = np.flatnonzero(root.diagonal())
    guess = _guess_from(
        data.with_design(Dense(root[kept].T)), penalty, Settings(ROW_SPACE_TOL), n / p
    )
    if guess is None or not len(kept):
        return None
    duals = np.zeros((layout.n_predictors, n))
    duals[:, kept] = solve_triangular(root[np.ix_(kept, kept)], layout.slopes(guess.w).T).T
    slopes = transposed.times(layout.linear.join(0, duals), None, data.n_threads).T
    return replace(guess, w=layout.with_slopes(guess.w, slopes))


def _guess_from(
    data: LocalData, penalty: Penalty, settings: Settings, share: float
) -> Solution | None:
    """Solve a problem of `share` times the size. Bad values are left for the whole one to name."""
    try:
        solution = solve(data, penalty, settings)
    except ValueError:
        return None
    return replace(solution, n_iter=0, work=Work().plus(solution.work, share))
