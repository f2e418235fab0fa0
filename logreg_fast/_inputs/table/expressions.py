"""Arithmetic on a table's columns, kept as a tree of data. No text is ever evaluated."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
lazy import pandas as pd
lazy from formulaic.transforms import TRANSFORMS

from ..._base.libraries import is_a
from ..._base.types import Array
from ..._problem.terms import Expression
from ..arrays import as_array, as_real
from ..labels import narrowed
from .table import Table, missing_rows


def _in_floats(function: np.ufunc, *args: Any) -> Any:
    """So that a product of integers cannot overflow, nor a logarithm of bytes lose digits."""
    return function(*map(_as_floats, args))


def _as_floats(values: Any) -> Array:
    """NumPy would read text and dates as numbers."""
    array = np.asarray(values)
    if array.dtype.kind == "O":
        array = np.where(missing_rows(array.ravel()).reshape(array.shape), np.nan, array)
    return np.asarray(as_real(array, "its argument"), np.float64)


def _of_known_values(function: np.ufunc, *args: Any) -> Any:
    """NumPy would give False for a value that is missing."""
    if any(missing_rows(arg).any() for arg in args if isinstance(arg, np.ndarray)):
        raise ValueError("it compares a value that is missing")
    return function(*args)


def _in_wide_numbers(function: np.ufunc, *args: Any) -> Any:
    """Whole numbers stay whole, so that they can name levels."""
    return function(*map(_widened, map(np.asarray, args)))


def _widened(values: Array) -> Array:
    wide = {"b": np.int64, "i": np.int64, "u": np.int64, "f": np.float64}.get(values.dtype.kind)
    return values.astype(wide, copy=False) if wide and values.itemsize < 8 else values


IN_FLOATS = "multiply", "divide", "power", "log", "exp", "sqrt"
IN_WIDE_NUMBERS = "add", "subtract", "negative", "positive", "floor_divide", "remainder"
ORDERING = "less", "less_equal", "greater", "greater_equal"
LOGICAL = "equal", "not_equal", *ORDERING, "logical_and", "logical_or", "logical_not"
STATEFUL = "center", "scale", "poly", "bs", "cr"  # formulaic's, which keep what they learn

# The functions that a saved model may name
SIDE_BY_SIDE = "side_by_side"  # the call that makes a frame of a formula's several responses
FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: partial(_in_floats, getattr(np, name)) for name in IN_FLOATS},
    **{name: partial(_in_wide_numbers, getattr(np, name)) for name in IN_WIDE_NUMBERS},
    **{name: partial(_of_known_values, getattr(np, name)) for name in LOGICAL},
}


def evaluate(expression: Expression, table: Table) -> Any:
    """A lone column is left in its library's own type."""
    if "column" in expression:
        return table.column(expression["column"])
    if "value" in expression:
        return expression["value"]
    args = [evaluate(arg, table) for arg in expression["args"]]
    keywords = {name: evaluate(arg, table) for name, arg in expression["keywords"].items()}
    return call(expression["call"], args, keywords)


def call(function: str | Callable[..., Any], args: list[Any], keywords: dict[str, Any]) -> Any:
    """Of a name that may be saved, or of the caller's own function, which gets pandas Series."""
    if function == SIDE_BY_SIDE:
        return pd.DataFrame({name: plain(column) for name, column in keywords.items()})
    args = [plain(as_matrix(arg)) for arg in args]
    if "_state" in keywords:
        args[0] = _as_floats(args[0])
        if state := keywords["_state"]:  # a copy, so that no prediction changes the model
            is_matrix = {k: np.ndim(v) == 2 for k, v in state.items() if isinstance(v, list)}
            own = {k: np.array(v) if is_matrix.get(k) else v for k, v in state.items()}
            keywords = keywords | {"_state": own}
    if isinstance(function, str):
        function = FUNCTIONS.get(function) or TRANSFORMS[function]
    elif "_state" not in keywords:
        args = [pd.Series(_widened(arg)) if _is_vector(arg) else arg for arg in args]
    with np.errstate(all="ignore"):  # a value that is not finite is refused, with its row
        return function(*args, **keywords)


def as_matrix(result: Any) -> Any:
    """formulaic wraps a transform's result, which may be a dict of columns."""
    result = result.__wrapped__ if hasattr(result, "__formulaic_metadata__") else result
    return np.column_stack(list(result.values())) if isinstance(result, dict) else result


def plain(value: Any) -> Any:
    """A column of any library as an array. Anything else is left as it is."""
    is_column = is_a(value, "pandas", "Series") or is_a(value, "polars", "Series")
    if is_column or is_a(value, "pyarrow", "ChunkedArray"):
        value = as_array(value, "a column")
    return narrowed(value) if _is_vector(value) and value.dtype == object else value


def _is_vector(value: Any) -> bool:
    return type(value) is np.ndarray and value.ndim == 1
