"""A formula's columns, taken from a Dask frame without computing it."""

from functools import partial
from typing import Any, NamedTuple, cast

import numpy as np
lazy import pandas as pd

from ..._problem.terms import Expression, columns_of
from .learning import Formula
from .settling import refuse_dependence, settle_part
from .table import Table, table_of

ON_DASK = "Fill them, or leave those rows out with Dask's dropna()"
RESPONSE = "the response"


class DaskFormula(NamedTuple):
    """It counts as a Dask collection, as the X that it stands for would."""

    formula: Formula
    frame: Any  # of just the columns that it reads

    def __dask_graph__(self) -> Any:
        return self.frame.__dask_graph__()


def columns_in(partition: Any) -> Table:
    return cast("Table", table_of(partition if partition.ndim == 2 else partition.to_frame()))


def select(frame: Any, names: list[str]) -> Any:
    """Columns by the text of their labels. A frame keeps one, to count its rows by."""
    labels = {str(label): label for label in frame.columns}
    return frame[[labels[name] for name in dict.fromkeys(names or list(labels)[:1])]]


def lazy_column(frame: Any, expression: Expression) -> Any:
    frame = select(frame, columns_of(expression))
    if "column" in expression:
        return frame[frame.columns[0]]
    function = partial(_response, expression)
    return frame.map_partitions(function, meta=function(frame._meta), enforce_metadata=False)


def _response(expression: Expression, partition: Any) -> Any:
    table = columns_in(partition)
    table.refuse_missing(table.positions, ON_DASK)
    expression, result = settle_part(expression, table, RESPONSE)
    refuse_dependence(expression, result, table, RESPONSE)
    if np.ndim(result) == 2:
        return result.set_axis(partition.index)
    return pd.Series(np.asarray(result), partition.index)
