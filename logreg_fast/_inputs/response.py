"""y, with its weights, trials and offset, as the core's families take them."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._base.messages import counted, listing, quoted, refuse
from .._base.types import Array, Floats, Indices
from .._native import core
from .._problem.family import Binomial, Family, family_for
from .._problem.response import Response, Signs, drop_absent_classes
from .arrays import as_finite, as_non_negative, is_real_type
from .frames import column_names
from .labels import Order, as_labels, factorise, narrowed, places
from .order import read_order

Coded = tuple[Array, Array]  # a `Response`'s y and classes

MAX_CLASSES = 25_000
FEW_CLASSES, MOST_CLASSES_PER_ROW = 100, 3 / 4  # with more of both, y is an ID passed by mistake


def read_response(
    y: Any, n_rows: int, weights: Any, trials: Any, offset: Any, classes: Any = None
) -> Response:
    """Check everything, and that at least two classes carry weight. Others are dropped."""
    plain = type(y) is np.ndarray and weights is trials is offset is classes is None
    if plain and y.shape == (n_rows,) and (coded := core.code_binary(y)) and len(coded[1]) == 2:
        return Response(coded[0], Binomial(coded[1]))  # the commonest case, a microsecond sooner
    response = encode_response(y, n_rows, weights, trials, offset, read_order(y, classes, trials))
    if response.weights is None and len(response.classes) > 1:
        return response
    if trials is not None:
        refuse_proportions(response.signs())
    return drop_absent_classes(response, weights is not None)


def encode_response(
    y: Any,
    n_rows: int,
    weights: Any,
    trials: Any,
    offset: Any,
    coding: Order | Callable[[Array], Coded] | None = None,
) -> Response:
    """Check each value, but not that the classes are enough to fit.

    `coding` is the classes' order or, where these rows are part of a whole, what codes them.
    """
    labels = read_labels(y, n_rows)
    if trials is None:
        codes, classes = coding(labels) if callable(coding) else encode_labels(labels, coding)
        if not callable(coding):
            refuse_too_many_classes(len(classes), n_rows)
        response = Response(codes, family_for(classes))
    else:
        response = _read_counts(labels, as_non_negative(trials, "trials", n_rows))
    if weights is not None:
        response = response.reweighted(as_non_negative(weights, "weights", n_rows))
    if offset is not None:
        response.offset = read_offset(offset, n_rows, response.family)
    return response


def refuse_proportions(signs: Signs) -> None:
    """Judge all the rows together: a few of them could look like proportions by chance."""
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


def read_labels(y: Any, n_rows: int) -> Array:
    labels = as_labels(y, "y")
    if labels.ndim == 2 and labels.shape[1] == 1:
        labels = labels[:, 0]
    if labels.ndim != 1:
        raise ValueError(f"y must have one label for each row, but has shape {labels.shape}")
    if len(labels) != n_rows:
        raise ValueError(f"y has length {len(labels)}, but X has {counted(n_rows, 'row')}")
    return labels


def encode_labels(labels: Array, order: Order | None = None) -> Coded:
    """The classes are the labels that occur: in `order`, or else sorted."""
    if order is not None:
        classes, codes = _factorise(labels)
        ranks = places(classes, order)
        if ranks.min(initial=0) < 0:
            refuse(ranks[codes] < 0, labels, "y", f"must be one of the classes {quoted(order)}")
        return as_codes(np.argsort(np.argsort(ranks))[codes], classes[np.argsort(ranks)])
    if coded := core.code_binary(labels):
        return coded
    if labels.dtype.kind == "f":
        refuse(~np.isfinite(labels), labels, "y", "must be finite and not missing")
        if (labels != np.floor(labels)).any():
            return _read_fractions(labels)
    classes, codes = _factorise(labels)
    if labels.dtype.kind == "O" and (classes.dtype.kind == "f" or _are_proportions(classes)):
        return encode_labels(classes.astype(np.float64)[codes])
    if classes.dtype.kind == "O":
        _refuse_unsortable(classes)
    return as_codes(codes, classes)


def _factorise(labels: Array) -> tuple[Array, Indices]:
    """Numbers that are held as objects get one of NumPy's types."""
    classes, codes = factorise(labels, "y")
    numbers = classes.dtype.kind == "O" and not any(isinstance(k, str) for k in classes)
    return narrowed(classes) if numbers else classes, codes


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


def _read_fractions(labels: Array) -> Coded:
    least, most = labels.min(), labels.max()
    if least >= 0 and most <= 1:
        return np.require(labels, np.float64, ["C", "A"]), np.arange(2)
    if ((labels != least) & (labels != most)).any():
        rule = "is continuous, so must be proportions in [0, 1] (or pass labels)"
        refuse((labels < 0) | (labels > 1), labels, "y", rule)
    return (labels == most).view(np.uint8), np.unique([least, most])


def as_codes(codes: Array, classes: Array) -> Coded:
    return codes.astype(family_for(classes).code_type, copy=False), classes


def refuse_too_many_classes(n_classes: int, n_rows: int) -> None:
    if n_classes > FEW_CLASSES and n_classes > min(MAX_CLASSES, MOST_CLASSES_PER_ROW * n_rows):
        raise ValueError(
            f"y has {n_classes:,} classes in {n_rows:,} rows: is it an ID or a measurement? The "
            f"limit is {MAX_CLASSES:,} classes and, beyond {FEW_CLASSES}, three for every four rows"
        )


def _read_counts(labels: Array, trials: Floats) -> Response:
    successes = as_non_negative(labels, "y", len(trials))
    refuse(successes > trials, successes, "y", "counts successes, so must not exceed trials")
    proportions = successes / np.where(trials > 0, trials, 1)
    return Response(proportions, Binomial(np.arange(2)), trials, None, trials)
