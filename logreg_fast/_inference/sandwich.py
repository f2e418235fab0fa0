"""Robust covariances, over rows or over clusters of rows."""

from typing import Any

import numpy as np

from .._checks import Floats, Indices, as_array, is_missing
from .._data import LocalData, gram, require_local
from .._features import design_of
from .._labels import refuse_missing
from .._native import core
from .problem import BLOCK, Problem


def read_groups(groups: Any, n_rows: int) -> Indices:
    """Each row's cluster, numbered from 0."""
    if isinstance(groups, list | tuple):  # NumPy would make NaN a string, and round large numbers
        groups = np.array(groups, object)
    labels = as_array(groups, "groups")
    if labels.shape not in ((n_rows,), (n_rows, 1)):
        raise ValueError(
            f"groups has shape {labels.shape}, but needs one label for each of X's {n_rows} rows"
        )
    labels = labels.ravel()
    if labels.dtype.kind != "O":
        refuse_missing(labels, "groups")
        return np.asarray(np.unique(labels, return_inverse=True)[1])
    try:
        numbers = {label: number for number, label in enumerate(dict.fromkeys(labels))}
    except TypeError as error:
        raise TypeError(f"groups needs one label for each row, but has an {error}") from None
    if any(map(is_missing, numbers)):
        refuse_missing(labels, "groups")
    return np.fromiter(map(numbers.__getitem__, labels), np.intp, n_rows)


def sandwich_root(
    problem: Problem, bread_root: Floats, kind: str, clusters: Indices | None, n: float
) -> Floats:
    """The root of a robust covariance of `n` observations, over the free parameters."""
    residual_df = n - np.count_nonzero(problem.modelled)
    if kind == "HC1" and residual_df <= 0:
        raise ValueError(
            f'covariance="HC1" needs more observations than parameters, but there are {n:g}. '
            "Weights count as frequencies"
        )
    if clusters is None:
        meat = problem.overlap.total(_row_meat, problem.w, problem.centre)
        correction = n / residual_df if kind == "HC1" else 1.0
    else:
        part = require_local(problem.overlap, "Clustered covariance")
        count = _count_clusters(part, clusters)
        meat = _cluster_meat(part, problem.w, problem.centre, clusters)
        correction = 1.0 if kind == "HC0" else count / (count - 1)
        correction *= (n - 1) / residual_df if kind == "HC1" else 1.0
    if not np.isfinite(meat).all():
        problem.data.refuse_overflow()
    free = problem.free[problem.scored].ravel()
    upper = core.cholesky(meat[np.ix_(free, free)] * correction, problem.data.n_threads)
    root: Floats = upper @ bread_root.T @ bread_root
    return root


def _residuals(part: LocalData, w: Floats) -> Floats:
    """Observed less expected share, with a row for each class but the first."""
    y, output = part.response.y, core.Output.PROBABILITIES
    fitted = core.predict(design_of(part.X), w, part.response.offset, output, part.n_threads)[0].T
    if part.n_scores == 1:
        return np.asarray(y * fitted[0] - (1 - y) * fitted[1])[None]
    return np.ascontiguousarray((y == np.arange(1, len(w))[:, None]) - fitted[1:])


def _row_meat(part: LocalData, w: Floats, centre: Floats) -> Floats:
    """A row, with all its trials, is one observation, repeated as often as its weight says."""
    weights, trials = part.response.weights, part.response.trials
    scale = 1.0 if weights is None else weights if trials is None else weights * trials

    def squares(values: Floats) -> Floats:
        return gram(part.X, scale * values**2, centre, part.n_threads)

    residuals = _residuals(part, w)
    meat = np.empty((len(residuals), w.shape[1]) * 2)
    for k, residual in enumerate(residuals):
        meat[k, :, k] = squares(residual)
        for m in range(k):  # by polarisation, since a Gram matrix takes no negative weights
            both = squares(residual + residuals[m])
            meat[k, :, m] = meat[m, :, k] = (both - meat[k, :, k] - meat[m, :, m]) / 2
    return meat.reshape(len(residuals) * w.shape[1], -1)


def _count_clusters(part: LocalData, clusters: Indices) -> int:
    count = int(np.count_nonzero(np.bincount(clusters, part.response.weights)))
    if count < 2:
        raise ValueError("groups has only one cluster with any weight; a covariance needs two")
    return count


def _cluster_meat(part: LocalData, w: Floats, centre: Floats, clusters: Indices) -> Floats:
    from scipy import sparse

    residuals = _residuals(part, w)
    if part.response.weights is not None:
        residuals *= part.response.weights
    rows = np.arange(part.n_rows)
    adders = [sparse.csr_array((residual, (clusters, rows))) for residual in residuals]
    size = len(residuals) * w.shape[1]
    meat, step = np.zeros((size, size)), max(1, BLOCK // size)
    for first in range(0, adders[0].shape[0], step):
        scores = []
        for adder in adders:
            block = adder[first : first + step]
            totals, sums = block.sum(axis=1)[:, None], block @ part.X
            scores += [totals, (sums if part.is_dense else sums.toarray()) - totals * centre]
        meat += gram(np.hstack(scores), None, None, part.n_threads)[1:, 1:]
    return meat
