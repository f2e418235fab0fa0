"""The numbers and the column names of a frame from any library."""

import re
from collections import Counter
from contextlib import suppress
from typing import Any

import numpy as np
lazy import narwhals as nw
lazy import pandas as pd
lazy from scipy.sparse import csc_array

from .._base.libraries import is_a, is_sparse, row_index, unwrapped
from .._base.messages import column_label, quoted
from .._base.types import Array, Names
from .arrays import as_real

NUMBERED = re.compile(r"(?:column_)?(\d+)(?:\.0)?")  # a name that only numbers its column
SINGLE_TYPES = frozenset(map(np.dtype, "?bBhHef"))  # float32 holds their every value
PLAIN_TYPES = SINGLE_TYPES | frozenset(map(np.dtype, "iIlLd"))


def read_frame(X: Any, fitted: Names) -> tuple[Any, Names]:
    """X's fitted columns, and their names. What is not a frame is left as it is."""
    table = unwrapped(X)
    if isinstance(X, (list, tuple)) and X and row_index(X[0]) is not None:
        X = table = pd.DataFrame([pd.Series(np.asarray(row), row_index(row)) for row in X])
    elif getattr(table, "ndim", 1) == 1 and (series := _as_series(table)) is not None:
        unnamed = series.name is None or str(series.name) == ""
        values, names = read_frame(series.to_frame(), None if unnamed else fitted)
        return values, None if unnamed else names
    if (names := column_names(X)) is None:
        return table, None
    if len(set(names)) < len(names):
        repeated = quoted(name for name, count in Counter(names).items() if count > 1)
        raise ValueError(f"X repeats column names: {repeated}. Rename or drop the copies")
    positions = _positions_of(names, fitted)
    names = (names or None) if positions is None else fitted
    if is_a(table, "pandas", "DataFrame"):
        return _read_pandas(table if positions is None else table.iloc[:, positions], names), names
    if isinstance(table, (list, tuple)) or is_a(table, "xarray", "DataArray"):
        table = np.asarray(table, getattr(table, "dtype", object))
    if isinstance(table, np.ndarray) or is_sparse(table):
        return table if positions is None else table[:, positions], names
    if is_a(table, "polars", "DataFrame"):
        table, positions = table if positions is None else table[:, positions], None
        if table.width and all(kind.is_float() for kind in table.dtypes):
            return table.to_numpy(), names  # narwhals would take longer than a small fit
    if isinstance(frame := nw.from_native(table), nw.LazyFrame):
        raise TypeError("X is a lazy frame: collect it first")
    return _read_columns(frame if positions is None else frame[:, positions], names), names


def column_names(values: Any) -> Names:
    """Those of a frame, even a lazy one, of a labelled array, or of named tuples."""
    labels = None
    if is_a(values, "pandas", "DataFrame") or is_a(values, "dask.dataframe", "DataFrame"):
        labels = values.columns.tolist()
    elif is_a(values, "formulaic", "ModelMatrix") and values.model_spec is not None:
        labels = values.model_spec.column_names
    elif is_a(values, "patsy", "DesignMatrix") and hasattr(values, "design_info"):
        labels = values.design_info.column_names  # which its slices lack
    elif is_a(values, "xarray", "DataArray") and values.ndim > 1:
        labels = row_index(values, -1)
    elif is_a(values := unwrapped(values), "pyarrow", "Table"):
        labels = values.column_names  # narwhals would refuse repeats in its own words
    elif is_a(values, "polars", "DataFrame"):
        labels = values.columns
    elif isinstance(values, (list, tuple)):
        labels = getattr(values[0], "_fields", None) if values else None
    elif not (values is None or isinstance(values, (float, int, np.ndarray)) or is_sparse(values)):
        frame = nw.from_native(values, pass_through=True)
        labels = frame.collect_schema() if isinstance(frame, nw.DataFrame | nw.LazyFrame) else None
    return None if labels is None else tuple(map(str, labels))


def numbered(n_columns: int) -> tuple[str, ...]:
    """The names that pandas gives to columns that have none."""
    return tuple(map(str, range(n_columns)))


def are_misnumbered(names: tuple[str, ...]) -> bool:
    """Whether they are pandas' or polars' default names, in another order."""
    numbers = tuple(match[1] for match in map(NUMBERED.fullmatch, names) if match)
    return numbers != numbered(len(names)) and {*numbers} == {*numbered(len(names))}


def _as_series(X: Any) -> Any:
    if is_a(X, "xarray", "DataArray"):
        return X.to_series()
    return X if is_a(X, "pandas", "Series") or is_a(X, "polars", "Series") else None


def _positions_of(names: tuple[str, ...], fitted: Names) -> list[int] | None:
    """Where the fitted columns are among `names`, or None if X is to be taken as it is."""
    if fitted is None or names == fitted:
        return None
    for plain, other in (names, fitted), (fitted, names):
        has_numbers = any(map(str.isdigit, other)) or are_misnumbered(other)
        if plain == numbered(len(plain)) and not has_numbers:
            return None  # default numbers say nothing about other names
    known = {name: position for position, name in enumerate(names)}
    if missing := [name for name in fitted if name not in known]:
        unseen = quoted(sorted({*names} - {*fitted}))
        raise ValueError(
            f"X's columns differ from those fitted; missing: {quoted(missing)}"
            + f"; unseen: {unseen}" * bool(unseen)
        )
    return [known[name] for name in fitted]


def _read_pandas(X: Any, names: Names) -> Any:
    """Even `dtypes` takes as long as a small fit, and narwhals would take ten times that."""
    if getattr(X, "_can_fast_transpose", False) and (values := X.values).dtype.kind == "f":
        return values  # it is one NumPy array
    kinds = set(X.dtypes.values)
    if kinds <= PLAIN_TYPES:
        return X.to_numpy(np.float32 if kinds <= SINGLE_TYPES else np.float64)
    if not any(isinstance(kind, pd.SparseDtype) for kind in kinds):
        return _read_columns(nw.from_native(X), names)
    entries = [_entries(column, (str(name),)) for name, column in X.items()]
    values, rows = zip(*entries, strict=True)
    starts = np.cumsum([0, *map(len, rows)])
    return csc_array((np.concatenate(values), np.concatenate(rows), starts), shape=X.shape)


def _entries(column: Any, name: Names) -> tuple[Array, Array]:
    """The values that a pandas column has besides zeros, and their rows."""
    if isinstance(kind := column.dtype, pd.SparseDtype):
        if kind.subtype.kind in "biuf" and np.equal(kind.fill_value, 0) is np.True_:
            return column.array.sp_values, column.array.sp_index.indices
        column = column.sparse.to_dense()
    dense = _read_pandas(column.to_frame(), name)[:, 0]
    return dense[dense != 0], np.flatnonzero(dense)


def _read_columns(frame: Any, names: Names) -> Any:
    single = set(frame.schema.dtypes()) == {nw.Float32}
    matrix = np.empty(frame.shape, np.float32 if single else np.float64, "F")
    for column, series in enumerate(frame.iter_columns()):
        matrix[:, column] = _read_column(series, column_label(names, column))
    return matrix


def _read_column(series: Any, label: str) -> Array:
    """Its numbers, with NaN for any that is missing."""
    # Arrow will not round a large integer, and an unknown type may be one that is new to narwhals.
    if series.dtype in (nw.Int64, nw.UInt64, nw.Object, nw.Unknown):
        with suppress(TypeError):
            if not series.null_count():
                return as_real(series.to_numpy(), "X")
            values = np.full(len(series), np.nan)
            values[~series.is_null().to_numpy()] = as_real(series.drop_nulls().to_numpy(), "X")
            return values
    elif series.dtype.is_numeric() or series.dtype == nw.Boolean:
        return np.asarray(series.cast(nw.Float64).to_numpy())
    raise TypeError(
        f"X must be numeric, but {label} has type {series.dtype}. Encode text or categories "
        "first, with pandas.get_dummies, polars' to_dummies or scikit-learn's OneHotEncoder"
    )
