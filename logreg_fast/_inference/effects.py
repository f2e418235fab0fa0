"""Functions of the parameters, and their standard errors by the delta method.

Here `w` and the directions have a row for each class but the first.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, logsumexp, ndtr

from .._checks import Floats, Mask
from .._data import at_centre
from .._features import Matrix, design_of
from .._native import core
from .._penalty import slot_spreads
from .problem import BLOCK, Problem

UNMOVED = 1e-6  # the rounding error in a score along a direction that should leave it alone


class Interval(NamedTuple):
    """Estimates and their confidence limits, all of one shape."""

    estimate: Any
    lower: Any
    upper: Any


@dataclass(frozen=True, slots=True)
class Uncertainty:
    """All that the delta method needs, without the data."""

    w: Floats
    finite: Mask
    root: Floats  # see problem.py
    unseen: Floats  # generic directions, of about a unit of score, that separation leaves open
    critical: float  # the normal quantile of the confidence level


def uncertainty_of(problem: Problem, root: Floats, critical: float) -> Uncertainty:
    unseen = root[:0]
    if problem.separation is not None:
        basis = problem.separation.null_space
        sizes = (np.abs(at_centre(basis, problem.centre)) * slot_spreads(problem.data)).max(
            axis=(1, 2)
        )
        mixtures = np.random.default_rng(0).normal(size=(2, len(basis))) / sizes
        unseen = np.tensordot(mixtures, basis, 1)
    rows = problem.scored
    return Uncertainty(
        problem.w[rows], problem.finite[rows], root[:, rows], unseen[:, rows], critical
    )


def norms(changes: Floats) -> Floats:
    """Standard errors, from the changes along each direction of a root."""
    result: Floats = np.sqrt(np.einsum("m...,m...->...", changes, changes))
    return result


def wald(estimate: Floats, std_error: Floats, critical: float) -> dict[str, Floats]:
    """The columns of a table of estimates."""
    with np.errstate(divide="ignore", invalid="ignore"):
        z = estimate / std_error
    return {
        "estimate": estimate,
        "std_error": std_error,
        "z": z,
        "p_value": 2 * ndtr(-np.abs(z)),
        "lower": estimate - critical * std_error,
        "upper": estimate + critical * std_error,
    }


def probability_interval(known: Uncertainty, X: Matrix, log_proba: Floats) -> Interval:
    """Wald limits for each class's log-odds against the rest, as probabilities."""
    n_rows, n_classes = log_proba.shape
    classes = range(n_classes) if n_classes > 2 else [1]
    lower, upper = np.empty((2, n_rows, len(classes)))
    for rows, changes in score_changes(X, np.concatenate([known.root, known.unseen])):
        for place, k in enumerate(classes):
            log_odds, slopes = _against_the_rest(log_proba[rows], k)
            moves = np.einsum("nmk,nk->mn", changes, slopes)
            reach = known.critical * norms(moves[: len(known.root)])
            reach[norms(moves[len(known.root) :]) > UNMOVED] = np.nan
            lower[rows, place], upper[rows, place] = expit([log_odds - reach, log_odds + reach])
    if n_classes > 2:
        return Interval(np.exp(log_proba), lower, upper)
    return Interval(np.exp(log_proba[:, 1]), lower[:, 0], upper[:, 0])


def score_changes(
    X: Matrix, directions: Floats, n_threads: int = 0
) -> Iterator[tuple[slice, Floats]]:
    """Blocks of rows, and their changes, indexed by row, direction and class."""
    stacked = directions.reshape(-1, directions.shape[2])
    step = max(1, BLOCK // max(1, len(stacked)))
    for first in range(0, X.shape[0], step):
        rows = slice(first, first + step)
        block = X[rows]
        changes = np.zeros(0)
        if len(stacked):
            design = design_of(block)
            changes, _ = core.predict(design, stacked, None, core.Output.SCORES, n_threads)
        yield rows, changes.reshape(block.shape[0], *directions.shape[:2])


def _against_the_rest(log_proba: Floats, k: int) -> tuple[Floats, Floats]:
    """Class k's log-odds, and their derivatives in the scores."""
    if log_proba.shape[1] == 2:
        return log_proba[:, 1] - log_proba[:, 0], np.ones((len(log_proba), 1))
    others = log_proba.copy()
    others[:, k] = -np.inf
    rest = logsumexp(others, axis=1)
    slopes = -np.exp(others - rest[:, None])
    slopes[:, k] = 1
    return log_proba[:, k] - rest, slopes[:, 1:]


def average_slopes(
    known: Uncertainty, X: Matrix, proba: Floats, shares: Floats
) -> tuple[Floats, Floats]:
    """The mean derivative of each class's probability in each column, and its standard error."""
    n_classes = proba.shape[1]
    coef, later, identity = known.w[:, 1:], proba.T[1:], np.eye(n_classes)[:, 1:, None]
    effects, errors = [], []
    for k in range(n_classes) if n_classes > 2 else [1]:
        mass, gaps = shares * proba[:, k], identity[k] - later
        slopes = np.einsum("n,ln->l", mass, gaps)  # of the mean probability, in each score
        slope_changes = np.zeros((len(known.root), len(later)))
        for m in range(len(later)):
            bends = mass * (gaps * gaps[m] - later * (identity[m + 1] - later[m]))
            slope_changes += np.einsum("rj,lj->rl", known.root[:, m], _column_sums(X, bends))
        effects.append(slopes @ coef)
        errors.append(norms(slopes @ known.root[..., 1:] + slope_changes @ coef))
    results = np.where(known.finite[:, 1:].all(axis=0), [effects, errors], np.nan)
    effect, error = results if n_classes > 2 else results[:, 0]
    return effect, error


def _column_sums(X: Matrix, weights: Floats) -> Floats:
    """Of a column of ones and X, for each row of `weights`."""
    sums = np.einsum("ln,nj->lj", weights, X) if type(X) is np.ndarray else weights @ X
    return np.column_stack([weights.sum(axis=1), sums])


def dose_interval(known: Uncertainty, log_odds: Floats) -> Interval:
    """Where the score of a model with one column reaches `log_odds`."""
    intercept, slope = known.w[0]
    if not known.finite[0, 1] or len(known.unseen) or slope == 0:
        slope = np.nan
    dose = (log_odds - intercept) / slope
    changes = np.multiply.outer(dose, known.root[:, 0, 1]) + known.root[:, 0, 0]
    reach = known.critical * norms(np.moveaxis(changes, -1, 0)) / abs(slope)
    return Interval(dose, dose - reach, dose + reach)
