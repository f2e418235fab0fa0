"""Labels of any kind, as `y` and `groups` hold them, and the order that they declare."""

from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import numpy as np
lazy from dask.dataframe.utils import UNKNOWN_CATEGORIES
lazy from dask.delayed import delayed

from .._base.libraries import is_a, is_dask_frame, unwrapped
from .._base.messages import described, quoted, refuse
from .._base.types import Array, Indices
from .._native import core
from .arrays import arrow_columns, as_array, as_real, is_list_of_containers, is_missing

Order = tuple[Any, ...]  # distinct labels, the reference first

MAX_EXACT = 2**53  # float64 holds every whole number up to here
MAX_COUNTED = 2**15  # whole numbers in a range this narrow are counted sooner than sorted
COUNTED_PER_LABEL = 4  # as are those in a range this many times their number


def as_labels(values: Any, name: str) -> Array:
    """A plain array, in which no label has been changed to suit the type of the others."""
    labels = as_array(values, name)
    if labels.dtype.names:
        return np.fromiter(labels.ravel().tolist(), object).reshape(labels.shape)
    if labels.dtype.kind in "cV":
        return as_real(labels, name)
    if labels.ndim == 0:
        raise TypeError(
            f"{name} must be an array with a label for each row, but is {described(values)}"
        )
    kind = "" if labels is values else labels.dtype.kind
    if kind in ("U", "S") or (kind == "f" and (np.abs(labels) >= np.float64(MAX_EXACT)).any()):
        objects = np.asarray(unwrapped(values), dtype=object).reshape(labels.shape)
        return labels if (labels == objects).all() else objects
    return labels


def read_groups(groups: Any, n_rows: int) -> tuple[Array, Indices]:
    """Any hashable label for each row, as `factorise` gives them."""
    listed = isinstance(groups, list | tuple | deque) and not all(type(g) is list for g in groups)
    labels = np.fromiter(groups, object) if listed else as_labels(groups, "groups")
    if labels.shape not in ((n_rows,), (n_rows, 1)):
        raise ValueError(
            f"groups has shape {labels.shape}, but needs one label for each of X's {n_rows} rows"
        )
    distinct, codes = factorise(labels.ravel(), "groups")
    return narrowed(distinct) if listed else distinct, codes


def factorise(labels: Array, name: str) -> tuple[Array, Indices]:
    """The distinct labels, sorted if they can be, and each row's place among them."""
    if labels.dtype.kind == "O":
        return _factorise_objects(labels, name)
    if np.can_cast(labels.dtype, np.int64) or labels.dtype in (np.float32, np.float64):
        wide = np.ascontiguousarray(labels, np.float64 if labels.dtype.kind == "f" else np.int64)
        if coded := core.code_whole_numbers(wide, max(MAX_COUNTED, COUNTED_PER_LABEL * len(wide))):
            return coded[0].astype(labels.dtype, copy=False), coded[1]
    _refuse_missing(labels, name)
    distinct = np.unique(labels)
    return distinct, np.searchsorted(distinct, labels)


def _factorise_objects(labels: Array, name: str) -> tuple[Array, Indices]:
    try:
        distinct = list(dict.fromkeys(labels))
    except TypeError as error:
        raise TypeError(f"{name} must have a hashable label for each row: {error}") from None
    if any(map(is_missing, distinct)):
        _refuse_missing(labels, name)
    with suppress(TypeError):  # they stay in the order of their first rows
        distinct = sorted(distinct)
    return np.fromiter(distinct, object), places(labels, distinct)


def places(labels: Array, among: Iterable[Any]) -> Indices:
    """Each label's position in `among`, or -1."""
    known = {label: place for place, label in enumerate(among)}
    return np.fromiter([known.get(label, -1) for label in labels], np.intp, len(labels))


def joined(a: Array, b: Array) -> Array:
    """Without a cast from one kind to another, which could change a label."""
    return np.concatenate([a, b], dtype=None if a.dtype.kind == b.dtype.kind else object)


def narrowed(objects: Array) -> Array:
    """In one of NumPy's own types, if that changes none of them."""
    if not all(isinstance(label, int | float | str | np.generic) for label in objects):
        return objects
    labels = [label.item() if isinstance(label, np.number) else label for label in objects]
    array = np.array(objects.tolist())
    return array if array.tolist() == labels else objects


def _refuse_missing(labels: Array, name: str) -> None:
    if labels.dtype.kind == "O" or hasattr(labels.dtype, "na_object"):
        missing = np.fromiter(map(is_missing, labels), bool, len(labels))
    else:
        missing = labels != labels
    refuse(missing, labels, name, "must not be missing")


def read_order(y: Any, classes: Any, trials: Any) -> Order | None:
    """The order of y's classes: `classes`, or else the one that y declares, if any."""
    if classes is None:
        return None if type(y) is np.ndarray else _common_order(_declared_orders(y))
    if trials is not None:
        raise ValueError("classes orders labels, but with trials y counts successes: leave it out")
    if isinstance(classes, str | bytes | set | frozenset) or not isinstance(classes, Iterable):
        raise TypeError(f"classes must list y's labels in order, but is {described(classes)}")
    is_arrow = is_a(classes, "pyarrow", "Array", "ChunkedArray")
    order = np.fromiter(as_array(classes, "classes") if is_arrow else classes, object)
    if len(factorise(order, "classes")[0]) < len(order):
        raise ValueError(f"classes repeats a label: {quoted(order)}")
    return tuple(order)


def is_unordered(y: Any) -> bool:
    """Whether it is a pandas categorical that does not call its order a ranking."""
    dtypes = getattr(y, "dtypes", None) if is_a(y, "pandas", "DataFrame") else None
    dtype = getattr(y, "dtype", None) if dtypes is None else dtypes.iloc[0]
    return is_a(dtype, "pandas", "CategoricalDtype") and not dtype.ordered  # type: ignore[union-attr]


def _declared_orders(y: Any) -> set[Order]:
    """The levels of each pandas categorical, polars enum or ordered Arrow dictionary in y."""
    if isinstance(y, (list, tuple)):  # of labels, or of problems
        return set().union(*map(_declared_orders, y if is_list_of_containers(y) else ()))
    if is_dask_frame(y):  # it takes a round, unless Dask knows its partitions' categories
        if all(order and UNKNOWN_CATEGORIES not in order for order in _declared_orders(y._meta)):
            return _declared_orders(y._meta)
        return set().union(*delayed(list(map(delayed(_declared_orders), y.to_delayed()))).compute())
    y = unwrapped(y)
    if isinstance(dtype := getattr(y, "dtype", None), np.dtype):
        return set()
    if is_a(dtype, "pandas", "CategoricalDtype"):
        return {tuple(np.asarray(dtype.categories))}  # type: ignore[union-attr]
    if is_a(dtype, "polars", "Enum"):
        return {tuple(dtype.categories)}  # type: ignore[union-attr]
    if is_a(y, "pyarrow", "DictionaryArray"):
        return {tuple(as_array(y.dictionary, "y"))} if y.type.ordered else set()
    return set().union(*map(_declared_orders, _parts(y)))


def _parts(y: Any) -> Iterable[Any]:
    """The columns or chunks of y, each of which may declare an order."""
    if is_a(getattr(y, "dtype", None), "pandas", "ArrowDtype"):
        return [y.array.__arrow_array__() if hasattr(y, "array") else y.__arrow_array__()]
    if is_a(y, "pyarrow", "ChunkedArray"):
        return list(y.chunks) or [y.combine_chunks()]
    if is_a(y, "pandas", "DataFrame"):
        return [y.iloc[:, j] for j, dtype in enumerate(y.dtypes) if not isinstance(dtype, np.dtype)]
    return arrow_columns(y)


def _common_order(orders: set[Order]) -> Order | None:
    """The order that parts of y agree on, though some may lack some of the levels."""
    if len(orders) < 2:
        return next(iter(orders), None)
    levels = factorise(np.fromiter(set().union(*orders), object), "y")[0]
    for candidate in (max(orders, key=len), tuple(levels)):
        found = [places(np.fromiter(order, object), candidate) for order in orders]
        if all((np.diff(own, prepend=-1) > 0).all() for own in found):
            return candidate
    raise ValueError(
        f"the parts of y declare different orders for {quoted(levels)}: choose one with classes=..."
    )
