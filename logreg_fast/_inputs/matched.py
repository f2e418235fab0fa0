"""The `matched` argument: a set's label for each row, or the name of a column that holds them."""

from typing import Any

import numpy as np

from .._base.libraries import is_dask
from .._base.types import Array, Indices, Mask
from .._native import core
from .._problem.data import Data, LocalData, require_local
from .._problem.matched import Conditional, MatchedData
from .absorbed import fetch_columns, name_factors, read_levels, without_columns
from .arrays import check_aligned
from .labels import factorise

ARGUMENT = "matched"


def split_off(X: Any, y: Any, matched: Any) -> tuple[Any, Any]:
    """X without the column that `matched` names, and the labels. A formula finds its own."""
    if type(X) is type(matched) is np.ndarray:
        return X, matched
    if type(X) is str:
        _refuse_dask(y)
        return X, matched
    labels = labels_in(X, matched)
    check_aligned(X=X, y=y, matched=labels)
    return without_columns(X, {ARGUMENT: matched}), labels


def labels_in(X: Any, matched: Any) -> Any:
    _refuse_dask(X)
    return fetch_columns({ARGUMENT: matched}, X, ARGUMENT)[ARGUMENT]


def _refuse_dask(X: Any) -> None:
    if is_dask(X):
        raise TypeError("matched needs X in memory, so does not take Dask collections")


def read_sets(labels: Any, n_rows: int) -> tuple[Array, Indices]:
    """The sets' labels, and each row's place among them."""
    if type(labels) is np.ndarray and labels.shape == (n_rows,) and labels.dtype.kind in "iu":
        return factorise(labels, ARGUMENT)
    if getattr(labels, "shape", None) == (n_rows, 1):
        (labels,) = name_factors(labels, None).values()
    levels, codes = read_levels(labels, ARGUMENT, n_rows)
    return levels, codes.astype(np.intp)


def with_sets(data: Data, labels: Any, column: str | None) -> MatchedData:
    """The rows of the sets that have both outcomes. One with no weight is no part of its set."""
    rows = require_local(data, ARGUMENT)
    _refuse_other_responses(rows)
    (levels, sets), weights = read_sets(labels, rows.n_rows), rows.response.weights
    if weights is not None:
        sets[weights == 0] = -1
    kept, starts = core.order_sets(sets, len(levels), rows.response.y)
    if not len(kept):
        raise ValueError("no matched set has both an event and another row, so none is informative")
    if weights is not None and (uneven := differs_within(weights[kept], starts)).any():
        raise ValueError(
            "with matched, a weight repeats a whole set, so must be the same in each of its rows, "
            f"but they differ in set {levels.item(sets[kept[uneven.argmax()]])!r}"
        )
    if len(kept) < rows.n_rows and not np.isfinite(rows.predictors(rows.layout.zeros())).all():
        rows.design.refuse_not_finite(rows.names)  # no pass of the fit would meet it
    return MatchedData.of(rows, kept, starts, Conditional(rows.classes, column))


def differs_within(values: Array, starts: Indices) -> Mask:
    """The rows whose value is not that of their set's first."""
    return np.asarray(values != np.repeat(values[starts[:-1]], np.diff(starts)))


def _refuse_other_responses(rows: LocalData) -> None:
    if len(rows.classes) > 2:
        raise ValueError(
            f"matched needs y to say which rows are events, but it has {len(rows.classes)} classes"
        )
    if rows.response.y.dtype.kind == "f":
        what = "proportions" if rows.response.trials is None else "trials"
        raise ValueError(f"matched cannot be combined with {what}: give a row for each trial")
