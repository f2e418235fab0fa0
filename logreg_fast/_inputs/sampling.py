"""The arguments of `infer` that say how the rows were drawn."""

from typing import Any, NamedTuple

import numpy as np

from .._base.messages import quoted
from .._base.types import Array, Floats, Indices, Mask
from .._inference.sampling import Sampling, Strata
from .._problem.data import Data, LocalData, require_local
from .._problem.matched import MatchedData
from .._problem.response import drop_absent_classes
from .arrays import as_non_negative
from .labels import factorise, read_groups
lazy from .matched import differs_within
lazy from .table.arguments import read_arguments

WHOLE = 1e-12  # relative; a count that came through arithmetic may be a few roundings out


def with_sampling_weights(data: LocalData, sampling_weights: Any) -> LocalData:
    factors = as_non_negative(sampling_weights, "sampling_weights", data.n_rows)
    if not factors.any():
        raise ValueError("sampling_weights are all zero, so there are no rows to fit")
    return data.with_response(drop_absent_classes(data.response.reweighted(factors), True))


class Drawn(NamedTuple):
    """The labels of every row that was drawn, of which the fit may have `kept` only some."""

    groups: Any
    strata: Any
    kept: Mask | None


def read_sampling(data: Data, covariance: str, drawn: Drawn, survey: bool) -> Sampling:
    if covariance == "HC3" and data.family.name:
        raise ValueError(f'covariance="HC3" is not built for {data.family.name} fits: use "HC1"')
    fractional = proportions = False
    if data.has_weights:
        fractional, proportions = data.total(_kind_of_weights, combine=np.logical_or)
    frequencies = not (survey or fractional or proportions)
    if drawn.groups is None and fractional and not survey:
        raise ValueError(
            "weights are not all whole numbers, so are neither frequencies nor numbers of "
            "trials, and would give wrong standard errors. Pass survey or inverse-probability "
            "weights as sampling_weights=..."
        )
    n_drawn = data.as_given().n_rows if drawn.kept is None else len(drawn.kept)
    if drawn.groups is None and drawn.strata is None:
        strata = Strata(None, np.array([n_drawn]), 1) if survey else None
        return Sampling(covariance, survey, frequencies, strata=strata)
    weights = require_local(data, "strata" if drawn.groups is None else "groups").response.weights
    labels, layers, units, kept = _read_design(drawn, n_drawn)
    clusters, count = None, 0
    if drawn.groups is not None:
        clusters = _of_sets(data, units[kept]) if isinstance(data, MatchedData) else units[kept]
        if (count := _count(clusters, weights)) < 2:
            raise ValueError("groups has only one cluster with any weight; a covariance needs two")
    if not survey:
        return Sampling(covariance, survey, frequencies, clusters, count)
    owners = np.zeros(units.max() + 1, np.intp)
    owners[units] = layers
    if (lonely := (sizes := np.bincount(owners)) == 1).any():
        raise ValueError(
            f"{'Stratum' if lonely.sum() == 1 else 'Each of the strata'} {quoted(labels[lonely])} "
            f"has only one {'row' if clusters is None else 'cluster'}, so its variance cannot be "
            "estimated. Merge it with a similar stratum"
        )
    codes = None if drawn.strata is None else layers[kept]
    strata = Strata(codes, sizes, _count(layers[kept], weights))
    return Sampling(covariance, survey, frequencies, clusters, count, strata)


def _read_design(drawn: Drawn, n_rows: int) -> tuple[Array, Indices, Indices, Mask | slice]:
    """The strata's labels; each labelled row's stratum and sampling unit; and those kept.

    A group's label counts only within its stratum.
    """
    groups, strata = drawn[:2]
    kept: Mask | slice = slice(None)
    if drawn.kept is not None:
        labelled = read_arguments(None, None, "drop", groups=groups, strata=strata)
        groups, strata = labelled.others
        kept = drawn.kept if labelled.kept is None else drawn.kept[labelled.kept]
        n_rows = len(kept)
    units = np.arange(n_rows) if groups is None else read_groups(groups, n_rows)[1]
    if strata is None:
        return np.zeros(1), np.zeros(n_rows, np.intp), units, kept
    try:
        labels, layers = read_groups(strata, n_rows)
    except (TypeError, ValueError) as error:
        raise type(error)(str(error).replace("groups", "strata", 1)) from None
    if groups is not None:
        units = factorise(layers * (int(units.max()) + 1) + units, "groups")[1]
    return labels, layers, units, kept


def _of_sets(data: MatchedData, clusters: Indices) -> Indices:
    if differs_within(taken := clusters[data.rows], data.response.starts).any():
        raise ValueError("groups splits a matched set: each must lie within one cluster")
    return taken


def _count(codes: Indices, weights: Floats | None) -> int:
    """Of the distinct codes with any weight."""
    return int(np.count_nonzero(np.bincount(codes, weights)))


def _kind_of_weights(part: LocalData) -> tuple[bool, bool]:
    """Whether any is not whole, and whether any stands for the trials behind a proportion."""
    response, weights = part.response, np.asarray(part.response.frequencies)
    fractional = (np.abs(weights - np.rint(weights)) > WHOLE * weights).any()
    has_shares = response.trials is None and response.y.dtype.kind == "f"
    proportions = has_shares and (response.y != np.rint(response.y))[weights > 0].any()
    return bool(fractional), bool(proportions)
