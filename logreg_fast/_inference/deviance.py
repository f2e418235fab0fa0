"""What a fit's likelihood is measured against: the saturated model, the null model, other fits."""

from typing import NamedTuple

import numpy as np
from scipy.special import entr

from .._base.types import Floats
from .._problem.data import Data, LocalData
from .._problem.penalty import ElasticNet
from .._solving.newton import LEAST_TOL, Settings
from .._solving.presolve import solve
from .weights import Weighting, repeats


class Totals(NamedTuple):
    """Sums over the response."""

    n_rows: int  # with any weight
    n_observations: float  # each row as often as its frequency says
    saturated_loss: float
    class_weights: Floats
    has_offset: bool

    def fingerprint(self) -> Floats:
        """What fits to the same response share, whatever their columns, offsets and reference."""
        sums = [self.n_rows, self.n_observations, self.saturated_loss]
        return np.append(sums, np.sort(self.class_weights))


class LikelihoodRatioTest(NamedTuple):
    """Twice the gain in log-likelihood, the parameters that it cost, and its chi-squared tail."""

    statistic: float
    df: int
    p_value: float


def totals_of(data: Data, weighting: Weighting) -> Totals:
    return Totals(*data.total(_totals, weighting), data.has_offset)


def _totals(part: LocalData, weighting: Weighting) -> tuple[int, float, float, Floats]:
    response, weights = part.response, part.response.weights
    saturated = 0.0
    if part.n_scores == 1 and (mixed := (response.y > 0) & (response.y < 1)).any():
        entropy = entr(response.y[mixed]) + entr(1 - response.y[mixed])
        saturated = float(np.sum(entropy if weights is None else entropy * weights[mixed]))
    return (
        part.n_rows if weights is None else int(np.count_nonzero(weights)),
        float(part.n_rows if weights is None else repeats(part, weighting).sum()),
        saturated,
        response.class_weights,
    )


def null_loss(data: Data, intercept: bool, totals: Totals) -> float:
    """The loss with only the intercept, if there is one, and the offset."""
    if intercept and not totals.has_offset:
        weight = totals.class_weights.sum()
        return float(weight * entr(totals.class_weights / weight).sum())
    if isinstance(data, LocalData):
        data = data.take_columns(np.arange(0))
    slopes = np.tile(np.arange(data.n_columns + 1) > 0, (data.n_scores, 1))
    if not intercept:
        return float(data.objective(False).loss_gradient(np.zeros(slopes.size))[0])
    return solve(data, ElasticNet(frozen=slopes), Settings(LEAST_TOL)).loss
