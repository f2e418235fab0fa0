"""The order of y's classes: the one that is given, or the one that y's type declares."""

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np

from .._base.libraries import is_a, is_dask_frame, unwrapped
from .._base.messages import described, quoted
from .arrays import as_array
from .labels import Order, factorise, places


def read_order(y: Any, classes: Any, trials: Any) -> Order | None:
    """The order of y's classes: `classes`, or else the one that y declares, if any."""
    if classes is None:
        return None if type(y) is np.ndarray else common_order(declared_orders(y))
    if trials is not None:
        raise ValueError("classes orders labels, but with trials y counts successes: leave it out")
    if isinstance(classes, str | bytes | set | frozenset) or not isinstance(classes, Iterable):
        raise TypeError(f"classes must list y's labels in order, but is {described(classes)}")
    order = np.fromiter(as_array(classes, "classes") if _is_arrow(classes) else classes, object)
    if len(factorise(order, "classes")[0]) < len(order):
        raise ValueError(f"classes repeats a label: {quoted(order)}")
    return tuple(order)


def declared_orders(y: Any) -> set[Order]:
    """The levels of each pandas categorical, polars enum or ordered Arrow dictionary in y."""
    if is_dask_frame(y):  # it takes a round, since Dask need not know its partitions' categories
        from dask.delayed import delayed

        parts = y.to_delayed() if declared_orders(y._meta) else []
        return set().union(*delayed(list(map(delayed(declared_orders), parts))).compute())
    y = unwrapped(y)
    dtype = getattr(y, "dtype", None)
    if is_a(dtype, "pandas", "CategoricalDtype"):
        return {tuple(np.asarray(dtype.categories))}  # type: ignore[union-attr]
    if is_a(dtype, "polars", "Enum"):
        return {tuple(dtype.categories)}  # type: ignore[union-attr]
    if is_a(y, "pyarrow", "DictionaryArray"):
        return {tuple(as_array(y.dictionary, "y"))} if y.type.ordered else set()
    return set().union(*map(declared_orders, _parts(y)))


def _parts(y: Any) -> Iterable[Any]:
    """The columns, chunks or problems of y, each of which may declare an order."""
    if is_a(getattr(y, "dtype", None), "pandas", "ArrowDtype"):
        return [y.array.__arrow_array__() if hasattr(y, "array") else y.__arrow_array__()]
    if is_a(y, "pyarrow", "ChunkedArray"):
        return list(y.chunks) or [y.combine_chunks()]
    if is_a(y, "pyarrow", "Table"):
        return list(y.columns)
    if is_a(y, "polars", "DataFrame"):
        return list(y.iter_columns())
    if is_a(y, "pandas", "DataFrame"):
        return [y.iloc[:, j] for j, dtype in enumerate(y.dtypes) if not isinstance(dtype, np.dtype)]
    nested = isinstance(y, list | tuple) and len(y) and not isinstance(y[0], Hashable)
    return y if nested else []


def _is_arrow(values: Any) -> bool:
    return is_a(values, "pyarrow", "Array", "ChunkedArray")


def common_order(orders: set[Order]) -> Order | None:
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
