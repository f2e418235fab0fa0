"""X in each storage format, behind what the rest of the package may ask of it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
lazy from scipy.sparse import csr_array

from .._base.messages import LISTED, column_label, first_true, listing, place
from .._base.types import Array, Floats, Indices, Mask, Names
from .._native import core

type Matrix = Any  # a 2-D NumPy array or SciPy sparse array, of float32 or float64
type Test = Callable[[Array], Mask]

MAX_INDEX = 2**31 - 1
HUGE = 1e30  # a value that is blamed when sums overflow
OVERFLOW = "weights, offset, start or a penalty is so large that sums overflow float64"
CACHED_ENTRIES = 2**17  # a block of rows with this many stays in the cache
RARE_ENTRIES = 12  # in a column, on average: with fewer, many have just one, as words and hashes do
LEAST_SAVING = 0.3  # of the columns, to repay merging them


class Merger(NamedTuple):
    """Column j of a design is `loadings[j]` times column `targets[j]` of `design`; -1 for none."""

    design: Design
    targets: Array
    loadings: Floats


class Design(ABC):
    """X, read in place and never changed. Its products count a column of ones before it."""

    has_row_windows = False  # whether the core can fit one range of its rows after another

    def __init__(self, matrix: Matrix) -> None:
        self.matrix = matrix  # as NumPy and SciPy know it, for other libraries
        self.n_rows: int = matrix.shape[0]
        self.n_columns: int = matrix.shape[1]
        self.n_entries: int = matrix.size  # that are stored

    @abstractmethod
    def compile(self) -> core.Design:
        """A new one each time, since an objective takes it over."""

    @abstractmethod
    def take_rows(self, rows: Indices | slice) -> Design:
        """In the same format."""

    @abstractmethod
    def take_columns(self, columns: Indices, n_threads: int) -> Design:
        """`columns` must rise."""

    @abstractmethod
    def column(self, j: int) -> Array:
        """Its value in every row."""

    @abstractmethod
    def with_ones(self, centre: Floats) -> Matrix:
        """[1, X - centre] in float64. A column whose centre is zero keeps its zeros unstored."""

    @abstractmethod
    def combine_columns(self, recipe: Floats) -> Design:
        """[1, X] times `recipe`."""

    @abstractmethod
    def columns_with(self, test: Test) -> Mask:
        """The columns in which some value passes `test`, as zero must not."""

    @abstractmethod
    def find(self, test: Test) -> tuple[int, int] | None:
        """The row and column of the first value that passes `test`, as zero must not."""

    def with_row_windows(self) -> Design:
        """The same numbers in a design that `has_row_windows`, if that takes little more room."""
        return self

    def transposed(self) -> Design | None:
        """X', if that takes no copy."""
        return None

    def merge_singletons(self) -> Merger | None:
        """Columns with one entry, in the same row, as one column; None if that saves little."""
        return None

    def dominated_singletons(self) -> Mask | None:
        """Columns with one entry that have a larger such in their row; None if there are few."""
        return None

    def times(self, w: Floats, offset: Floats | None = None, n_threads: int = 0) -> Floats:
        """The linear predictors [1, X] w' + offset, with a column for each row of `w`."""
        w, output = np.ascontiguousarray(w), core.Output.PREDICTORS
        product = core.predict(self.compile(), w, offset, output, n_threads)[0]
        return product.reshape(self.n_rows, len(w))

    def column_sums(self, weights: Floats, n_threads: int = 0) -> Floats:
        """`weights` times [1, X]."""
        return core.column_sums(self.compile(), np.ascontiguousarray(weights), n_threads)

    def gram(
        self, weights: Floats | None, centre: Floats | None, n_threads: int, diagonal: bool = False
    ) -> Floats:
        """Z' diag(weights) Z for Z = [1, X - centre]; or only its first row and its `diagonal`.

        `centre` must be zero for a column with unstored zeros, as an objective's own centre is.
        """
        return core.gram(self.compile(), weights, centre, diagonal, n_threads)

    def cross_products(self, n_threads: int, weights: Floats | None = None) -> Floats:
        """X' diag(weights) X, without the ones."""
        return self.gram(weights, None, n_threads)[1:, 1:]

    def row_blocks(self, n_entries: int = CACHED_ENTRIES) -> Iterator[slice]:
        """Ranges of rows that hold about `n_entries` each. There is at least one."""
        step = max(1, n_entries * self.n_rows // max(1, self.n_entries))
        return (slice(first, first + step) for first in range(0, self.n_rows or 1, step))

    def refuse_not_finite(self, names: Names) -> None:
        """Raise for the first NaN or infinity, if there is one."""
        if not (where := self.find(lambda values: ~np.isfinite(values))):
            return
        if not np.isnan(self.column(where[1])[where[0]]):
            raise ValueError(f"X has infinity{place(where, names)}")
        counts = [
            f"{np.isnan(self.column(j)).sum():,} in {column_label(names, j)}" if k < LISTED else ""
            for k, j in enumerate(np.flatnonzero(self.columns_with(np.isnan)).tolist())
        ]
        where_first = place(where, names)
        raise ValueError(f"X has NaN (a missing value){where_first}. In all: {listing(counts)}")

    def refuse_huge(self, names: Names) -> None:
        """Raise for a value that would explain why sums over the rows were not finite."""
        self.refuse_not_finite(names)
        largest = np.abs(core.column_extremes(self.compile())).max(initial=0)
        if largest > HUGE and (where := self.find(lambda values: np.abs(values) >= largest)):
            value = f"{self.column(where[1])[where[0]]:.3g}{place(where, names)}"
            raise ValueError(f"X has {value}, which overflows float64 in sums: rescale it")


class Dense(Design):
    """A NumPy array, with any strides that the core reads in place."""

    has_row_windows = True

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


class Sparse(Design):
    """A SciPy CSR matrix, with no repeated entries."""

    def compile(self) -> core.CsrDesign:
        X = self.matrix
        indices = X.indices.astype(np.int32, copy=False)
        starts = np.ascontiguousarray(X.indptr, np.int64)
        return core.CsrDesign(X.data, indices, starts, self.n_columns)

    def take_rows(self, rows: Indices | slice) -> Sparse:
        return Sparse(self.matrix[rows])

    def take_columns(self, columns: Indices, n_threads: int) -> Sparse:
        return Sparse(_csr(*core.select_columns(self.compile(), columns, n_threads), len(columns)))

    def column(self, j: int) -> Array:
        return np.asarray(self.matrix[:, [j]].toarray()[:, 0])

    def with_ones(self, centre: Floats) -> Matrix:
        X, shift = self.matrix, csr_array(np.append(-1.0, centre)[None])
        moved = _csr(X.data, X.indices + 1, X.indptr, 1 + self.n_columns)
        return moved - csr_array(np.ones((self.n_rows, 1))) @ shift

    def combine_columns(self, recipe: Floats) -> Sparse:
        return Sparse(self.with_ones(np.zeros(self.n_columns)) @ csr_array(recipe))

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
    starts = starts.astype(np.int32) if starts[-1] <= MAX_INDEX else starts
    return csr_array((values, indices, starts), shape=(len(starts) - 1, n_columns))
