"""The first round: check every value, and learn what no one partition can know."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._base.types import Floats, Mask
from ..._dask.data import Survey
from ..._native import core
from ..._problem.data import LocalData
from ..._problem.family import family_for
from ..._problem.response import Response, drop_absent_classes, keep_classes
from ..arrays import as_finite, as_floats, check_aligned
from ..features import read_features
from ..labels import Order, factorise, places
from ..response import (
    MAX_CLASSES,
    Coded,
    as_codes,
    encode_labels,
    encode_response,
    read_labels,
    refuse_proportions,
    refuse_too_many_classes,
)

SAFE_SIZE = 1e100  # the squares of smaller values cannot overflow in a sum


def survey_partition(
    order: Order | None, X: Any, y: Any, weights: Any, trials: Any, offset: Any
) -> Survey | None:
    n_rows = X.shape[0]
    labels = read_labels(y, n_rows)
    if n_rows == 0:
        return None
    check_aligned(X=X, y=y, weights=weights, trials=trials, offset=offset)
    X, names = read_features(X)
    response = encode_response(labels, n_rows, weights, trials, None, _as_one_class)
    weights = response.weights
    if trials is not None:
        order, labels = None, response.y
    part = LocalData(X, response, names, 1)
    objective = part.objective(True)
    lowest, highest = _extremes(part)
    offset_sum = 0.0
    if offset is not None:
        offset = as_finite(offset, "offset", (n_rows, *np.shape(offset)[1:2]))
        offset_sum = offset.sum(0) if weights is None else np.einsum("i,i...", weights, offset)
    return Survey(
        n_rows,
        names,
        order,
        *_tally(labels, weights, order),
        offset is not None and bool(offset.any()),
        offset_sum,
        response.log_constant(),
        response.signs(),
        lowest,
        highest,
        objective.total_weight,
        objective.centre,
        objective.row_costs,
    )


def _as_one_class(labels: NDArray[Any]) -> Coded:
    """The survey's sums over X do not depend on y."""
    return np.zeros(len(labels), np.uint8), np.arange(2)


def _extremes(part: LocalData) -> Floats:
    """Bounds on each column's values. Refuse any that would spoil the sums."""
    extremes: Floats = core.column_extremes(part.design.compile())
    if not (np.abs(extremes) < SAFE_SIZE).all():
        moments = part.design.gram(part.response.presence, None, 1, True)
        if not np.isfinite(moments).all():
            part.refuse_overflow()
    return extremes


def merge_surveys(a: Survey, b: Survey) -> Survey:
    if a.names != b.names or len(a.centre) != len(b.centre):
        raise ValueError("X's partitions do not all have the same columns")
    heavier = a if a.heaviest >= b.heaviest else b
    weights = np.append(a.label_weights, b.label_weights)
    return Survey(
        a.n_rows + b.n_rows,
        a.names,
        a.order,
        *_tally(_joined(a.labels, b.labels), weights, a.order),
        a.has_offset or b.has_offset,
        a.offset_sum + b.offset_sum,
        a.log_constant + b.log_constant,
        a.signs | b.signs,
        np.minimum(a.lowest, b.lowest),
        np.maximum(a.highest, b.highest),
        heavier.heaviest,
        heavier.centre,
        heavier.row_costs,
    )


def _joined(a: NDArray[Any], b: NDArray[Any]) -> NDArray[Any]:
    """Without a cast from one kind to another, which could change a label."""
    return np.concatenate([a, b], dtype=None if a.dtype.kind == b.dtype.kind else object)


def _tally(
    labels: NDArray[Any], weights: Floats | None, order: Order | None
) -> tuple[NDArray[Any], Floats]:
    """The distinct labels and their weights. Three values stand for any more proportions."""
    y, classes = encode_labels(labels, order)
    if len(classes) > MAX_CLASSES:
        refuse_too_many_classes(len(classes), len(labels))
    codes = y.astype(np.intp) * (len(classes) > 1)
    if len(classes) == 2 and (fractional := codes != y).any():
        classes, codes = np.unique(y, return_inverse=True)
        if len(classes) > 2:
            sums = core.Binomial(y, weights, None).class_weights
            return np.array([0, 1, y[fractional.argmax()]]), np.append(sums, 0)
    counts = np.bincount(codes)
    totals = counts if weights is None else np.bincount(codes, weights)
    seen = np.flatnonzero(counts)
    return classes[seen], totals[seen].astype(np.float64)


@dataclass(slots=True)
class Reader:
    """Turns a surveyed partition into `LocalData`, with the classes of the whole."""

    classes: NDArray[Any]
    present: Mask  # the classes that carry weight
    proportions: bool
    n_threads: int

    def __call__(self, X: Any, y: Any, weights: Any, trials: Any, offset: Any) -> LocalData:
        X, names = read_features(X)
        response = encode_response(y, X.n_rows, weights, trials, offset, self._encode)
        if not self.present.all():
            response = keep_classes(response, self.present)
        return LocalData(X, response, names, self.n_threads)

    def _encode(self, labels: NDArray[Any]) -> Coded:
        if self.proportions:
            return as_floats(labels, "y", labels.shape), self.classes
        if len(self.classes) == 2 and labels.dtype.kind != "O":
            return as_codes(labels == self.classes[1], self.classes)
        distinct, codes = factorise(labels, "y")
        return as_codes(places(distinct, self.classes)[codes], self.classes)


def conclude(
    survey: Survey, weighted: bool, counts: bool, n_threads: int
) -> tuple[Reader, Response]:
    """How to read a partition, and a few rows whose null model is that of the whole."""
    y, classes = encode_labels(survey.labels, survey.order)
    refuse_too_many_classes(len(classes), survey.n_rows)
    if counts:
        refuse_proportions(survey.signs)
        y, classes = survey.labels, np.arange(2)
    summary = Response(y, family_for(classes), survey.label_weights)
    if np.size(survey.offset_sum) == summary.family.n_predictors:  # else refused in the next round
        mean_offset = survey.offset_sum / (survey.label_weights.sum() or 1)
        summary.offset = np.tile(mean_offset, (len(y), 1))
    reader = Reader(classes, summary.class_weights > 0, bool((y % 1).any()), n_threads)
    return reader, drop_absent_classes(summary, weighted)
