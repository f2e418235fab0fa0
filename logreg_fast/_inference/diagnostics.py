"""Each row's residuals and influence (Pregibon, 1981; Lesaffre and Albert, 1989).

A row has a score s and an IRLS weight W, and its linear predictors have the covariance V. Its
leverage is the trace of WV. To leave it out moves the estimate, in one Newton step, as the score
(I - WV)^-1 s would. Arrays have the identified predictors first and the rows last.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import xlogy

from .._base.types import Floats
from .._native import core
from .._problem.data import LocalData
from .._problem.family import LOG_PROBABILITIES
from .predictions import UNMOVED

FITTED_EXACTLY = 1e-9  # with less of the determinant of I - WV, a row's leverage is 1


class Influence(NamedTuple):
    leverage: Floats
    covariances: Floats  # V
    residuals: Floats  # (I - WV)^-1 times observed less expected; NaN at a leverage of 1


def influence(part: LocalData, root: Floats, events: Floats, weights: Floats) -> Influence:
    """`root` is that of the inverse information, and `events` has their probabilities by row."""
    family = part.family
    p = np.ascontiguousarray(events.T[family.identified])
    residuals = family.observed(part.response.y).T[family.identified] - p
    covariances, identity = _covariances(part, root[:, family.identified]), np.eye(len(p))
    covariances += part.eliminated_variances()
    curvature = weights * p * (identity[..., None] - p[:, None])
    hat = np.einsum("kmn,mln->kln", curvature, covariances)
    left = (identity[..., None] - hat).transpose(2, 0, 1)
    if len(p) == 1:  # a tenth of LAPACK's time
        adjusted = residuals / np.where(left[:, 0, 0] > FITTED_EXACTLY, left[:, 0, 0], np.nan)
    else:
        exact = np.linalg.det(left) <= FITTED_EXACTLY
        left[exact] = identity
        adjusted = np.linalg.solve(left, residuals.T[..., None])[..., 0].T
        adjusted[:, exact] = np.nan
    return Influence(hat.trace(), covariances, adjusted)


def diagnose(data: LocalData, w: Floats, root: Floats, unidentified: Floats) -> dict[str, Floats]:
    """The columns of a table. A residual has a sign only if there are two classes."""
    family, response, weights = data.family, data.response, data.response.row_weights
    logs = family.predict(data.design, w, response.offset, LOG_PROBABILITIES, data.n_threads)
    shares, p = family.shares(response.y), np.exp(logs)
    misses: Floats = shares - p
    losses = (xlogy(shares, shares) if shares.dtype.kind == "f" else 0) - shares * logs
    with np.errstate(divide="ignore", over="ignore"):
        squares = np.divide(misses**2, p, out=np.zeros(p.shape), where=misses != 0)
    squares[weights == 0] = 0
    signs = 1 if family.row_shape else np.sign(misses[:, 1] - misses[:, 0])
    leverage, covariances, adjusted = influence(data, root, p[:, family.events], weights)
    distances = np.einsum("kn,kmn,mn->n", adjusted, covariances, adjusted) * weights**2
    if len(unidentified):
        separated = _covariances(data, unidentified[:, family.identified]).trace() > UNMOVED**2
        leverage[separated] = distances[separated] = np.nan
    return {
        "deviance_residual": signs * np.sqrt(2 * weights * np.einsum("nk->n", losses).clip(0)),
        "pearson_residual": signs * np.sqrt(weights * np.einsum("nk->n", squares)),
        "leverage": leverage,
        "cooks_distance": distances / max(len(root), 1),
    }


def _covariances(part: LocalData, root: Floats) -> Floats:
    root = np.ascontiguousarray(root) if len(root) else np.zeros((1, *root.shape[1:]))
    return core.predictor_covariances(part.design.compile(), root, part.n_threads)
