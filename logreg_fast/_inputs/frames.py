"""The numbers and the column names of a frame from any library."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
lazy import narwhals as nw
lazy import pandas as pd

from .._base.libraries import is_a, is_sparse, row_index, unwrapped
from .._base.messages import quoted
from .._base.types import Array, Names
from .table.table import Table, refuse_repeats, table_of

FEW_ROWS = 8192  # with fewer, to fetch a column takes longer than to copy it
NUMBERED = re.compile(r"(?:column_)?(\d+)(?:\.0)?")  # a name that only numbers its column
SINGLE_TYPES = frozenset(map(np.dtype, "?bBhHef"))  # float32 holds their every value
PLAIN_TYPES = SINGLE_TYPES | frozenset(map(np.dtype, "iIlLd"))
POLARS_TYPES = {
    "Boolean",
    "Float32",
    "Float64",
    *(f"{u}Int{n}" for u in ("", "U") for n in (8, 16, 32, 64)),
}


def read_frame(X: Any, fitted: Names) -> tuple[Any, Names]:
    """X's fitted columns, as a matrix or a `Table`, and their names. Other X is left as it is."""
    table, first = unwrapped(X), X[0] if isinstance(X, (list, tuple)) and X else X
    if is_table := isinstance(first, Mapping):
        X = table = table_of(X)
    elif isinstance(X, (list, tuple)) and X and row_index(X[0]) is not None:
        X = table = pd.DataFrame([pd.Series(np.asarray(row), row_index(row)) for row in X])
    elif getattr(table, "ndim", 1) == 1 and (series := _as_series(table)) is not None:
        unnamed = series.name is None or str(series.name) == ""
        values, names = read_frame(series.to_frame(), None if unnamed else fitted)
        return values, None if unnamed else names
    if (names := column_names(X)) is None:
        return table, None
    refuse_repeats(names)
    positions = _positions_of(names, fitted)
    names = (names or None) if positions is None else fitted
    if isinstance(table, (list, tuple)) or is_a(table, "xarray", "DataArray"):
        table = np.asarray(table, getattr(table, "dtype", object))
    if isinstance(table, np.ndarray) or is_sparse(table):
        return table if positions is None else table[:, positions], names
    if (matrix := _as_matrix(table, positions)) is not None:
        return matrix, names
    whole: Any = table if is_table else table_of(table)
    keys = list(whole.positions.values())
    chosen = keys if positions is None else [keys[j] for j in positions]
    return replace(whole, positions=dict(zip(names or (), chosen, strict=True))), names


def column_names(values: Any) -> Names:
    """Those of a frame, even a lazy one, of a labelled array, or of named tuples."""
    labels: Any = None
    if isinstance(values, Table):
        labels = values.positions
    elif is_a(values, "pandas", "DataFrame") or is_a(values, "dask.dataframe", "DataFrame"):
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


def _as_matrix(frame: Any, positions: list[int] | None) -> Array | None:
    """Plain numbers, if they are one matrix already, or so few that a copy is the quickest way."""
    if is_a(frame, "polars", "DataFrame") and len(frame) < FEW_ROWS:
        frame = frame if positions is None else frame[:, positions]
        kinds = {str(kind) for kind in set(frame.dtypes)}
        is_exact = kinds == {"Float32"} or ("Float64" in kinds and kinds <= POLARS_TYPES)
        return frame.to_numpy() if is_exact else None
    if not is_a(frame, "pandas", "DataFrame"):
        return None
    frame = frame if positions is None else frame.iloc[:, positions]
    if not (kinds := set(frame.dtypes.values)) <= PLAIN_TYPES:
        return None
    if len(frame) < FEW_ROWS:
        return np.asarray(frame.to_numpy(np.float32 if kinds <= SINGLE_TYPES else np.float64))
    head = frame.iloc[:1]
    return frame.to_numpy() if np.may_share_memory(head.to_numpy(), head.to_numpy()) else None
