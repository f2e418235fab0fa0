"""Turn arguments into clean numbers, or say what is wrong with them and where."""

from collections.abc import Hashable
from itertools import combinations
from numbers import Real
from typing import Any

import numpy as np

from .._base.libraries import is_a, is_dask, is_dask_frame, row_index, unwrapped
from .._base.messages import counted, described, first_true, place, refuse
from .._base.types import Array, Floats
lazy from .._dask.shuffles import compute_in_order


def is_missing(value: Any) -> bool:
    """None, or anything that does not equal itself: NaN, NaT or pandas' NA."""
    if isinstance(value, tuple):
        return any(map(is_missing, value))
    if is_a(value, "pyarrow", "Scalar"):
        return not value.is_valid
    if not isinstance(value, Hashable):  # an array, which would compare item by item
        return False
    equal = value == value
    return value is None or not (isinstance(equal, (bool, np.bool_)) and equal)


def computed(values: Any, name: str) -> Any:
    """A Dask collection brought into memory, to go beside an X that is there."""
    is_lazy = is_a(values, "dask.array", "Array") or is_dask_frame(values)
    return compute_in_order(values, name) if is_lazy else values


def check_aligned(**row_arguments: Any) -> None:
    """Refuse two arguments whose pandas indexes hold the same labels in different orders."""
    lazy = is_dask(row_arguments.get("X"))  # left to `check_indexes`
    indexes = [
        (name, index)
        for name, values in row_arguments.items()
        if values is not None and type(values) not in (np.ndarray, list)
        if (index := row_index(values if lazy else computed(values, name))) is not None
    ]
    for (first, a), (second, b) in combinations(indexes, 2):
        if _is_reordering(a, b):
            raise reordering_error(first, second, a.is_unique)


def reordering_error(first: str, second: str, by_loc: bool) -> ValueError:
    reorder = f"put {second} in the order of {first}'s index with .loc, or " * by_loc
    return ValueError(
        f"{second} and {first} have the same index labels in different orders, but rows are "
        f"matched by position: {reorder}pass {second}.values if they are in step"
    )


def _is_reordering(a: Any, b: Any) -> bool:
    """Whether two pandas indexes hold the same labels in different orders."""
    if len(a) != len(b) or a.equals(b):
        return False
    numbers = a.append(b).factorize()[0].reshape(2, -1)  # equal labels of any type get one number
    return not np.array_equal(*numbers) and np.array_equal(*np.sort(numbers))


def as_array(values: Any, name: str) -> Array:
    """Any container as a plain array, without losing a mask or a null."""
    if type(values) in (np.ndarray, float, int):
        return np.asarray(values)
    if is_list_of_containers(values):
        values = [as_array(part, name) for part in values]
    elif type(values) is not list:
        values = _readable(unwrapped(computed(values, name)), name)
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise ValueError(f"{name} is not a rectangular array: {error}") from None
    if array.ndim > 1 and type(values) in (list, tuple) and np.ma.MaskedArray in map(type, values):
        values = np.ma.array(values)
    if isinstance(values, np.ma.MaskedArray) and np.ma.is_masked(values):
        raise ValueError(f"{name} has a masked value{place(first_true(values.mask))}")
    return array


def _readable(values: Any, name: str) -> Any:
    """Another library's container, as something that NumPy converts faithfully and quickly."""
    if is_a(values, "pandas", "Series"):
        return values.values if isinstance(values.dtype, np.dtype) else values
    if is_a(values, "polars", "Series") and values.dtype.is_numeric():
        too_wide = is_a(values.dtype, "polars", "Int128", "UInt128")
        return values.to_list() if too_wide else values.to_numpy()
    if is_a(values, "pyarrow", "ChunkedArray") and values.null_count:
        return values.to_pylist()  # Arrow's own conversion gives a dictionary's nulls a value
    columns = [as_array(column, name) for column in arrow_columns(values)]
    return np.column_stack(columns) if columns else values


def arrow_columns(values: Any) -> list[Any]:
    """Those of an Arrow table or a polars frame. Anything else has none."""
    if is_a(values, "pyarrow", "Table"):
        return list(values.columns)
    return values.get_columns() if is_a(values, "polars", "DataFrame") else []


def is_list_of_containers(values: Any) -> bool:
    """Whether it lists the series or frames of other libraries."""
    if not isinstance(values, (list, tuple)) or not values or np.isscalar(values[0]):
        return False
    kinds = (k for k in set(map(type, values)) if not issubclass(k, np.ndarray | np.generic))
    return any(hasattr(kind, "__array__") for kind in kinds)


def as_real(values: object, name: str, unit: str = "row") -> Array:
    """An array of a real or boolean dtype."""
    array = as_array(values, name)
    if array.dtype.kind in "biuf":
        return array
    if np.can_cast(array.dtype, np.float32):  # such as bfloat16
        return array.astype(np.float32)
    if array.dtype.kind not in "OUS":
        raise TypeError(f"{name} must hold real numbers, but has dtype {array.dtype}")
    objects = array if array.dtype.kind == "O" else np.asarray(values, dtype=object)
    if all(map(is_real_type, set(map(type, objects.flat)))):
        try:
            return objects.astype(np.float64)
        except OverflowError:
            raise ValueError(f"{name} has a number too large for float64") from None
    index, value = next((i, v) for i, v in np.ndenumerate(objects) if not is_real_type(type(v)))
    if not index:
        raise TypeError(f"{name} must be numeric, but is {described(value)}")
    where = place(index, unit=unit)
    if is_missing(value):
        raise ValueError(f"{name} has a missing value{where}")
    remedy = ". To fit factors, pass a data frame" * (name == "X" and isinstance(value, str))
    raise TypeError(f"{name} must hold real numbers, but has {described(value)}{where}{remedy}")


def is_real_type(kind: type) -> bool:
    return issubclass(kind, Real | np.bool_) or kind.__name__ == "Decimal"


def as_floats(values: object, name: str, shape: tuple[int, ...], unit: str = "row") -> Floats:
    """A contiguous float64 array of `shape`, from that or from one number."""
    array = as_real(values, name, unit)
    if array.ndim == 0:
        return np.full(shape, array, dtype=np.float64)
    if array.shape != shape and not (len(shape) == 1 and array.shape == (*shape, 1)):
        raise ValueError(
            f"{name} has shape {array.shape}, but must have shape {shape} "
            f"to match the {counted(shape[0], unit)} of X"
        )
    return np.require(array, np.float64, ["C", "A"]).reshape(shape)


def as_finite(values: object, name: str, shape: tuple[int, ...], unit: str = "row") -> Floats:
    array = as_floats(values, name, shape, unit)
    refuse(~np.isfinite(array), array, name, "must be finite", unit)
    return array


def as_non_negative(values: object, name: str, size: int, unit: str = "row") -> Floats:
    array = as_finite(values, name, (size,), unit)
    refuse(array < 0, array, name, "must not be negative", unit)
    return array
