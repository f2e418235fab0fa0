"""Functions of the parameters, and their standard errors by the delta method.

Here `w` and the directions have a row for each class but the first.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, logsumexp, ndtr, softmax, stdtr

from .._base.types import Floats, Mask
from .._inputs.arrays import as_finite, as_real
from .._native import core
from .._problem.data import at_centre, slot_spreads
from .._problem.design import Matrix, design_of
from .._results.model import Model
from .columns import Relations, indicators_of, relations_of
from .problem import BLOCK, Problem

UNMOVED = 1e-6  # the rounding error in a score along a direction that should leave it alone


class Interval(NamedTuple):
    """Estimates and their confidence limits, all of one shape."""

    estimate: Any
    lower: Any
    upper: Any


@dataclass(frozen=True)
class Uncertainty:
    """All that the delta method needs, without the data."""

    w: Floats
    finite: Mask
    root: Floats  # see problem.py
    unseen: Floats  # generic directions, of about a unit of score, that separation leaves open
    critical: float  # the quantile of the confidence level
    noise: Floats | None = None  # like `root`, of a sandwich's rounding error
    relations: Relations | None = None
    indicators: Mask | None = None  # the columns of zeros and ones

    def __getstate__(self) -> list[Any]:
        return list(vars(self).values())

    def __setstate__(self, values: list[Any]) -> None:
        Uncertainty.__init__(self, *values)

    @property
    def directions(self) -> Floats:
        return self.root if self.noise is None else np.concatenate([self.root, self.noise])

    def std_errors(self, changes: Floats) -> Floats:
        """From the changes along `directions`; NaN for what is only rounding error."""
        errors, floors = norms(changes[: len(self.root)]), norms(changes[len(self.root) :])
        return np.where(errors < floors, np.nan, errors)

    def estimable(self, X: Matrix) -> Mask:
        """The rows that keep to the relations which aliased columns."""
        return np.ones(X.shape[0], bool) if self.relations is None else ~self.relations.broken_by(X)


def uncertainty_of(
    problem: Problem, root: Floats, noise: Floats | None, critical: float
) -> Uncertainty:
    unseen = root[:0]
    if problem.separation is not None:
        unseen = problem.separation.null_space
        sizes = np.abs(at_centre(unseen, problem.centre)) * slot_spreads(problem.data)
        unseen = unseen / sizes.max(axis=(1, 2), keepdims=True)
    rows = problem.scored
    return Uncertainty(
        problem.w[rows],
        problem.finite[rows],
        root[:, rows],
        unseen[:, rows],
        critical,
        None if noise is None else noise[:, rows],
        relations_of(problem),
        indicators_of(problem),
    )


def norms(changes: Floats) -> Floats:
    """Standard errors, from the changes along each direction of a root."""
    result: Floats = np.sqrt(np.einsum("m...,m...->...", changes, changes))
    return result


def wald(estimate: Floats, std_error: Floats, critical: float, df: int | None) -> dict[str, Floats]:
    """The columns of a table, with t tests on `df` degrees of freedom, or else z tests."""
    with np.errstate(divide="ignore", invalid="ignore"):
        z = estimate / std_error
    return {
        "estimate": estimate,
        "std_error": std_error,
        "z": z,
        "p_value": 2 * (ndtr(-np.abs(z)) if df is None else stdtr(df, -np.abs(z))),
        "lower": estimate - critical * std_error,
        "upper": estimate + critical * std_error,
    }


def probability_interval(
    known: Uncertainty, X: Matrix, log_proba: Floats, n_threads: int
) -> Interval:
    """Wald limits for each class's log-odds against the rest, as probabilities."""
    n_rows, n_classes = log_proba.shape
    classes = range(n_classes) if n_classes > 2 else [1]
    lower, upper = np.empty((2, n_rows, len(classes)))
    directions = np.concatenate([known.unseen, known.directions])
    for rows, changes in score_changes(X, directions, n_threads):
        for place, k in enumerate(classes):
            log_odds, slopes = _against_the_rest(log_proba[rows], k)
            moves = np.einsum("nmk,nk->mn", changes, slopes)
            reach = known.critical * known.std_errors(moves[len(known.unseen) :])
            reach[norms(moves[: len(known.unseen)]) > UNMOVED] = np.nan
            lower[rows, place], upper[rows, place] = expit([log_odds - reach, log_odds + reach])
    interval = np.array([np.exp(log_proba[:, classes]), lower, upper])
    interval[:, ~known.estimable(X)] = np.nan
    return Interval(*(interval if n_classes > 2 else interval[..., 0]))


def score_changes(X: Matrix, directions: Floats, n_threads: int) -> Iterator[tuple[slice, Floats]]:
    """Blocks of rows, and their changes, indexed by row, direction and class."""
    stacked = directions.reshape(-1, directions.shape[2])
    step = max(1, BLOCK // max(1, len(stacked)))
    for first in range(0, X.shape[0], step):
        rows = slice(first, first + step)
        block = X[rows]
        changes = np.zeros(0)
        if len(stacked):
            design = design_of(block)
            changes, _ = core.predict(design, stacked, None, core.Output.PREDICTORS, n_threads)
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


def average_effects(
    known: Uncertainty, X: Matrix, log_proba: Floats, shares: Floats
) -> tuple[Floats, Floats]:
    """Each column's mean effect on each class's probability, and its standard error."""
    directions, defined = known.directions, known.finite[:, 1:].all(axis=0)
    defined &= known.estimable(X)[shares > 0].all()
    log_proba = np.ascontiguousarray(log_proba.T)
    classes = list(range(len(log_proba))) if len(log_proba) > 2 else [1]
    effects, errors = np.empty((2, len(classes), X.shape[1]))
    for place, k in enumerate(classes):
        effects[place], changes = _mean_slopes(known.w, directions, X, np.exp(log_proba), shares, k)
        for j in [] if known.indicators is None else np.flatnonzero(known.indicators & defined):
            effects[place, j], gradient = _mean_difference(known.w, X, log_proba, shares, k, j)
            changes[:, j] = np.tensordot(directions, gradient, 2)
        errors[place] = known.std_errors(changes)
    results = np.where(defined, [effects, errors], np.nan)
    effect, error = results if len(classes) > 1 else results[:, 0]
    return effect, error


def _mean_slopes(
    w: Floats, directions: Floats, X: Matrix, proba: Floats, shares: Floats, k: int
) -> tuple[Floats, Floats]:
    """The mean derivative of class k's probability in each column, and its changes."""
    later, identity = proba[1:], np.eye(len(proba))[:, 1:, None]
    mass, gaps = shares * proba[k], identity[k] - later
    slopes = gaps @ mass  # of the mean probability, in each score
    slope_changes = np.zeros((len(directions), len(later)))
    for m in range(len(later)):
        bends = mass * (gaps * gaps[m] - later * (identity[m + 1] - later[m]))
        slope_changes += directions[:, m] @ _column_sums(X, bends).T
    return slopes @ w[:, 1:], slopes @ directions[..., 1:] + slope_changes @ w[:, 1:]


def _mean_difference(
    w: Floats, X: Matrix, log_proba: Floats, shares: Floats, k: int, column: np.intp
) -> tuple[float, Floats]:
    """Class k's mean probability with the column at 1 less that at 0, and its gradient in `w`."""
    values = X[:, column] if type(X) is np.ndarray else X[:, [column]].toarray()[:, 0]
    coef, own = np.append(0, w[:, column + 1])[:, None], np.eye(len(log_proba))[k, 1:, None]
    off, on = (softmax(log_proba + coef * (value - values), axis=0) for value in np.arange(2.0))
    before, after = (shares * proba[k] * (own - proba[1:]) for proba in (off, on))
    gradient = _column_sums(X, after - before)
    gradient[:, column + 1] = after.sum(axis=1)
    return float(shares @ (on[k] - off[k])), gradient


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
    along = known.directions[:, 0]
    changes = np.moveaxis(np.multiply.outer(dose, along[:, 1]) + along[:, 0], -1, 0)
    reach = known.critical * known.std_errors(changes) / abs(slope)
    return Interval(dose, dose - reach, dose + reach)


def one_offset(model: Model, offset: Any) -> Floats:
    """The offset of a curve or a boundary, which has no rows: a number, or one for each class."""
    model._require_offset(offset)
    values = as_real(0.0 if offset is None else offset, "offset")
    shape = np.shape(model.intercept)
    if values.shape not in ((), shape):
        raise ValueError(
            f"offset must be one number{' for each class' * len(shape)} here, since no rows go "
            f"with it, but has shape {values.shape}"
        )
    return as_finite(values, "offset", shape, "class")
