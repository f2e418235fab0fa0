"""The X of a scan, from any container, without converting it as a whole."""

from typing import Any

import numpy as np

from .._base.libraries import is_a, is_dask, is_sparse
from .._problem.design import Design
from .._problem.panels import ArrayPanels, Panels, SparsePanels
from .arrays import as_real
from .features import read_features
from .frames import PLAIN_TYPES, column_names, read_frame
from .table.columns import Categories, Column, read_column
from .table.encoding import joined
from .table.table import Table, has_only_numbers, refuse_repeats


class TablePanels(Panels):
    def __init__(self, table: Table) -> None:
        self.table, self.keys = table, tuple(table.positions)
        super().__init__(table.n_rows, len(self.keys), self.keys)

    def take(self, columns: slice) -> Design:
        design = joined(list(map(self.column, self.keys[columns])), self.n_rows)
        return design if self.rows is None else design.take_rows(self.rows)

    def column(self, name: str) -> Column:
        values = read_column(self.table.column(name), name)
        if isinstance(values, Categories) or not (is_sparse(values) or values.n_columns == 1):
            raise TypeError(
                f"scan needs one number in each row of a column, but X's column {name!r} has "
                "text, categories or lists. Code it as numbers, or move it to the covariates"
            )
        return values


def read_panels(X: Any) -> Panels:
    if is_dask(X):
        raise TypeError("scan does not take Dask collections: pass X in memory, or memory-mapped")
    if is_a(X, "pandas", "DataFrame") and len(kinds := {*X.dtypes}) == 1 and kinds <= PLAIN_TYPES:
        refuse_repeats(labels := column_names(X) or ())
        return ArrayPanels(X.to_numpy(), labels)
    if hasattr(type(X), "to_scipy_sparse") or is_sparse(X):
        design, names = read_features(X)
        return SparsePanels(design.matrix, names)
    values, names = (X, None) if np.ma.isMaskedArray(X) else read_frame(X, None)
    if isinstance(values, Table):
        panels = TablePanels(values)
        for name in () if has_only_numbers(X) else panels.keys:  # refuse it before any work
            panels.column(name)
        return panels
    array = as_real(values.data if np.ma.isMaskedArray(values) else values, "X")
    if array.ndim not in (1, 2):
        raise ValueError(f"X must have 1 or 2 dimensions, but has shape {array.shape}")
    if np.ma.isMaskedArray(values):
        array = np.ma.MaskedArray(array, values.mask)
    return ArrayPanels(array if array.ndim == 2 else array[:, None], names)
