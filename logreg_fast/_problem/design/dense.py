"""X as a NumPy array of floats, with any strides that the core reads in place."""

import numpy as np

from ..._base.messages import first_true
from ..._base.types import Array, Floats, Indices, Mask
from ..._native import core
from .base import Design, Matrix, Test


class Dense(Design):
    __slots__ = ()

    has_row_windows = True

    @property
    def n_entries(self) -> int:
        return int(self.matrix.size)

    def compile(self) -> core.DenseDesign:
        return core.DenseDesign(self.matrix)

    def take_rows(self, rows: Indices | slice) -> Dense:
        X = self.matrix
        by_take = X.flags.c_contiguous and not isinstance(rows, slice)  # it is then the faster
        return Dense(X.take(rows, axis=0) if by_take else X[rows])

    def take_columns(self, columns: Indices, n_threads: int) -> Dense:
        return Dense(core.select_dense_columns(self.compile(), columns, n_threads))

    def column(self, j: int) -> Array:
        return np.asarray(self.matrix[:, j])

    def with_ones(self, centre: Floats) -> Floats:
        values = np.ones((self.n_rows, 1 + self.n_columns))
        np.subtract(self.matrix, centre, out=values[:, 1:])
        return values

    def combine_columns(self, recipe: Floats) -> Dense:
        return Dense(self.with_ones(np.zeros(self.n_columns)) @ recipe)

    def column_sums(self, weights: Matrix) -> Floats:
        if isinstance(weights, np.ndarray):  # `@` would copy all of a float32 X to float64
            return np.column_stack([weights.sum(1), np.einsum("ln,nj->lj", weights, self.matrix)])
        return np.column_stack([weights.sum(1), weights @ self.matrix])

    def columns_with(self, test: Test) -> Mask:
        found = np.zeros(self.n_columns, bool)
        for rows in self.row_blocks():
            found |= test(self.matrix[rows]).any(axis=0)
            if found.all():
                break
        return found

    def find(self, test: Test) -> tuple[int, int] | None:
        for rows in self.row_blocks():
            if (passed := test(self.matrix[rows])).any():
                row, column = first_true(passed)
                return rows.start + row, column
        return None

    def transposed(self) -> Dense:
        return Dense(self.matrix.T)
