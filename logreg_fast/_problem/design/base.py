"""What the rest of the package may ask of X, however it is stored."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, NoReturn

import numpy as np
from numpy.typing import NDArray

from ..._base.messages import place
from ..._base.types import Array, Floats, Indices, Mask, Names
from ..._native import core

type Matrix = Any  # a 2-D NumPy array or SciPy sparse array, of float32 or float64
type Test = Callable[[Array], Mask]

HUGE = 1e30  # a value that is blamed when sums overflow
CACHED_ENTRIES = 2**17  # a block of rows with this many stays in the cache


class Merger(NamedTuple):
    """Column j of a design is `loadings[j]` times column `targets[j]` of `design`; -1 for none."""

    design: Design
    targets: NDArray[np.int32]
    loadings: Floats


class Design(ABC):
    """X, read in place and never changed. Its products count a column of ones before it."""

    __slots__ = ("matrix", "n_columns", "n_rows")

    n_rows: int
    n_columns: int
    has_row_windows = False  # whether the core can fit one range of its rows after another

    def __init__(self, matrix: Matrix) -> None:
        self.matrix = matrix  # as NumPy and SciPy know it, for other libraries
        self.n_rows, self.n_columns = matrix.shape

    @property
    @abstractmethod
    def n_entries(self) -> int:
        """The number that are stored."""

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
    def column_sums(self, weights: Matrix) -> Floats:
        """`weights`, which may be sparse, times [1, X]."""

    @abstractmethod
    def columns_with(self, test: Test) -> Mask:
        """The columns in which some value passes `test`, as zero must not."""

    @abstractmethod
    def find(self, test: Test) -> tuple[int, int] | None:
        """The row and column of the first value that passes `test`, as zero must not."""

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

    def extremes(self) -> Floats:
        """Each column's least value, and its greatest."""
        return core.column_extremes(self.compile())

    def row_blocks(self, n_entries: int = CACHED_ENTRIES) -> Iterator[slice]:
        """Ranges of rows that hold about `n_entries` each. There is at least one."""
        step = max(1, n_entries * self.n_rows // max(1, self.n_entries))
        return (slice(first, first + step) for first in range(0, self.n_rows or 1, step))

    def refuse_not_finite(self, names: Names) -> None:
        """Raise for the first NaN or infinity, if there is one."""
        if where := self.find(lambda values: ~np.isfinite(values)):
            missing = np.isnan(self.column(where[1])[where[0]])
            kind = "NaN (a missing value)" if missing else "infinity"
            raise ValueError(f"X has {kind}{place(where, names)}")

    def refuse_overflow(self, names: Names) -> NoReturn:
        """Explain why sums over the rows were not finite."""
        self.refuse_not_finite(names)
        largest = np.abs(self.extremes()).max(initial=0)
        if largest > HUGE and (where := self.find(lambda values: np.abs(values) >= largest)):
            raise ValueError(
                f"X has {self.column(where[1])[where[0]]:.3g}{place(where, names)}, which "
                "overflows float64 in sums: rescale it"
            )
        raise ValueError(
            "weights, offset, start or a penalty is so large that sums overflow float64"
        )
