"""Columns by name, from a frame of any library or from rows that are dicts."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np
lazy import narwhals as nw
lazy import polars as pl

from ..._base.libraries import is_a, is_sparse, unwrapped
from ..._base.messages import counted, first_true, listing, place, quoted
from ..._base.types import Mask
from ..arrays import as_array, is_missing


@dataclass(frozen=True)
class Table:
    positions: dict[str, Any]  # by name, what `fetch` takes
    fetch: Callable[[Any], Any]
    n_rows: int

    def column(self, name: str) -> Any:
        """In its library's own type."""
        return self.fetch(self.positions[name])

    def require(self, names: Iterable[str], what: str) -> None:
        if absent := [name for name in names if name not in self.positions]:
            raise ValueError(f"{what}; missing: {quoted(absent)}. It has {quoted(self.positions)}")

    def refuse_missing(self, names: Iterable[str], remedy: str) -> None:
        """Count each column's missing values, if any has one."""
        masks = {name: missing_rows(self.column(name)) for name in names}
        if masks := {name: mask for name, mask in masks.items() if mask.any()}:
            gaps = np.column_stack(list(masks.values()))
            counts = [f"{mask.sum():,} in column {name!r}" for name, mask in masks.items()]
            raise ValueError(
                f"X has NaN (a missing value){place(first_true(gaps), tuple(masks))}. In all, in "
                f"{counted(int(gaps.any(axis=1).sum()), 'row')}: {listing(counts)}. {remedy}"
            )


def table_of(frame: Any) -> Table | None:
    """None for what has no named columns. A mapping is taken to hold columns."""
    if is_sparse(frame := unwrapped(frame)):
        return None
    if is_a(frame, "pandas", "DataFrame"):
        labels = frame.columns.tolist()
        return _table(labels, cache(partial(_pandas_column, frame, labels)), len(frame))
    if is_a(frame, "polars", "DataFrame"):
        return _table(frame.columns, frame.to_series, len(frame))
    if is_a(frame, "pyarrow", "Table"):
        return _table(frame.column_names, frame.column, len(frame))
    if isinstance(frame, np.ndarray) and frame.dtype.names:
        frame = {name: frame[name] for name in frame.dtype.names}
    if isinstance(frame, Mapping):
        return _table_of_columns(frame)
    if isinstance(frame, list | tuple):
        return _table_of_rows([row._asdict() if hasattr(row, "_fields") else row for row in frame])
    if isinstance(frame, np.ndarray):
        return None
    other = nw.from_native(frame, pass_through=True)
    if isinstance(other, nw.LazyFrame):
        raise TypeError("X is a lazy frame: collect it first")
    return table_of(other.to_arrow()) if isinstance(other, nw.DataFrame) else None


def has_only_numbers(frame: Any) -> bool:
    """Whether it is a frame whose types say that each column is a number."""
    if is_a(frame := unwrapped(frame), "pandas", "DataFrame"):
        return all(dtype.kind in "biuf" for dtype in frame.dtypes.values)
    if is_a(frame, "polars", "DataFrame"):  # narwhals would take as long as a small fit
        return all(kind.is_numeric() or kind == pl.Boolean for kind in set(frame.dtypes))
    other = nw.from_native(frame, pass_through=True)
    return isinstance(other, nw.DataFrame) and all(
        kind.is_numeric() or kind == nw.Boolean for kind in other.schema.values()
    )


def _pandas_column(frame: Any, labels: list[Any], j: int) -> Any:
    """By its label, which takes half the time, unless that may stand for several columns."""
    return frame[labels[j]] if type(labels[j]) is str else frame.iloc[:, j]


def _table(labels: Sequence[Any], fetch: Callable[[int], Any], n_rows: int) -> Table:
    names = list(map(str, labels))
    refuse_repeats(names)
    return Table({name: j for j, name in enumerate(names)}, fetch, n_rows)


def _table_of_columns(columns: Mapping[Any, Any]) -> Table:
    lengths = {-1 if np.isscalar(c) or c is None else len(c) for c in columns.values()}
    if len(lengths) != 1 or -1 in lengths:
        raise ValueError("a dict that is fitted must hold columns, all of one length")
    return _table(list(columns), list(columns.values()).__getitem__, lengths.pop())


def _table_of_rows(rows: list[Any]) -> Table | None:
    if not rows or not all(isinstance(row, Mapping) for row in rows):
        return None
    keys = list({key: None for row in rows for key in row})
    return _table(keys, lambda j: np.fromiter((r.get(keys[j]) for r in rows), object), len(rows))


def refuse_repeats(names: Sequence[str]) -> None:
    if len(set(names)) < len(names):
        repeated = quoted(name for name, count in Counter(names).items() if count > 1)
        raise ValueError(f"X repeats column names: {repeated}. Rename or drop the copies")


def missing_rows(values: Any) -> Mask:
    """Those of a column or a matrix that have a null, a NaN or a masked value."""
    if is_sparse(values):
        entries = values.tocoo()
        return np.bincount(entries.row[np.isnan(entries.data)], minlength=values.shape[0]) > 0
    if np.ma.isMaskedArray(values):
        masked = np.ma.getmaskarray(values).reshape(len(values), -1).any(axis=1)
        return np.asarray(masked | missing_rows(values.data))
    if is_a(values, "pandas", "Series") and isinstance(values.dtype, np.dtype):
        values = values.to_numpy()
    elif is_a(values, "pandas", "Series"):
        return np.asarray(values.isna())
    array = np.asarray(values, object) if isinstance(values, list) else as_array(values, "X")
    if array.dtype.kind == "O":
        missing = np.fromiter(map(_lacks_a_value, array.flat), bool, array.size)
    else:
        missing = array != array
    return missing.reshape(len(array), array[:1].size).any(axis=1)


def _lacks_a_value(cell: Any) -> bool:
    return (
        bool(missing_rows(cell).any()) if isinstance(cell, list | np.ndarray) else is_missing(cell)
    )
