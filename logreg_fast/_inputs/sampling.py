"""The arguments of `infer` that say how the rows were drawn."""

from typing import Any

import numpy as np

from .._inference.sampling import Sampling
from .._problem.data import Data, LocalData, require_local
from .._problem.response import drop_absent_classes
from .arrays import as_non_negative
from .labels import read_groups

WHOLE = 1e-12  # relative; a count that came through arithmetic may be a few roundings out


def with_sampling_weights(data: LocalData, sampling_weights: Any) -> LocalData:
    factors = as_non_negative(sampling_weights, "sampling_weights", data.n_rows)
    if not factors.any():
        raise ValueError("sampling_weights are all zero, so there are no rows to fit")
    return data.with_response(drop_absent_classes(data.response.reweighted(factors), True))


def read_sampling(data: Data, covariance: str, groups: Any, survey: bool) -> Sampling:
    fractional = proportions = False
    if data.has_weights:
        fractional, proportions = data.total(_kind_of_weights, combine=np.logical_or)
    frequencies = not (survey or fractional or proportions)
    if groups is None:
        if fractional and not survey:
            raise ValueError(
                "weights are not all whole numbers, so are neither frequencies nor numbers of "
                "trials, and would give wrong standard errors. Pass survey or inverse-probability "
                "weights as sampling_weights=..."
            )
        return Sampling(covariance, survey, frequencies)
    part = require_local(data, "groups")
    clusters = read_groups(groups, part.n_rows)[1]
    count = int(np.count_nonzero(np.bincount(clusters, part.response.weights)))
    if count < 2:
        raise ValueError("groups has only one cluster with any weight; a covariance needs two")
    return Sampling(covariance, survey, frequencies, clusters, count)


def _kind_of_weights(part: LocalData) -> tuple[bool, bool]:
    """Whether any is not whole, and whether any stands for the trials behind a proportion."""
    response, weights = part.response, np.asarray(part.response.frequencies)
    fractional = (np.abs(weights - np.rint(weights)) > WHOLE * weights).any()
    proportions = response.trials is None and (response.y != np.rint(response.y))[weights > 0].any()
    return bool(fractional), bool(proportions)
