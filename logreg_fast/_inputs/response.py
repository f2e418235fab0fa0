"""y, with its weights, trials and offset, as the core's families take them."""

from typing import Any, NamedTuple

import numpy as np

from .._base.libraries import is_dask_frame
from .._base.messages import counted, listing, quoted, refuse
from .._base.types import Array, Floats
from .._native import core
from .._problem.family import Binomial, Family, family_for
from .._problem.response import Response, Signs, drop_absent_classes
from .arrays import as_finite, as_non_negative, is_real_type
lazy from .._problem.ordinal import Ordinal
lazy from .frames import column_names
lazy from .labels import (
    Order,
    as_labels,
    factorise,
    is_unordered,
    joined,
    narrowed,
    places,
    read_order,
)
lazy from .shares import read_shares

MAX_CLASSES = 25_000
MAX_ORDERED = 5000  # classes; each has a row and a column of a dense Hessian
UNORDERED = (
    "ordinal=True needs the order of y's classes: pass classes=[...] from the lowest to the "
    "highest, or give y as numbers, an enum or a categorical with ordered=True"
)
FEW_CLASSES, MOST_CLASSES_PER_ROW = 100, 3 / 4  # with more of both, y is an ID passed by mistake


def read_response(
    y: Any,
    n_rows: int,
    weights: Any,
    trials: Any,
    offset: Any,
    classes: Any = None,
    ordinal: bool = False,
) -> Response:
    """Check everything, and that at least two classes carry weight. Others are dropped."""
    plain = type(y) is np.ndarray and weights is trials is offset is classes is None and not ordinal
    if plain and y.shape == (n_rows,) and (coded := core.code_binary(y)):
        return Response(coded[0], Binomial(coded[1]))  # the commonest case, a microsecond sooner
    response = read_outcome(y, classes, trials, ordinal).encode(y, n_rows, weights, trials)
    if not ordinal:  # for which a measurement is a fair y
        refuse_implausible(len(response.classes), n_rows, response.signs())
    if offset is not None:
        response.offset = read_offset(offset, n_rows, response.family)
    if response.weights is None and len(response.classes) > 1 and response.y.ndim == 1:
        return response
    return drop_absent_classes(response, weights is not None)


class Outcome(NamedTuple):
    """What must be known of all of y before any part of it is encoded."""

    order: Order | None
    ordinal: bool

    def encode(
        self, y: Any, n_rows: int, weights: Any, trials: Any, other_labels: Array | None = None
    ) -> Response:
        if has_shares(y):
            return _weighted(read_shares(y, n_rows, self.order), weights)
        return encode_response(y, n_rows, weights, trials, self.order, other_labels, self.ordinal)


def read_outcome(y: Any, classes: Any, trials: Any, ordinal: bool) -> Outcome:
    if ordinal and trials is not None:
        raise ValueError("ordinal=True cannot be combined with trials: give counts as weights")
    if has_shares(y):
        if ordinal:
            raise ValueError(
                "ordinal=True is not built for a y with a column for each class: give a row for "
                "each class, with its count as its weight"
            )
        if trials is not None:
            raise ValueError("y has a column for each class, so takes no trials: give counts as y")
        return Outcome(
            column_names(y) if classes is None else read_order(None, classes, None), False
        )
    if ordinal and classes is None and type(y) is not np.ndarray and is_unordered(y):
        raise TypeError(UNORDERED)
    return Outcome(read_order(y, classes, trials), ordinal)


def encode_response(
    y: Any,
    n_rows: int,
    weights: Any,
    trials: Any,
    order: Order | None,
    other_labels: Array | None = None,
    ordinal: bool = False,
) -> Response:
    """Check each value. If these rows are part of a whole, the rest of it has `other_labels`."""
    labels = read_labels(y, n_rows)
    if trials is None:
        labels = labels if other_labels is None else joined(labels, other_labels)
        codes, classes = (_encode_ranks if ordinal else _encode_labels)(labels, order)
        response = Response(codes[:n_rows], (Ordinal if ordinal else family_for)(classes))
    else:
        trials = as_non_negative(trials, "trials", n_rows)
        labels = as_non_negative(labels, "y", n_rows)
        refuse(labels > trials, labels, "y", "counts successes, so must not exceed trials")
        proportions = labels / np.where(trials > 0, trials, 1)
        response = Response(proportions, Binomial(np.arange(2)), trials, None, trials)
    return _weighted(response, weights)


def _weighted(response: Response, weights: Any) -> Response:
    if weights is None:
        return response
    return response.reweighted(as_non_negative(weights, "weights", len(response.y)))


def refuse_implausible(n_classes: int, n_rows: int, signs: Signs = Signs.NONE) -> None:
    """Judge all the rows together: a few of them could look wrong by chance."""
    if n_classes > FEW_CLASSES and n_classes > min(MAX_CLASSES, MOST_CLASSES_PER_ROW * n_rows):
        raise ValueError(
            f"y has {n_classes:,} classes in {n_rows:,} rows: is it an ID or a measurement? The "
            f"limit is {MAX_CLASSES:,} classes and, beyond {FEW_CLASSES}, three for every four rows"
        )
    if signs is Signs.OF_PROPORTIONS:
        raise ValueError(
            "y looks like proportions, but with trials it counts successes. To fit proportions, "
            "leave out trials and pass the numbers of trials as weights=..."
        )


def check_offset_columns(offset: Any, classes: Array) -> None:
    """Refuse a frame whose columns name the classes in another order."""
    if family_for(classes).row_shape and (names := column_names(offset)):
        expected = tuple(map(str, classes))
        if names != expected and sorted(names) == sorted(expected):
            raise ValueError(f"offset's columns must be in the classes' order: {quoted(classes)}")


def read_offset(offset: Any, n_rows: int, family: Family) -> Floats:
    check_offset_columns(offset, family.classes)
    return as_finite(offset, "offset", (n_rows, *family.row_shape))


def has_shares(y: Any) -> bool:
    """Whether it has several columns."""
    if type(y) is np.ndarray:
        return y.ndim == 2 and y.shape[1] > 1
    if isinstance(y, list | tuple):
        return bool(y) and isinstance(y[0], list | np.ndarray) and np.size(y[0]) > 1
    shape: Any = getattr(getattr(y, "_meta", y) if is_dask_frame(y) else y, "shape", ())
    return len(shape) == 2 and shape[1] > 1


def read_labels(y: Any, n_rows: int) -> Array:
    labels = as_labels(y, "y")
    if labels.ndim == 2 and labels.shape[1] == 1:
        labels = labels[:, 0]
    if labels.ndim != 1:
        raise ValueError(f"y must have one label for each row, but has shape {labels.shape}")
    if len(labels) != n_rows:
        raise ValueError(f"y has length {len(labels)}, but X has {counted(n_rows, 'row')}")
    return labels


def _encode_ranks(labels: Array, order: Order | None) -> tuple[Array, Array]:
    """The same, but any numbers are labels, and only numbers need no `order`."""
    if order is not None:
        codes, classes = _encode_labels(labels, order)
    else:
        classes, codes = factorise(labels, "y")
        if labels.dtype.kind not in "biuf" and not all(is_real_type(type(k)) for k in classes):
            raise TypeError(UNORDERED)
        if labels.dtype.kind == "f" and np.isinf(classes).any():
            refuse(np.isinf(labels), labels, "y", "must be finite")
        classes = narrowed(classes) if labels.dtype.kind == "O" else classes
    if len(classes) > MAX_ORDERED:
        raise ValueError(
            f"y has {len(classes):,} ordered classes, past the limit of {MAX_ORDERED:,}: round it"
        )
    return codes.astype(Ordinal.code_type), classes


def _encode_labels(labels: Array, order: Order | None) -> tuple[Array, Array]:
    """A `Response`'s y, and its classes: the labels that occur, in `order` or else sorted."""
    if order is None and (coded := core.code_binary(labels)):
        return coded
    if order is None and labels.dtype.kind == "f":
        refuse(~np.isfinite(labels), labels, "y", "must be finite and not missing")
        if (labels != np.floor(labels)).any():
            least, most = labels.min(), labels.max()
            if least >= 0 and most <= 1:
                return np.require(labels, np.float64, ["C", "A"]), np.arange(2)
            if ((labels != least) & (labels != most)).any():
                rule = "is continuous, so must be proportions in [0, 1] (or pass labels)"
                refuse((labels < 0) | (labels > 1), labels, "y", rule)
    classes, codes = factorise(labels, "y")
    if labels.dtype.kind == "O" and not any(isinstance(k, str) for k in classes):
        classes = narrowed(classes)
    if order is not None:
        ranks = places(classes, order)
        if ranks.min(initial=0) < 0:
            refuse(ranks[codes] < 0, labels, "y", f"must be one of the classes {quoted(order)}")
        classes, codes = classes[ranks.argsort()], ranks.argsort().argsort()[codes]
    elif labels.dtype.kind == "O":
        if classes.dtype.kind == "f" or _are_proportions(classes):
            return _encode_labels(classes.astype(np.float64)[codes], None)
        _refuse_unsortable(classes)
    return codes.astype(family_for(classes).code_type), classes


def _refuse_unsortable(classes: Array) -> None:
    try:
        sorted(classes)
    except TypeError:
        kinds = listing(sorted({type(label).__name__ for label in classes}))
        raise TypeError(
            f"y has labels that cannot be put in order: {kinds}. Give one with classes=..."
        ) from None


def _are_proportions(classes: Array) -> bool:
    """Whether objects such as decimals are all numbers from 0 to 1, and not all whole."""
    in_range = all(is_real_type(type(label)) and 0 <= label <= 1 for label in classes)
    return in_range and any(0 < label < 1 for label in classes)
