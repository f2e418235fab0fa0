"""Labels of any kind, as `y` and `groups` hold them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._checks import as_array, described, is_missing, listing, refuse


def as_labels(values: Any, name: str) -> NDArray[Any]:
    """A plain array in which a NaN or a number among strings has not become a string."""
    if type(values) is np.ndarray:
        return values
    labels = as_array(values, name)
    if labels.ndim == 0:
        raise TypeError(
            f"{name} must be an array with a label for each row, but is {described(values)}"
        )
    if labels.dtype.kind in "US" and not isinstance(values, np.ndarray):
        objects = np.asarray(values, dtype=object)
        return labels if len(set(map(type, objects.flat))) == 1 else objects
    return labels


def refuse_missing(labels: NDArray[Any], name: str) -> None:
    if labels.dtype.kind == "O" or hasattr(labels.dtype, "na_object"):
        missing = np.fromiter(map(is_missing, labels), bool, len(labels))
    else:
        missing = labels != labels
    refuse(missing, labels, name, "must not be missing")


def factorise_objects(labels: NDArray[Any], name: str) -> tuple[NDArray[Any], NDArray[np.int32]]:
    """The distinct labels in sort order, and each row's place among them."""
    try:
        distinct = set(labels)
    except TypeError as error:
        raise TypeError(f"{name} must have one label for each row, but has an {error}") from None
    if any(map(is_missing, distinct)):
        refuse_missing(labels, name)
    try:
        ordered = np.fromiter(sorted(distinct), object)
    except TypeError:
        kinds = listing(sorted({type(label).__name__ for label in distinct}))
        raise TypeError(f"{name} has labels that cannot be put in order: {kinds}") from None
    places = {label: number for number, label in enumerate(ordered)}
    return ordered, np.fromiter(map(places.__getitem__, labels), np.int32, len(labels))
