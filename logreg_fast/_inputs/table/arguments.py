"""A call's rows, once its formula has been read and any incomplete rows have been left out."""

from typing import Any, NamedTuple

import numpy as np

from ..._base.libraries import is_a, is_dask, is_dask_frame, is_sparse, unwrapped
from ..._base.messages import described
from ..._base.types import Mask
from ..._problem.terms import columns_of
from ..arrays import check_aligned
from .encoding import IN_A_FIT
from .lazy import DaskFormula, lazy_column, select
from .settling import settle
from .table import Table, missing_rows, table_of
lazy from .formula import parse


class Arguments(NamedTuple):
    X: Any  # a `Formula`, if one was given
    y: Any
    others: list[Any]  # the arguments that have a value for each row, in their given order
    intercept: bool  # unless a formula leaves it out
    kept: Mask | None  # the rows, if some were dropped


def read_arguments(X: Any, y: Any, missing: str, **others: Any) -> Arguments:
    if not isinstance(missing, str) or missing not in ("raise", "drop"):
        raise ValueError(f'missing must be "raise" or "drop", but is {missing!r}')
    if missing == "drop" and is_dask(y if isinstance(X, str) else X):
        raise TypeError('missing="drop" needs X in memory: use Dask\'s dropna() first')
    if isinstance(X, str):
        return _read_formula(X, y, missing == "drop", others)
    check_aligned(X=X, y=y, **others)
    table = table_of(X)
    columns = list(map(table.column, table.positions)) if table else [X]
    if (kept := _complete_rows([*columns, y, *others.values()])) is not None:
        X, y, others = _take(X, kept), _take(y, kept), _take_each(others, kept)
    return Arguments(X, y, list(others.values()), True, kept)


def _read_formula(text: str, frame: Any, drop: bool, others: dict[str, Any]) -> Arguments:
    if (table := table_of(frame._meta if is_dask_frame(frame) else frame)) is None:
        raise TypeError(f"a formula must be followed by a data frame, but has {described(frame)}")
    named = {argument: name for argument, name in others.items() if isinstance(name, str)}
    for argument, name in named.items():
        table.require([name], f"{argument} names a column that the frame lacks")
    formula, response = parse(text, table, list(named.values()))
    if is_dask_frame(frame):
        others |= {argument: lazy_column(frame, {"column": k}) for argument, k in named.items()}
        X, y = DaskFormula(formula, select(frame, formula.columns)), lazy_column(frame, response)
        return Arguments(X, y, list(others.values()), formula.intercept, None)
    check_aligned(frame=frame, **others)
    beside, kept = [*columns_of(response), *named.values()], None
    used = dict.fromkeys([*beside, *formula.columns])
    if drop and (kept := _complete_rows([*map(table.column, used), *others.values()])) is not None:
        table = Table({k: _take(table.column(k), kept) for k in used}, lambda c: c, int(kept.sum()))
        others = _take_each(others, kept)
    elif any(missing_rows(table.column(name)).any() for name in beside):
        table.refuse_missing(used, IN_A_FIT)
    others |= {argument: table.column(name) for argument, name in named.items()}
    y = settle(response, table, "the response")[1]
    return Arguments(
        formula._replace(table=table), y, list(others.values()), formula.intercept, kept
    )


def _has_rows(values: Any) -> bool:
    return is_sparse(values) or (np.iterable(values) and not isinstance(values, str))


def _complete_rows(arguments: list[Any]) -> Mask | None:
    """None if all are complete, or if the lengths differ, which a later check explains."""
    masks = [missing_rows(values) for values in arguments if _has_rows(values)]
    if len(set(map(len, masks))) != 1 or not (incomplete := np.any(masks, axis=0)).any():
        return None
    if incomplete.all():
        raise ValueError('every row has a missing value, so missing="drop" leaves none')
    return np.asarray(~incomplete)


def _take_each(arguments: dict[str, Any], kept: Mask) -> dict[str, Any]:
    return {name: _take(values, kept) for name, values in arguments.items()}


def _take(values: Any, kept: Mask) -> Any:
    """In the same type, which may declare an order."""
    if not _has_rows(values := unwrapped(values)):
        return values
    if isinstance(values, list | tuple | range):
        return [value for value, is_kept in zip(values, kept, strict=True) if is_kept]
    if is_a(values, "pyarrow", "Table", "ChunkedArray", "Array") or is_a(
        values, "polars", "DataFrame", "Series"
    ):
        return values.filter(kept)
    return (values.tocsr() if is_sparse(values) else values)[kept]
