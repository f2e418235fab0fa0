"""Fix what an expression takes from all the rows, so that a prediction can repeat it for one."""

from contextlib import suppress
from typing import Any, NoReturn

import numpy as np
lazy import narwhals as nw

from ..._base.libraries import is_a
from ..._problem.terms import Expression, columns_of, nodes
from .columns import Categories, read_column
from .expressions import ORDERING, as_matrix, call, evaluate, plain
from .table import Table

ROWS_TRIED = 20  # alone, to see that a function treats each row by itself


def settle(expression: Expression, table: Table, label: str) -> tuple[Expression, Any]:
    """Evaluate it, and fix what it takes from all the rows, so that each then stands alone.

    A transform keeps its state, and a summary such as x.mean() becomes a constant.
    """
    if "column" in expression:
        return expression, table.column(expression["column"])
    if "value" in expression:
        return {"value": _as_data(expression["value"])}, _as_data(expression["value"])
    args = [settle(arg, table, label) for arg in expression["args"]]
    keywords = {name: settle(arg, table, label) for name, arg in expression["keywords"].items()}
    values = {name: value for name, (_, value) in keywords.items()}
    if expression["call"] in ORDERING and any(_has_own_order(value) for _, value in args):
        raise TypeError(
            f"{label} would compare a categorical's values as they sort, and not in its declared "
            "order. Name the levels with == and |, or add the comparison to the frame as a column"
        )
    try:
        result = call(expression["call"], [value for _, value in args], values)
    except Exception as error:
        raise ValueError(f"{label} cannot be computed: {error}") from error
    if np.isscalar(result) or (np.ndim(result) == 1 and len(result) != table.n_rows):
        return settle({"value": result}, table, label)
    settled = {name: arg for name, (arg, _) in keywords.items()}
    if "_state" in values:
        settled["_state"] = {"value": _as_data(values["_state"])}
    return expression | {"args": [arg for arg, _ in args], "keywords": settled}, result


def settle_part(expression: Expression, table: Table, label: str) -> tuple[Expression, Any]:
    """As `settle`, for a table that has only some of the rows."""
    if any("_state" in node.get("keywords", ()) for node in nodes(expression)):
        _refuse_summary(label)
    settled, result = settle(expression, table, label)
    if columns_of(settled) != columns_of(expression):
        _refuse_summary(label)
    return settled, result


def _refuse_summary(label: str) -> NoReturn:
    raise TypeError(
        f"{label} needs all the rows at once, and Dask has them in partitions. Add it to the frame "
        "as a column, or write its constants out, as in I((x - 50) / 10)"
    )


def refuse_dependence(expression: Expression, result: Any, table: Table, label: str) -> None:
    """A rank, a lag or a cut into equal parts would give a row another value in a prediction."""
    if not any(map(_may_span_rows, nodes(expression))):
        return
    rows = np.arange(table.n_rows)[: 0 : -max(2, table.n_rows // ROWS_TRIED)]
    columns = {name: plain(table.column(name))[rows] for name in columns_of(expression)}
    whole = np.asarray(as_matrix(result))[rows]
    with suppress(Exception):
        again = np.asarray(as_matrix(evaluate(expression, Table(columns, lambda c: c, len(rows)))))
        is_float = whole.dtype.kind == "f"
        if np.allclose(again, whole, 1e-9, 0, True) if is_float else np.array_equal(again, whole):
            return
    raise ValueError(
        f"in {label}, a row's value depends on the other rows, so no prediction could repeat it. "
        "Add it to the frame as a column"
    )


def _has_own_order(values: Any) -> bool:
    """Whether it is a column whose declared order is not the sorted one."""
    series = nw.from_native(values, series_only=True, pass_through=True)
    if not isinstance(series, nw.Series) or series.dtype not in (nw.Categorical, nw.Enum):
        return False
    column = read_column(values, "")
    levels = column.levels.tolist() if isinstance(column, Categories) and column.is_ordered else []
    return levels != sorted(levels)


def _may_span_rows(node: Expression) -> bool:
    """Whether it calls the caller's own function, or does arithmetic with a list."""
    has_list = any(isinstance(arg.get("value"), list) for arg in node.get("args", ()))
    return has_list or not isinstance(node.get("call", ""), str)


def _as_data(value: Any) -> Any:
    """As JSON holds it, where it can."""
    if isinstance(value, dict):
        own = {key: _as_data(item) for key, item in value.items()}
        is_list = own and own.keys() == set(range(len(own)))
        return [own[k] for k in range(len(own))] if is_list else own
    if isinstance(value, list | tuple):
        return list(map(_as_data, value))
    is_array = isinstance(value, np.ndarray | np.generic) or is_a(value, "pandas", "Series")
    return value.tolist() if is_array else value
