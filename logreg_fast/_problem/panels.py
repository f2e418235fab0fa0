"""The X of a scan, which may be larger than memory, as a few adjacent columns at a time."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from .._base.types import Array, Indices, Names
from .._native import core
from .blocks import Buffers, exact_float
from .design import Design, Sparse

# These only decide speed.
PANEL_SIZE = 2**20  # entries, or bytes of a copy: a millisecond's work, in the cache
CACHE_LINE = 64  # bytes
LEAST_WIDTH = 8  # columns, as many as share the core's passes


class Panels(ABC):
    """NaN is a missing value. If `rows` is set, a panel has only those."""

    rows: Indices | None = None
    least_width = LEAST_WIDTH
    entry_size = 1  # in bytes, if entries are copied

    def __init__(self, n_rows: int, n_columns: int, names: Names) -> None:
        self.n_rows, self.n_columns, self.names = n_rows, n_columns, names
        self.n_entries = n_rows * n_columns  # that are stored

    @abstractmethod
    def take(self, columns: slice) -> Design:
        """Any thread may call it."""

    def spans(self, n_threads: int, every_row: bool) -> list[slice]:
        """Of the panels' columns. The work on one reads its stored entries, or `every_row`."""
        length = self.n_rows if every_row else self.n_entries // max(1, self.n_columns)
        affordable = PANEL_SIZE // max(1, length * self.entry_size)
        width = max(1, affordable // self.least_width) * self.least_width
        width = max(1, min(width, -(-self.n_columns // n_threads)))
        return [slice(j, min(j + width, self.n_columns)) for j in range(0, self.n_columns, width)]


class ArrayPanels(Panels):
    """Any real type and layout. A masked value is missing."""

    def __init__(self, X: Array, names: Names) -> None:
        super().__init__(len(X), X.shape[1], names)
        self.values, self.mask = np.asarray(X), np.ma.getmask(X)
        if X.strides[1] == X.itemsize:
            self.entry_size = X.itemsize
            self.least_width = max(LEAST_WIDTH, CACHE_LINE // X.itemsize)

    def take(self, columns: slice) -> Design:
        values = self.values[:, columns]
        if not core.is_convertible(values):
            values = values.astype(np.float64)
        values = self._by_columns(values)
        if self.mask is not np.ma.nomask and (mask := np.asarray(self.mask)[:, columns]).any():
            values = values.astype(exact_float(values.dtype))
            np.copyto(values, np.nan, where=self._by_columns(mask))
        return Buffers([values])

    def _by_columns(self, values: Array) -> Array:
        if values.strides[1] == values.itemsize != values.strides[0]:
            return core.by_columns(values if self.rows is None else values[self.rows])
        return values if self.rows is None else values.T.take(self.rows, axis=1).T


class SparsePanels(Panels):
    def __init__(self, X: Any, names: Names) -> None:
        super().__init__(X.shape[0], X.shape[1], names)
        self.matrix, self.n_entries = X.tocsc(), X.nnz

    def take(self, columns: slice) -> Design:
        design = Sparse(self.matrix[:, columns].tocsr())
        return design if self.rows is None else design.take_rows(self.rows)
