"""Labels of any kind, as `y` and `groups` hold them."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from .._base.messages import described, refuse
from .._base.types import Array, Indices
from .arrays import as_array, as_real, is_missing

Order = tuple[Any, ...]  # distinct labels, the reference first

MAX_EXACT = 2**53  # float64 holds every whole number up to here
MAX_COUNTED = 2**15  # whole numbers in a range this narrow are counted sooner than sorted


def as_labels(values: Any, name: str) -> Array:
    """A plain array, in which no label has been changed to suit the type of the others."""
    labels = values if type(values) is np.ndarray else as_array(values, name)
    if labels.dtype.kind in "cV":
        return as_real(labels, name)
    if type(values) is np.ndarray:
        return labels
    if labels.ndim == 0:
        raise TypeError(
            f"{name} must be an array with a label for each row, but is {described(values)}"
        )
    rounded = labels.dtype.kind == "f" and (np.abs(labels) >= np.float64(MAX_EXACT)).any()
    if isinstance(values, Sequence) and (rounded or labels.dtype.kind in "US"):
        objects = np.asarray(values, dtype=object)
        return labels if not rounded and len(set(map(type, objects.flat))) == 1 else objects
    return labels


def read_groups(groups: Any, n_rows: int, name: str = "groups") -> tuple[Array, Indices]:
    """Any hashable label for each row, as `factorise` gives them."""
    listed = isinstance(groups, list | tuple) and not all(isinstance(g, list) for g in groups)
    labels = np.fromiter(groups, object) if listed else as_labels(groups, name)
    if labels.shape not in ((n_rows,), (n_rows, 1)):
        raise ValueError(
            f"{name} has shape {labels.shape}, but needs one label for each of X's {n_rows} rows"
        )
    distinct, codes = factorise(labels.ravel(), name)
    return narrowed(distinct) if listed else distinct, codes


def factorise(labels: Array, name: str) -> tuple[Array, Indices]:
    """The distinct labels, sorted if they can be, and each row's place among them."""
    if labels.dtype.kind == "O":
        return _factorise_objects(labels, name)
    refuse_missing(labels, name)
    if labels.dtype.kind in "iu" and len(labels):
        least, most = int(labels.min()), int(labels.max())
        if most < min(least + MAX_COUNTED, MAX_EXACT):
            steps = labels.astype(np.intp) - least
            seen = np.bincount(steps) > 0
            return (np.flatnonzero(seen) + least).astype(labels.dtype), (np.cumsum(seen) - 1)[steps]
    distinct = np.unique(labels)
    return distinct, np.searchsorted(distinct, labels)


def _factorise_objects(labels: Array, name: str) -> tuple[Array, Indices]:
    try:
        distinct = list(dict.fromkeys(labels))
    except TypeError as error:
        raise TypeError(f"{name} must have one label for each row, but has an {error}") from None
    if any(map(is_missing, distinct)):
        refuse_missing(labels, name)
    with suppress(TypeError):  # they stay in the order of their first rows
        distinct = sorted(distinct)
    return np.fromiter(distinct, object), places(labels, distinct)


def places(labels: Array, among: Iterable[Any]) -> Indices:
    """Each label's position in `among`, or -1."""
    known = {label: place for place, label in enumerate(among)}
    return np.fromiter([known.get(label, -1) for label in labels], np.intp, len(labels))


def narrowed(objects: Array) -> Array:
    """In one of NumPy's own types, if that changes none of them."""
    if not all(isinstance(label, int | float | str | np.generic) for label in objects):
        return objects
    labels = [label.item() if isinstance(label, np.number) else label for label in objects]
    array = np.array(objects.tolist())
    return array if array.tolist() == labels else objects


def refuse_missing(labels: Array, name: str) -> None:
    if labels.dtype.kind == "O" or hasattr(labels.dtype, "na_object"):
        missing = np.fromiter(map(is_missing, labels), bool, len(labels))
    else:
        missing = labels != labels
    refuse(missing, labels, name, "must not be missing")
