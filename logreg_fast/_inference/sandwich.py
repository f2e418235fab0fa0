"""Robust covariances, over rows (White 1982) or over clusters of rows (Liang and Zeger 1986).

With the inverse information R'R and a score s for each row or cluster, the sandwich is R'MR, where
M = sum (Rs)(Rs)'. Whitened by R, the meat M is near the identity however ill-conditioned X is.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.special import expit

from .._base.types import Floats, Indices
from .._native import core
from .._problem.data import LocalData, gram, require_local, slot_spreads
from .._problem.design import design_of
from .coordinates import FAR
from .deviance import Totals
from .problem import BLOCK, Problem
from .uncertainty import score_changes
from .weights import Weighting, repeats

MAX_INFLATION = 1e3  # of rounding error, by whitening a meat instead of its scores
NOISE = 1e-6  # a standard error's rounding error, relative to a typical one: sqrt(eps * inflation)
PREDICTOR_ROUNDINGS = 4  # of the sum of a linear predictor's terms


def sandwich_root(
    problem: Problem, root: Floats, clusters: Indices | None, weighting: Weighting, totals: Totals
) -> tuple[Floats, Floats]:
    """From the root of the inverse information, those of the sandwich and its rounding error."""
    whitener = np.zeros((len(root), problem.w[problem.scored].size))
    whitener[:, problem.free[problem.scored].ravel()] = root
    data, about = problem.overlap, (problem.w, problem.centre)
    if problem.firth:
        data = data.mapped(_adjusted, problem.w, problem.directions(root))
    if clusters is None:
        meat = data.total(_row_meat, *about, whitener, weighting)
    else:
        part = require_local(data, "groups")
        meat = _whitened_meat(part, *about, whitener, clusters, part.response.weights)
    if not np.isfinite(meat).all():
        problem.data.refuse_overflow()
    floor = _rounding(problem, meat, weighting, totals)
    clear = core.cholesky(meat - floor**2 * np.eye(len(meat)), 1).diagonal().all()
    noise = root[:0] if clear else floor * root
    return core.cholesky(meat, problem.data.n_threads) @ root, noise


def _rounding(problem: Problem, meat: Floats, weighting: Weighting, totals: Totals) -> float:
    """The most error in a whitened score: from the meat's sums, and from the linear predictors."""
    weight = totals.class_weights.sum()
    typical = weight / totals.n_rows if weighting is Weighting.RELATIVE else 1
    predictor = PREDICTOR_ROUNDINGS * np.spacing(np.abs(problem.w[:, 1:] * problem.centre).sum())
    return float(NOISE * np.sqrt(typical + meat.trace()) + predictor * np.sqrt(weight))


def _adjusted(part: LocalData, w: Floats, root: Floats) -> LocalData:
    """With the y whose ordinary scores are Firth's (1993), which are those that sum to zero.

    It is y + v p (1 - p) (1/2 - p), where v is the variance of the row's linear predictor.
    """
    p, y = expit(part.scores(w, part.response.offset)), part.response.y.astype(np.float64)
    slopes = p * (1 - p) * (0.5 - p)
    for rows, changes in score_changes(part.X, root, part.n_threads):
        y[rows] += slopes[rows] * np.sum(changes**2, axis=(1, 2))
    return part.with_response(replace(part.response, y=y))


def _residuals(part: LocalData, w: Floats, scale: Floats | None) -> Floats:
    """`scale` times observed less expected share, with a row for each class but the first."""
    y, output = part.response.y, core.Output.PROBABILITIES
    fitted = core.predict(
        design_of(part.X), w, part.response.offset, output, part.n_threads, part.family.link
    )[0].T
    if part.n_scores == 1:
        residuals = (y * fitted[0] - (1 - y) * fitted[1])[None]
    else:
        residuals = (y == np.arange(1, len(w))[:, None]) - fitted[1:]
    return np.ascontiguousarray(residuals if scale is None else residuals * scale)


def _row_meat(
    part: LocalData, w: Floats, centre: Floats, whitener: Floats, weighting: Weighting
) -> Floats:
    """A row of weight W that stands for f observations has f scores of W / f times its residual.

    Squaring them first keeps X sparse, so is tried first.
    """
    scale = part.response.weights
    if scale is not None:
        scale = scale / np.sqrt(np.maximum(repeats(part, weighting), 1))

    def squares(values: Floats) -> Floats:
        return gram(part.X, values**2, centre, part.n_threads)

    residuals = _residuals(part, w, scale)
    raw = np.empty((len(residuals), w.shape[1]) * 2)
    for k, residual in enumerate(residuals):
        raw[k, :, k] = squares(residual)
        for m in range(k):  # by polarisation, since a Gram matrix takes no negative weights
            both = squares(residual + residuals[m])
            raw[k, :, m] = raw[m, :, k] = (both - raw[k, :, k] - raw[m, :, m]) / 2
    flat = raw.reshape(whitener.shape[1], -1)
    meat: Floats = whitener @ flat @ whitener.T
    if (whitener**2 @ flat.diagonal()).sum() < MAX_INFLATION * meat.trace():
        return meat
    return _whitened_meat(part, w, centre, whitener, np.arange(part.n_rows), scale)


def _whitened_meat(
    part: LocalData,
    w: Floats,
    centre: Floats,
    whitener: Floats,
    clusters: Indices,
    scale: Floats | None,
) -> Floats:
    meat = np.zeros((len(whitener), len(whitener)))
    for scores in _cluster_scores(part, _residuals(part, w, scale), centre, clusters):
        meat += gram(scores @ whitener.T, None, None, part.n_threads)[1:, 1:]
    return meat


def _cluster_scores(
    part: LocalData, residuals: Floats, centre: Floats, clusters: Indices
) -> Iterator[Floats]:
    """In blocks, with a row for each cluster."""
    from scipy import sparse

    X, rows = part.X, np.arange(part.n_rows)
    if (far := centre * (np.abs(centre) > FAR * slot_spreads(part)[1:])).any():  # sums would cancel
        X = X - sparse.csr_array(np.ones((len(rows), 1))) @ sparse.csr_array(far[None])
    adders = [sparse.csr_array((residual, (clusters, rows))) for residual in residuals]
    step = max(1, BLOCK // (len(residuals) * (part.n_columns + 1)))
    for first in range(0, adders[0].shape[0], step):
        scores = []
        for adder in adders:
            block = adder[first : first + step]
            totals, sums = block.sum(axis=1)[:, None], block @ X
            scores += [
                totals,
                (sums if part.is_dense else sums.toarray()) - totals * (centre - far),
            ]
        yield np.hstack(scores)
