"""Probabilities, their changes with each column, and doses; with their uncertainty."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from .._base.types import Floats, Mask
from .._estimating.information import changes_along
from .._problem.design import Design
from .._problem.family import Family
from .._problem.layout import Layout
from .uncertainty import Uncertainty, norms

UNMOVED = 1e-6  # the rounding error in log-odds along a direction that should leave them alone
STEP = 2.0**-17  # in log-odds. A central difference errs by STEP^2 / 6 + eps / STEP, so by 4e-11


class Predictions(NamedTuple):
    """The linear predictors `eta` that the parameters `w` and an offset give to some rows."""

    family: Family
    w: Floats
    design: Design
    eta: Floats
    n_threads: int

    @property
    def events(self) -> range:
        return range(len(self.family.classes[self.family.events]))

    def probability(self, k: int, shift: Floats | float = 0.0) -> tuple[Floats, Floats]:
        """Event k's, once `shift` is added to `eta`; and its gradient, by predictor and row."""
        log_odds, gradient = self.family.log_odds(self.eta + shift, k)
        p = expit(log_odds)
        return p, gradient.T * (p * expit(-log_odds))


def probability_intervals(rows: Predictions, known: Uncertainty, critical: float) -> Floats:
    """Estimates, then lower and upper limits, from Wald's for each event's log-odds."""
    log_odds = np.empty((3, rows.design.n_rows, len(rows.events)))
    directions = np.concatenate([known.unidentified, known.directions])
    count = len(known.unidentified)
    for block, changes in changes_along(rows.design, directions, rows.n_threads):
        for k in rows.events:
            estimate, gradient = rows.family.log_odds(rows.eta[block], k)
            moves = np.einsum("nmk,nk->mn", changes, gradient)
            reach = critical * known.std_errors(moves[count:])
            reach[norms(moves[:count]) > UNMOVED] = np.nan
            log_odds[:, block, k] = estimate, estimate - reach, estimate + reach
    log_odds[:, ~known.estimable(rows.design, rows.n_threads)] = np.nan
    return rows.family.shown(expit(log_odds), axis=2)


def average_effects(rows: Predictions, known: Uncertainty, shares: Floats, finite: Mask) -> Floats:
    """The mean effect of each `finite` column on each event's probability, then standard errors."""
    defined = finite & known.estimable(rows.design, rows.n_threads)[shares > 0].all()
    directions = known.directions
    effects, errors = results = np.empty((2, len(rows.events), rows.design.n_columns))
    for k in rows.events:
        effects[k], changes = _mean_derivatives(rows, shares, k, directions)
        for j in np.flatnonzero(known.indicators & defined).tolist():
            effects[k, j], gradient = _mean_difference(rows, shares, k, j)
            changes[:, j] = np.tensordot(directions, gradient, 2)
        errors[k] = known.std_errors(changes)
    return rows.family.shown(np.where(defined, results, np.nan), axis=1)


def _mean_derivatives(
    rows: Predictions, shares: Floats, k: int, directions: Floats
) -> tuple[Floats, Floats]:
    """Those of event k's probability in each column, and their changes along `directions`.

    In column j it is sum over m of g_m w_mj, where g is the mean gradient in the linear predictors.
    """
    layout, mean = Layout.of(rows.w), rows.probability(k)[1] @ shares
    mean_changes = np.empty((len(directions), len(mean)))
    for m, step in enumerate(STEP * np.eye(len(mean))):
        bends = (rows.probability(k, step)[1] - rows.probability(k, -step)[1]) / (2 * STEP)
        mean_changes[:, m] = np.tensordot(directions, rows.design.column_sums(shares * bends), 2)
    slopes = layout.slopes(rows.w)
    return mean @ slopes, mean @ layout.slopes(directions) + mean_changes @ slopes


def _mean_difference(rows: Predictions, shares: Floats, k: int, j: int) -> tuple[float, Floats]:
    """Event k's mean probability with column j at 1 less that at 0, and its gradient in `w`."""
    layout, values = Layout.of(rows.w), rows.design.column(j).astype(np.float64)
    slopes = layout.slopes(rows.w)[:, j]
    (off, before), (on, after) = (rows.probability(k, np.outer(x - values, slopes)) for x in (0, 1))
    gradient = rows.design.column_sums(shares * (after - before))
    layout.slopes(gradient)[:, j] = after @ shares
    return float(shares @ (on - off)), gradient


def dose_interval(
    line: Floats, log_odds: Floats, known: Uncertainty, critical: float
) -> tuple[Floats, Floats, Floats]:
    """Where a `line`, an intercept and a slope, reaches `log_odds`; and limits, as R's dose.p."""
    intercept, slope = line
    if len(known.unidentified) or slope == 0:  # as an aliased one is
        slope = np.nan
    dose = (log_odds - intercept) / slope
    changes = np.array([a + b * dose for ((a, b),) in known.directions]).reshape(-1, *dose.shape)
    reach = critical * known.std_errors(changes) / abs(slope)
    return dose, dose - reach, dose + reach
