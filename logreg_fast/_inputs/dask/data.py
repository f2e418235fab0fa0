"""The first round: check every value, and learn what no one partition can know."""

from functools import partial
from typing import Any

import numpy as np

from ..._base.libraries import row_index
from ..._base.types import Array, Floats, Mask
from ..._dask.data import DaskData, Survey
from ..._native import core
from ..._problem.data import LocalData, refuse_too_large
from ..._problem.family import Binomial
from ..._problem.response import Response, drop_absent_classes, keep_classes
from ..arrays import as_finite
from ..labels import joined
from ..response import (
    MAX_CLASSES,
    Outcome,
    check_offset_columns,
    has_shares,
    read_labels,
    read_offset,
    read_outcome,
    refuse_implausible,
)
from .alignment import align, check_indexes
from .table import Reader, agree

SAFE_SIZE = 1e100  # the squares of smaller values cannot overflow in a sum


def read_dask(
    X: Any,
    classes: Any,
    n_threads: int,
    intercept: bool,
    penalty_factor: Any,
    ordinal: bool,
    **rows: Any,
) -> DaskData:
    """`rows` is y, weights, trials and offset. Dask fills the cores, so a task has one thread."""
    outcome = read_outcome(rows["y"], classes, rows["trials"], ordinal)
    X, reader = agree(X, intercept, penalty_factor)
    partitions = align(X=X, **rows)
    survey: Survey = partitions.reduce(partial(_survey, reader, outcome), partial(_merged, outcome))
    if survey is None:
        raise ValueError("X has no rows")
    check_indexes(X=X, **{k: v for k, v in rows.items() if k not in survey.in_step})
    labels, weights = survey.labels, survey.label_weights
    trials = None if rows["trials"] is None else 1  # the labels are then proportions
    summary = outcome.encode(labels, len(labels), weights, trials)
    if not ordinal:
        refuse_implausible(len(summary.classes), survey.n_rows, survey.signs)
    check_offset_columns(rows["offset"], summary.classes)
    # The next round refuses an offset of any other size
    if survey.has_offset and np.size(survey.offset_sum) == summary.family.n_predictors:
        summary.offset = np.tile(survey.offset_sum / (weights.sum() or 1), (len(labels), 1))
    read = partial(_read, reader, outcome, labels, summary.class_weights > 0, n_threads or 1)
    weighted = rows["weights"] is not None
    summary = drop_absent_classes(summary, weighted)
    data = DaskData(partitions, read, summary, weighted, n_threads, survey, reader.encoding)
    refuse_too_large(0, data.layout)
    return data


def _read(
    reader: Reader,
    outcome: Outcome,
    labels: Array,
    present: Mask,
    n_threads: int,
    X: Any,
    **rows: Any,
) -> LocalData:
    """A partition, with the classes of the whole, which has these `labels`."""
    (design, names), offset = reader.read(X), rows.pop("offset")
    response = outcome.encode(n_rows=design.n_rows, other_labels=labels, **rows)
    if offset is not None:
        response.offset = read_offset(offset, design.n_rows, response.family)
    response = response if present.all() else keep_classes(response, present)
    return LocalData(design, response, names, n_threads, reader.encoding)


def _survey(reader: Reader, outcome: Outcome, X: Any, **rows: Any) -> Survey | None:
    n_rows, index, offset = X.shape[0], row_index(X), rows["offset"]
    y = rows["y"] if has_shares(rows["y"]) else read_labels(rows["y"], n_rows)
    if n_rows == 0:
        return None
    design, names = reader.read(X)
    response = outcome.encode(y, n_rows, rows["weights"], rows["trials"])
    if offset is not None:
        offset = as_finite(offset, "offset", (n_rows, *np.shape(offset)[1:2]))
    extremes = core.column_extremes(design.compile())
    safe = (np.abs(extremes) < SAFE_SIZE).all()
    if not safe and not np.isfinite(design.gram(response.presence, None, 1, True)).all():
        design.refuse_huge(names)
    no_events = Response(np.zeros(n_rows, np.uint8), Binomial(np.arange(2)), response.weights)
    objective = LocalData(design, no_events, names, 1).objective(True)
    return Survey(
        n_rows,
        *_tally(response),
        response.signs(),
        response.log_constant(),
        offset is not None and bool(offset.any()),
        0.0 if offset is None else np.einsum("i,i...", response.row_weights, offset),
        {k for k, v in rows.items() if index is not None and index.equals(row_index(v))},
        extremes,
        names,
        objective.total_weight,
        objective.centre,
        objective.row_costs,
    )


def _merged(outcome: Outcome, a: Survey, b: Survey) -> Survey:
    if a.names != b.names or len(a.centre) != len(b.centre):
        raise ValueError("X's partitions do not all have the same columns")
    labels, weights = joined(a.labels, b.labels), np.append(a.label_weights, b.label_weights)
    labels, weights = _tally(outcome.encode(labels, len(labels), weights, None))
    if len(labels) > MAX_CLASSES:  # before they fill the memory
        refuse_implausible(len(labels), a.n_rows + b.n_rows)
    both = np.vstack([a.extremes, b.extremes])
    return (a if a.weight >= b.weight else b)._replace(
        n_rows=a.n_rows + b.n_rows,
        labels=labels,
        label_weights=weights,
        signs=a.signs | b.signs,
        log_constant=a.log_constant + b.log_constant,
        has_offset=a.has_offset or b.has_offset,
        offset_sum=a.offset_sum + b.offset_sum,
        in_step=a.in_step & b.in_step,
        extremes=np.array([both.min(axis=0), both.max(axis=0)]),
    )


def _tally(response: Response) -> tuple[Array, Floats]:
    """The distinct labels and their weights. Three values stand for any more proportions."""
    labels, codes = response.classes, response.y
    if codes.ndim == 2:
        return np.eye(len(labels)), response.class_weights
    if codes.dtype.kind == "f":
        labels, codes = np.unique(codes, return_inverse=True)
        if len(labels) > 2:
            return np.array([0, 1, labels[1]]), np.append(response.class_weights, 0)
    return labels, np.bincount(codes, response.row_weights)
