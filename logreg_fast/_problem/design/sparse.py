"""X as a SciPy CSR matrix of floats, with no repeated entries."""

from typing import Any

import numpy as np

from ..._base.types import Array, Floats, Indices, Mask
from ..._native import core
from .base import Design, Matrix, Merger, Test

MAX_INDEX = 2**31 - 1

RARE_ENTRIES = 12  # in a column, on average: with fewer, many have just one, as words and hashes do
LEAST_SAVING = 0.3  # of the columns, to repay merging them


class Sparse(Design):
    __slots__ = ()

    @property
    def n_entries(self) -> int:
        return int(self.matrix.nnz)

    def compile(self) -> core.CsrDesign:
        X = self.matrix
        indices = X.indices.astype(np.int32, copy=False)
        starts = np.ascontiguousarray(X.indptr, np.int64)
        return core.CsrDesign(X.data, indices, starts, self.n_columns)

    def take_rows(self, rows: Indices | slice) -> Sparse:
        return Sparse(self.matrix[rows])

    def take_columns(self, columns: Indices, n_threads: int) -> Sparse:
        return Sparse(_csr(*core.select_columns(self.compile(), columns), len(columns)))

    def column(self, j: int) -> Array:
        return np.asarray(self.matrix[:, [j]].toarray()[:, 0])

    def with_ones(self, centre: Floats) -> Matrix:
        from scipy.sparse import csr_array

        X, shift = self.matrix, csr_array(np.append(-1.0, centre)[None])
        moved = _csr(X.data, X.indices + 1, X.indptr, 1 + self.n_columns)
        return moved - csr_array(np.ones((self.n_rows, 1))) @ shift

    def combine_columns(self, recipe: Floats) -> Sparse:
        from scipy.sparse import csr_array

        return Sparse(self.with_ones(np.zeros(self.n_columns)) @ csr_array(recipe))

    def column_sums(self, weights: Matrix) -> Floats:
        sums = weights @ self.matrix
        dense = sums if isinstance(sums, np.ndarray) else sums.toarray()
        return np.column_stack([weights.sum(1), dense])

    def columns_with(self, test: Test) -> Mask:
        X = self.matrix
        return np.bincount(X.indices[test(X.data)], minlength=self.n_columns) > 0

    def find(self, test: Test) -> tuple[int, int] | None:
        X = self.matrix
        if not (passed := test(X.data)).any():
            return None
        entry = passed.argmax()
        return int(np.searchsorted(X.indptr, entry, "right")) - 1, int(X.indices[entry])

    def merge_singletons(self) -> Merger | None:
        merged = self._has_rare_columns() and core.merge_singletons(self.compile(), LEAST_SAVING)
        if not merged:
            return None
        arrays, n_columns, targets, loadings = merged
        return Merger(Sparse(_csr(*arrays, n_columns)), targets, loadings)

    def dominated_singletons(self) -> Mask | None:
        return core.dominated_singletons(self.compile()) if self._has_rare_columns() else None

    def _has_rare_columns(self) -> bool:
        return self.n_entries < RARE_ENTRIES * self.n_columns


def _csr(values: Any, indices: Any, starts: Any, n_columns: int) -> Matrix:
    from scipy.sparse import csr_array

    starts = starts.astype(np.int32) if starts[-1] <= MAX_INDEX else starts
    return csr_array((values, indices, starts), shape=(len(starts) - 1, n_columns))
