"""What a fit's likelihood is measured against: the saturated model, the null model, other fits."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import entr, logit

from .._base.types import Floats
from .._problem.data import Data, LocalData
from .._problem.penalty import ElasticNet
from .._solving.newton import LEAST_TOL, Settings
from .._solving.presolve import solve

CERTAIN = 1000.0  # log-odds at which a row's loss underflows to 0
SAME = 1e-9  # the relative difference that the order of a sum can make


class Totals(NamedTuple):
    """Sums over the response."""

    n_rows: int  # with any weight
    n_observations: float  # each row as often as its frequency says
    saturated_loss: float
    class_weights: Floats
    offset_squares: float

    def has_rows_of(self, other: Totals) -> bool:
        """Whether they could be of one y and weights, whatever the order of rows and classes."""
        ours, theirs = (
            [sums.n_rows, sums.n_observations, sums.saturated_loss, *sorted(sums.class_weights)]
            for sums in (self, other)
        )
        return len(ours) == len(theirs) and np.allclose(ours, theirs, rtol=SAME, atol=0)

    def has_offset_of(self, other: Totals) -> bool:
        """Whether the other's offset, if it has one, could be this one."""
        theirs = other.offset_squares
        return not theirs or math.isclose(self.offset_squares, theirs, rel_tol=SAME)


def totals_of(data: Data, frequencies: bool) -> Totals:
    return Totals(*data.total(_totals, frequencies))


def repeats(part: LocalData, frequencies: bool) -> Floats:
    """The number of observations that each row stands for."""
    given = part.response.frequencies
    return np.ones(part.n_rows) if given is None else given if frequencies else np.sign(given)


def _totals(part: LocalData, frequencies: bool) -> tuple[int, float, float, Floats, float]:
    response, counts = part.response, repeats(part, frequencies)
    saturated = squares = 0.0
    if response.y.ndim == 2:
        saturated = response.row_weights @ entr(response.y).sum(axis=1)
    elif response.y.dtype.kind == "f":  # proportions; labels can be fitted with no loss
        saturated = response.losses([logit(response.y).clip(-CERTAIN, CERTAIN)[:, None]])[0]
    if response.offset is not None:
        squares = np.sum(response.offset.T**2 * response.row_weights)
    classes = np.array(response.class_weights)
    return int(np.count_nonzero(counts)), counts.sum(), saturated, classes, squares


def null_loss(data: Data, intercept: bool, totals: Totals) -> float:
    """The loss with only the intercept, if there is one, and the offset."""
    if intercept and not data.has_offset:  # each class then has its share of the weight
        weights = totals.class_weights.tolist()
        others = [sum(weights[:k] + weights[k + 1 :]) for k in range(len(weights))]
        return float(sum(w * math.log1p(rest / w) for w, rest in zip(weights, others, strict=True)))
    if isinstance(data, LocalData):
        data = data.take_columns(np.arange(0))
    if intercept:
        return solve(
            data, ElasticNet(frozen=data.layout.mask(False, True)), Settings(LEAST_TOL)
        ).loss
    objective = data.objective(False)
    return objective.loss_gradient(data.layout.zeros())[0]
