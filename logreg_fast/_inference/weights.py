"""What a row's weight stands for: repeats of it, the trials behind it, or its sampling."""

from enum import Enum, auto
from typing import Any

import numpy as np

from .._base.types import Floats
from .._inputs.arrays import as_non_negative
from .._problem.data import Data, LocalData
from .._problem.response import drop_absent_classes

WHOLE = 1e-12  # relative; a count that came through arithmetic may be a few roundings out


class Weighting(Enum):
    FREQUENCIES = auto()
    TRIALS = auto()  # behind proportions
    RELATIVE = auto()  # only their ratios mean anything, so only a sandwich is valid


def with_sampling_weights(data: LocalData, sampling_weights: Any) -> LocalData:
    factors = as_non_negative(sampling_weights, "sampling_weights", data.n_rows)
    if not factors.any():
        raise ValueError("sampling_weights are all zero, so there are no rows to fit")
    return data.with_response(drop_absent_classes(data.response.reweighted(factors), True))


def weighting_of(data: Data, clustered: bool) -> Weighting:
    """Of the argument `weights`."""
    fractional, proportions = data.total(_signs, combine=np.logical_or)
    if not fractional:
        return Weighting.TRIALS if proportions else Weighting.FREQUENCIES
    if not clustered:
        raise ValueError(
            "weights are not all whole numbers, so are neither frequencies nor numbers of trials, "
            "and would give wrong standard errors. Pass survey or inverse-probability weights as "
            "sampling_weights=..."
        )
    return Weighting.RELATIVE


def repeats(part: LocalData, weighting: Weighting) -> Floats:
    """The number of observations that each row stands for."""
    frequencies = part.response.frequencies
    if frequencies is None:
        return np.ones(part.n_rows)
    return frequencies if weighting is Weighting.FREQUENCIES else np.sign(frequencies)


def _signs(part: LocalData) -> tuple[bool, bool]:
    """Whether any weight is not whole, and whether any row with weight is a proportion."""
    response, weights = part.response, part.response.frequencies
    if weights is None:
        return False, False
    fractional = (np.abs(weights - np.rint(weights)) > WHOLE * weights).any()
    proportions = response.trials is None and (response.y != np.rint(response.y))[weights > 0].any()
    return bool(fractional), bool(proportions)
