"""A call's rows, once its formula has been read and any incomplete rows have been left out."""

from collections.abc import Iterable, Mapping
from functools import reduce
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
lazy import pandas as pd

from ..._base.libraries import is_a, is_dask, is_dask_frame, is_sparse, unwrapped
from ..._base.messages import described
from ..._base.types import Mask
from ..._problem.terms import Expression, columns_of
from ..arrays import check_aligned
from .encoding import IN_A_FIT
from .expressions import plain
from .lazy import RESPONSE, DaskFormula, lazy_column, select
from .learning import Formula
from .settling import settle
from .table import Table, missing_rows, table_of
lazy from .formula import parse


class Arguments(NamedTuple):
    X: Any  # a `Formula`, if one was given
    y: Any
    others: list[Any]  # the arguments that have a value for each row, in their given order
    intercept: bool  # unless a formula leaves it out
    kept: Mask | None  # the rows, if some were dropped
    response: Expression | None = None  # a formula's left side


def read_arguments(X: Any, y: Any, missing: str, **others: Any) -> Arguments:
    if not isinstance(missing, str) or missing not in ("raise", "drop"):
        raise ValueError(f'missing must be "raise" or "drop", but is {missing!r}')
    if missing == "drop" and is_dask(y if isinstance(X, str) else X):
        raise TypeError('missing="drop" needs X in memory: use Dask\'s dropna() first')
    if isinstance(X, str):
        return _read_formula(X, y, missing == "drop", others)
    check_aligned(X=X, y=y, **others)
    table = table_of(X)
    columns = _columns(table, table.positions) if table else {"X": X}
    if (kept := _complete_rows(columns | {"y": y} | others)) is not None:
        X, y, others = _take(X, kept), _take(y, kept), _take_each(others, kept)
    return Arguments(X, y, list(others.values()), True, kept)


def _read_formula(text: str, frame: Any, drop: bool, others: dict[str, Any]) -> Arguments:
    if (table := table_of(frame._meta if is_dask_frame(frame) else frame)) is None:
        raise TypeError(f"a formula must be followed by a data frame, but has {described(frame)}")
    named = {argument: given for argument, given in others.items() if _is_named(argument, given)}
    for argument, given in named.items():
        table.require(_names_in(given), f"{argument} names a column that the frame lacks")
    beside = [name for given in named.values() for name in _names_in(given)]
    formula, response = parse(text, table, beside)
    beside, kept = [*columns_of(response), *beside], None
    X: Formula | DaskFormula
    if is_dask_frame(frame):
        others |= {argument: _lazily(frame, given) for argument, given in named.items()}
        X, y = DaskFormula(formula, select(frame, formula.columns)), lazy_column(frame, response)
        return Arguments(X, y, list(others.values()), formula.intercept, None, response)
    check_aligned(frame=frame, **others)
    used, apart = (
        dict.fromkeys([*beside, *formula.columns]),
        {k: v for k, v in others.items() if k not in named},
    )
    if drop and (kept := _complete_rows(_columns(table, used) | apart)) is not None:
        table = Table({k: _take(table.column(k), kept) for k in used}, lambda c: c, int(kept.sum()))
        others |= _take_each(apart, kept)
    elif any(missing_rows(table.column(name)).any() for name in beside):
        table.refuse_missing(used, IN_A_FIT)
    others |= {argument: _fetched(table, given) for argument, given in named.items()}
    X, y = formula._replace(table=table), settle(response, table, RESPONSE)[1]
    return Arguments(X, y, list(others.values()), formula.intercept, kept, response)


def _names_in(given: Any) -> list[str]:
    return [given] if isinstance(given, str) else list(given)


def _is_named(argument: str, given: Any) -> bool:
    """An argument may name a column. A multinomial offset may name one for each class."""
    is_list = argument == "offset" and isinstance(given, list | tuple) and len(given) > 0
    return all(isinstance(name, str) for name in (given if is_list else [given]))


def _fetched(table: Table, given: Any) -> Any:
    if isinstance(given, str):
        return table.column(given)
    return pd.DataFrame({name: plain(table.column(name)) for name in given})


def _lazily(frame: Any, given: Any) -> Any:
    return lazy_column(frame, {"column": given}) if isinstance(given, str) else select(frame, given)


def _columns(table: Table, names: Iterable[str]) -> dict[str, Any]:
    return {f"column {name!r}": table.column(name) for name in names}


def _has_rows(values: Any) -> bool:
    return is_sparse(values) or (np.iterable(values) and not isinstance(values, str))


def _complete_rows(arguments: dict[str, Any]) -> Mask | None:
    """None if all are complete."""
    masks = {name: missing_rows(values) for name, values in arguments.items() if _has_rows(values)}
    if not any(mask.any() for mask in masks.values()):
        return None
    for (first, a), (name, b) in pairwise(masks.items()):
        if len(a) != len(b):
            raise ValueError(f"{name} has length {len(b)}, but {first} has length {len(a)}")
    incomplete = reduce(np.logical_or, masks.values())
    if incomplete.all():
        raise ValueError('every row has a missing value, so missing="drop" leaves none')
    return np.asarray(~incomplete)


def _take_each(arguments: dict[str, Any], kept: Mask) -> dict[str, Any]:
    return {name: _take(values, kept) for name, values in arguments.items()}


def _take(values: Any, kept: Mask) -> Any:
    """In the same type, which may declare an order."""
    if not _has_rows(values := unwrapped(values)):
        return values
    if isinstance(values, Mapping) and not is_sparse(values):
        return _take_each(dict(values), kept)
    if isinstance(values, list | tuple | range):
        return [value for value, is_kept in zip(values, kept, strict=True) if is_kept]
    if is_a(values, "pyarrow", "Table", "ChunkedArray", "Array") or is_a(
        values, "polars", "DataFrame", "Series"
    ):
        return values.filter(kept)
    return (values.tocsr() if is_sparse(values) else values)[kept]
