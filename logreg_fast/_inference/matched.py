"""The effects of a matched model: on a row's own chance of being the event, as its rivals stay."""

import numpy as np
from scipy.special import expit, log_expit

from .._base.types import Floats, Indices, Mask
from .marginal import Averages
from .predictions import Predictions
from .uncertainty import Uncertainty

FAVOURITE = np.log(2)  # in log-odds; a set has at most one row above it


class MatchedAverages(Averages):
    """The `rows` have their log-odds against their rivals in those `sets` for linear predictors."""

    def __init__(
        self, rows: Predictions, known: Uncertainty, shares: Floats, finite: Mask, sets: Indices
    ) -> None:
        super().__init__(rows, known, shares, finite)
        self.sets = sets

    def _is_estimable(self) -> bool:
        """What aliased a column holds only of differences within sets."""
        return True

    def _along(self, gradient: Floats, by_row: Floats) -> Floats:
        """Row i's log-odds also fall by p_j / (1 - p_i) for each unit that its rival j's rise.

        A favourite's 1 - p would swamp its set's sum, so is kept apart.
        """
        (z,), (slopes,) = self.rows.eta.T, by_row
        favourite = z > FAVOURITE
        each = np.where(favourite, 0, slopes / np.where(favourite, 1, expit(-z)))
        totals, lead, log_rest = (
            np.bincount(self.sets, values)[self.sets]
            for values in (each, slopes * favourite, np.where(favourite, log_expit(-z), 0))
        )
        shares = np.exp(np.where(favourite, -np.inf, log_expit(z) - log_rest))
        rivals = expit(z) * (totals - each) + lead * shares
        return super()._along(gradient - self._sums(self.rows.design, rivals[None]), by_row)
