"""Probabilities and doses, with their uncertainty."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from .._base.types import Floats
from .._estimating.information import changes_along
from .._problem.design import Design
from .._problem.family import Family
from .uncertainty import Uncertainty, norms

UNMOVED = 1e-6  # the rounding error in log-odds along a direction that should leave them alone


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
