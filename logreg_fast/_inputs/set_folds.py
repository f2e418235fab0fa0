"""Folds that keep matched sets whole."""

from numbers import Integral
from typing import Any

import numpy as np

from .._base.types import Indices, Mask
from .._problem.matched import MatchedData, MatchedResponse
from .folds import Fold, read_folds
from .matched import differs_within
from .options import whole_number


def read_set_folds(folds: Any, data: MatchedData, y: Any, X: Any, kept: Mask | None) -> list[Fold]:
    """A count or a splitter deals out the sets. Pairs number the caller's rows."""
    response = data.response
    sets, n_sets = response.sets, len(response.starts) - 1
    if isinstance(folds, Integral):
        if (count := whole_number(folds, "folds", 2)) > n_sets:
            raise ValueError(f"folds is {count}, but only {n_sets} matched sets are informative")
        numbers = (np.random.default_rng(0).permutation(n_sets) % count)[sets]
        return [Fold(k, None, np.flatnonzero(numbers == k)) for k in range(count)]
    pairs: list[Any]
    if hasattr(folds, "get_n_splits"):
        units, n_units, pairs = sets, n_sets, _split(folds, response)
    else:
        pairs = [fold[1:] for fold in read_folds(folds, data.given, y, X, kept)]
        units, n_units = data.rows, data.given.n_rows
    result = []
    for number, pair in enumerate(pairs):
        train, test = (np.bincount(part, minlength=n_units)[units] for part in pair)
        if any(differs_within(counts, response.starts).any() for counts in (train, test)):
            raise ValueError(f"fold {number} splits a matched set: folds must keep each one whole")
        if not test.any():
            raise ValueError(f"fold {number} holds out no informative matched set")
        result.append(Fold(number, np.repeat(np.arange(len(sets)), train), np.flatnonzero(test)))
    return result


def _split(splitter: Any, response: MatchedResponse) -> list[tuple[Indices, Indices]]:
    """A set's label is whether it has several events, and its group is itself."""
    several = np.add.reduceat(response.y, response.starts[:-1], dtype=np.intp) > 1
    sets = np.arange(len(several))
    wants_groups = "groups" in splitter.get_metadata_routing().consumes("split", ["groups"])
    return list(splitter.split(sets[:, None], several, sets if wants_groups else None))
