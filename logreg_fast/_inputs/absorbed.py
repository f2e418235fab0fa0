"""The `absorb` argument: labels for each row, or the names of columns that hold them."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
lazy import narwhals as nw
lazy import pandas as pd

from .._base.libraries import is_a, is_dask, unwrapped
from .._base.messages import described, quoted
from .._base.types import Array
from .._native import core
from .._problem.absorbed import Absorbed, Codes, Labelled
from .._problem.data import Data, LocalData, require_local
from .._problem.family import Binomial
from .arrays import as_array, check_aligned
from .labels import factorise
lazy from .table.arguments import Arguments, read_arguments
lazy from .table.columns import Categories, read_column, without_unused_levels
lazy from .table.table import table_of

type Factors = dict[str, Any]  # by name, labels for each row; or the name again, of a column

UNNAMED = "absorb"


def read_absorbing(
    X: Any, y: Any, missing: str, absorb: Any, **others: Any
) -> tuple[Arguments, Factors | None]:
    """`read_arguments`, with the labels to absorb. X loses any columns that held them."""
    if absorb is None:
        return read_arguments(X, y, missing, **others), None
    frame = y if isinstance(X, str) else X
    if is_dask(frame):
        raise TypeError("absorb needs X in memory, so does not take Dask collections")
    factors = name_factors(absorb, frame)
    if not isinstance(X, str):
        X, factors = without_columns(X, factors), fetch_columns(factors, X)
    rows = {argument_for(name): values for name, values in factors.items()}
    if not isinstance(X, str) and isinstance(missing, str) and missing == "raise":
        check_aligned(X=X, y=y, **others, **rows)
        return Arguments(X, y, list(others.values()), True, None), factors
    given = read_arguments(X, y, missing, **others, **rows)
    labels = dict(zip(factors, given.others[len(others) :], strict=True))
    return given._replace(others=given.others[: len(others)], intercept=True), labels


def name_factors(absorb: Any, frame: Any) -> Factors:
    """One factor or several, in any container."""
    absorb = unwrapped(absorb)
    if isinstance(absorb, str):
        return {absorb: absorb}
    if isinstance(absorb, list | tuple | dict) and not absorb:
        raise ValueError("absorb is empty: give labels or names of columns, or leave it out")
    if isinstance(absorb, list | tuple) and _lists_factors(absorb, frame):
        names = [_name_of(item, f"{UNNAMED}[{f}]") for f, item in enumerate(absorb)]
        if len(set(names)) < len(names):
            raise ValueError(f"absorb repeats a factor: {quoted(names)}")
        return dict(zip(names, absorb, strict=True))
    if isinstance(absorb, Mapping):
        return {str(name): values for name, values in absorb.items()}
    if len(getattr(absorb, "shape", ())) == 2:
        if table := table_of(absorb):
            return {name: table.column(name) for name in table.positions}
        columns = list(as_array(absorb, "absorb").T)
        return name_factors(columns[0] if len(columns) == 1 else columns, None)
    return {_name_of(absorb, UNNAMED): absorb}


def _lists_factors(items: list[Any] | tuple[Any, ...], frame: Any) -> bool:
    """Rather than being one factor's labels. A tuple in a list is a label, as for `groups`."""
    if not all(isinstance(item, str) for item in items[:1]):
        return isinstance(items[0], list) or (np.ndim(items[0]) > 0 and type(items[0]) is not tuple)
    if is_a(frame, "pandas", "DataFrame") and len(items) != len(frame):
        return True
    if (table := table_of([frame] if _is_row(frame) else frame)) is None:
        return False
    return len(items) != table.n_rows or all(item in table.positions for item in items)


def _is_row(X: Any) -> bool:
    return isinstance(X, Mapping) and any(np.isscalar(value) for value in X.values())


def _name_of(values: Any, default: str) -> str:
    name = values if isinstance(values, str) else getattr(values, "name", None)
    return name if isinstance(name, str) and name else default


def argument_for(name: str) -> str:
    return name if name.startswith(UNNAMED) else f"absorb {name!r}"


def fetch_columns(factors: Factors, X: Any, argument: str = UNNAMED) -> Factors:
    """With X's columns in place of their names."""
    if not (names := [values for values in factors.values() if isinstance(values, str)]):
        return factors
    if is_a(X, "pandas", "Series"):
        X = X.to_dict()
    if (table := table_of([X] if _is_row(X) else X)) is None:
        raise TypeError(
            f"{argument} names {quoted(names)}, but X has no named columns: pass the labels"
        )
    table.require(names, f"{argument} names a column that the frame lacks")
    return {k: table.column(v) if isinstance(v, str) else v for k, v in factors.items()}


def without_columns(X: Any, factors: Factors) -> Any:
    names = {values for values in factors.values() if isinstance(values, str)}
    if not names or (table := table_of(X)) is None:
        return X
    if is_a(X := unwrapped(X), "pandas", "DataFrame"):
        return X.iloc[:, [j for name, j in table.positions.items() if name not in names]]
    if isinstance(frame := nw.from_native(X, pass_through=True), nw.DataFrame):
        return frame.drop(names, strict=False).to_native()
    return {name: table.column(name) for name in table.positions if name not in names}


def read_levels(
    values: Any, argument: str, n_rows: int, ordered: bool = False
) -> tuple[Array, Codes]:
    """The levels, of which some may be unused, and each row's place among them.

    If `ordered`, all are used, and in their declared order, or else sorted if they can be.
    """
    values = unwrapped(values)
    if not hasattr(values, "__len__") or isinstance(values, str | bytes | set | Mapping):
        raise TypeError(f"{argument} must have a label for each row, but is {described(values)}")
    if len(values) != n_rows or len(getattr(values, "shape", ())) > 1:
        shape = getattr(values, "shape", (len(values),))
        raise ValueError(
            f"{argument} has shape {shape}, but needs one label for each of X's {n_rows} rows"
        )
    if _holds_numbers(values):
        levels, ranks = factorise(as_array(values, argument), argument)
        return levels, ranks.astype(np.int32, copy=False)
    if isinstance(values, tuple | range):
        values = list(values)
    elif is_a(values, "pandas", "Categorical", "Index"):
        values = pd.Series(values)
    column = read_column(
        values if ordered else without_unused_levels(values), argument, as_factor=True
    )
    assert isinstance(column, Categories)
    if (gaps := column.codes < 0).any():
        raise ValueError(
            f"{argument} must not be missing, but is at row {gaps.argmax()} and in "
            f'{gaps.sum():,} in all. To leave such rows out of a fit, pass missing="drop"'
        )
    levels, codes = _with_plain_dates(column.levels), column.codes.astype(np.int32)
    if ordered and not (used := core.used_levels(codes, len(levels))).all():
        levels, codes = levels[used], (np.cumsum(used, dtype=np.int32) - 1).take(codes)
    if ordered and not column.is_ordered:
        levels, places = factorise(levels, argument)
        codes = places.astype(np.int32).take(codes)
    return levels, codes


def _with_plain_dates(levels: Array) -> Array:
    """NumPy's do not hash as those do that a saved model gives back."""
    if not len(levels) or not isinstance(levels[0], np.datetime64):
        return levels
    return np.asarray(pd.DatetimeIndex(levels).astype(object))


def _holds_numbers(values: Any) -> bool:
    if is_a(values, "polars", "Series"):
        return bool(values.dtype.is_integer() and not values.null_count())
    dtype = getattr(values, "dtype", None)
    return isinstance(dtype, np.dtype) and dtype.kind in "iuf"


def with_absorbed(data: Data, factors: Factors) -> LocalData:
    """The rows with those factors, less the levels whose outcome never varies."""
    rows = require_local(data, "absorb")
    if type(rows.family) is not Binomial:
        raise ValueError(
            f"absorb is for a plain fit of two classes, and y has {len(rows.classes)}. "
            "Give the factor to X as a column instead"
        )
    labelled = (
        Labelled(k, *read_levels(v, argument_for(k), rows.n_rows, True)) for k, v in factors.items()
    )
    return screened(rows, Absorbed(tuple(labelled)))


def screened(rows: LocalData, absorbed: Absorbed, what: str = "the rows") -> LocalData:
    """Rows that are left out lose their weight, so that X needs no copy."""
    absorbed, kept = absorbed.screen(rows.response.y, rows.response.weights)
    if not kept.any():
        names = quoted(factor.name for factor in absorbed.factors)
        raise ValueError(
            f"In {what}, y never varies within a level of {names}, so the absorbed effects predict "
            "it perfectly and leave nothing to fit"
        )
    response = rows.response.reweighted(kept) if absorbed.screened.n_rows else rows.response
    return rows.with_response(replace(response, absorbed=absorbed))
