"""Smaller problems whose answers solve, or nearly solve, a large one."""

from dataclasses import replace

import numpy as np

from ._checks import Floats, Indices
from ._data import LocalData, gram
from ._features import design_of, refuse_not_finite
from ._native import core
from ._penalty import Penalty, slots_of
from ._solve import Settings, Solution, run, solve
from ._working_set import WorkingSet, suits_working_set

ROWS_PER_PARAMETER = 40  # in a sample whose fit is worth starting from
MAX_ROW_SPACE = 1200  # rows; X X' then costs about as much as conjugate gradients would


def solve_large(
    data: LocalData, penalty: Penalty, settings: Settings, start: Floats | None
) -> Solution:
    if (columns := occupied_columns(data, penalty)) is not None:
        start = None if start is None else start.take(slots_of(columns), axis=1)
        refuse_not_finite(data.X, data.names)
        solution = solve(data.take_columns(columns), penalty.take_columns(columns), settings, start)
        return replace(solution.widened(columns, data.n_columns), full_rank=False)
    if suits_working_set(data, penalty):
        return WorkingSet(data, penalty.intercept).solve(penalty, settings, start)
    objective = data.objective(penalty.intercept)
    if start is None and penalty.frozen is None and settings.max_iter > 0:
        start = row_space_start(data, penalty)
        if start is None:
            start = sample_start(data, objective, penalty)
    return run(core.Solver(objective, penalty.compile(objective)), data, settings, start)


def occupied_columns(data: LocalData, penalty: Penalty) -> Indices | None:
    """The columns of a sparse X that hold anything, if most do not."""
    if data.is_dense or data.X.nnz > 4 * data.n_columns or penalty.lower is not None:
        return None
    occupied = np.zeros(data.n_columns, bool)
    occupied[data.X.indices] = True
    return np.flatnonzero(occupied) if occupied.mean() < 0.5 else None


def sample_start(
    data: LocalData, objective: "core.LocalObjective", penalty: Penalty
) -> Floats | None:
    """The fit to a sample of the rows, in which rare classes are well represented."""
    wanted = max(ROWS_PER_PARAMETER * objective.size, 1000, data.n_rows / 24)
    if wanted > data.n_rows / 6:
        return None
    rows, chances = objective.sample(wanted)
    sample = data.take_rows(rows)
    sample = sample.with_response(sample.response.reweighted(1 / chances))
    if not (sample.response.family().class_weights > 0).all():
        return None
    # The sample's own minimum is off by about size / 2 rows' worth of loss, so stop well short of
    # it. That also keeps a level that is separated in the sample from running away.
    row_weight = objective.total_weight / len(rows)
    return _start_from(sample, penalty, Settings(max_iter=50, slack=objective.size * row_weight))


def row_space_start(data: LocalData, penalty: Penalty) -> Floats | None:
    """A ridge fit lies in the span of the rows, so with few rows solve it there."""
    if not (
        data.is_dense
        and penalty.smooth
        and isinstance(penalty.l2, float)
        and penalty.l2 > 0
        and data.n_rows <= min(data.n_columns / 2, MAX_ROW_SPACE)
    ):
        return None
    from scipy.linalg import solve_triangular

    products = np.ascontiguousarray(gram(data.X.T, None, None, data.n_threads)[1:, 1:])
    if not np.isfinite(products).all():
        return None
    root = core.cholesky(products, data.n_threads)
    kept = np.flatnonzero(root.diagonal())
    reduced = LocalData(root[kept].T, data.response, None, data.n_threads)
    w = _start_from(reduced, penalty, Settings(tol=1e-14))
    if w is None or not len(kept):
        return None
    mixtures = np.zeros((data.n_scores, data.n_rows + 1))
    for mixture, coordinates in zip(mixtures, w[:, 1:], strict=True):
        mixture[1 + kept] = solve_triangular(root[np.ix_(kept, kept)], coordinates)
    coef, _ = core.predict(design_of(data.X.T), mixtures, None, core.Output.SCORES, data.n_threads)
    return np.ascontiguousarray(np.column_stack([w[:, 0], coef.reshape(data.n_columns, -1).T]))


def _start_from(data: LocalData, penalty: Penalty, settings: Settings) -> Floats | None:
    """Bad values are left for the whole problem to find, since it can say where they are."""
    try:
        return solve(data, penalty, settings).w
    except ValueError:
        return None
