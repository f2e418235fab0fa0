"""Solve by way of the smallest problem that will do, and from the best start to be had."""

from dataclasses import replace

import numpy as np

from .._base.types import Floats
from .._native import core
from .._problem.data import Data, LocalData, at_centre, gram
from .._problem.design import csr_of, design_of
from .._problem.penalty import Penalty
from .newton import Settings, Solution, Work, run
from .working_set import WorkingSet, suits_working_set

SMALL = 50_000  # entries of X, below which no reduction repays its overhead
ROWS_PER_PARAMETER = 30  # in a sample whose fit is worth starting from
MAX_ROW_SPACE = 1200  # rows; X X' then costs about as much as conjugate gradients would


def solve(
    data: Data, penalty: Penalty, settings: Settings, start: Floats | None = None
) -> Solution:
    """Minimise the objective, without asking whether its minimum exists or is unique."""
    small = data.n_rows * data.n_columns * data.n_scores <= SMALL
    if not isinstance(data, LocalData) or (small and penalty.l1 is None):
        return run(penalty.solver(data.objective(penalty.intercept)), data, settings, start)
    if suits_working_set(data, penalty):
        return WorkingSet(data, penalty).solve(penalty, settings, start)
    if data.has_rare_columns and (solution := solve_merged(data, penalty, settings, start)):
        return solution
    objective = data.objective(penalty.intercept)
    guess = None
    if start is None and penalty.frozen is None and settings.max_iter > 0:
        guess = row_space_start(data, penalty) or sample_start(data, objective, penalty)
    solution = run(penalty.solver(objective), data, settings, guess.w if guess else start)
    if guess:
        solution.work = solution.work.plus(guess.work)
    return solution


def is_plain_ridge(penalty: Penalty) -> bool:
    """Whether the penalty is the same in every direction, so that X's columns may be rotated."""
    same = isinstance(penalty.l2, float) and penalty.l2 > 0
    return same and penalty.smooth and penalty.frozen is None


def solve_merged(
    data: LocalData, penalty: Penalty, settings: Settings, start: Floats | None
) -> Solution | None:
    """Columns with one entry, in the same row, act as one under a ridge."""
    merged = is_plain_ridge(penalty) and core.merge_lone_columns(design_of(data.X), 0.3)
    if not merged:
        return None
    arrays, width, targets, loadings = merged
    if start is not None:
        coef = [np.bincount(targets + 1, loadings * row[1:], width + 1)[1:] for row in start]
        start = np.ascontiguousarray(np.column_stack([start[:, 0], coef]))
    reduced = LocalData(csr_of(*arrays, width), data.response, None, data.n_threads)
    # A bad value is looked for in `data`, so that the message names the caller's column.
    solution = run(penalty.solver(reduced.objective(penalty.intercept)), data, settings, start)
    w = np.empty((data.n_scores, data.n_columns + 1))
    w[:, 0] = solution.w[:, 0]
    np.multiply(solution.w.take(targets + 1, axis=1), loadings, out=w[:, 1:])
    work = Work().plus(solution.work, width / data.n_columns)
    return replace(solution, w=w, full_rank=False, work=work)


def sample_start(
    data: LocalData, objective: "core.LocalObjective", penalty: Penalty
) -> Solution | None:
    """The fit to a sample of the rows, in which rare classes are well represented."""
    wanted = max(ROWS_PER_PARAMETER * objective.size, 1000, data.n_rows / 12)
    if wanted > data.n_rows / 4 or data.n_rows * data.n_columns <= core.SMALL_SIZE:
        return None
    rows, chances, centred = objective.sample(wanted)
    response = data.response.take(rows).reweighted(1 / chances)
    sample = LocalData(data.X[rows] if centred is None else centred, response, None, data.n_threads)
    if not (sample.response.family().class_weights > 0).all():
        return None
    # The sample's own minimum is off by about size / 2 rows' worth of loss, so stop well short of
    # it. That also keeps a level that is separated in the sample from running away.
    enough = objective.size * objective.total_weight / len(rows)
    rough = Settings(max_iter=50, absolute_tol=enough)
    guess = _start_from(sample, penalty, rough, len(rows) / data.n_rows)
    if guess and centred is not None:
        guess.w = at_centre(guess.w, -objective.centre)
    return guess


def row_space_start(data: LocalData, penalty: Penalty) -> Solution | None:
    """A ridge fit lies in the span of the rows, so with few rows solve it there."""
    n, p = data.n_rows, data.n_columns
    few_rows = n <= min(p / 2, MAX_ROW_SPACE) and n * n <= 200 * p  # to factor X X' takes n ** 3
    if not (few_rows and data.is_dense and is_plain_ridge(penalty)):
        return None
    from scipy.linalg import solve_triangular

    products = np.ascontiguousarray(gram(data.X.T, None, None, data.n_threads)[1:, 1:])
    if not np.isfinite(products).all():
        return None
    root = core.cholesky(products, data.n_threads)
    kept = np.flatnonzero(root.diagonal())
    reduced = LocalData(root[kept].T, data.response, None, data.n_threads)
    guess = _start_from(reduced, penalty, Settings(tol=1e-14), n / p)
    if guess is None or not len(kept):
        return None
    mixtures = np.zeros((data.n_scores, data.n_rows + 1))
    for mixture, coordinates in zip(mixtures, guess.w[:, 1:], strict=True):
        mixture[1 + kept] = solve_triangular(root[np.ix_(kept, kept)], coordinates)
    coef, _ = core.predict(design_of(data.X.T), mixtures, None, core.Output.SCORES, data.n_threads)
    guess.w = np.ascontiguousarray(np.column_stack([guess.w[:, 0], coef.reshape(p, -1).T]))
    return guess


def _start_from(
    data: LocalData, penalty: Penalty, settings: Settings, share: float
) -> Solution | None:
    """Solve a problem of `share` times the size. Bad values are left for the whole one to name."""
    try:
        solution = solve(data, penalty, settings)
    except ValueError:
        return None
    solution.work = Work().plus(solution.work, share)
    return solution
