"""Designs that are no single matrix: numbers in their own buffers, factors, and both together."""

from collections.abc import Iterator, Sequence
from itertools import groupby

import numpy as np
lazy from scipy import sparse

from .._base.types import Array, Floats, Indices, Mask
from .._native import core
from .design import Dense, Design, Matrix, Sparse, Test

FEW_ROWS = 1024  # with fewer, a float copy is quicker, and no larger than the core's workspace
MOST_GROWTH = 16  # of the entries, in a dense copy whose indicators are written out


class Implicit(Design):
    """Its parts are read where they lie. The methods here write them out, on demand."""

    def _explicit(self) -> Design:
        matrix = self.matrix
        return Dense(matrix) if isinstance(matrix, np.ndarray) else Sparse(matrix)

    def with_row_windows(self) -> Design:
        if self.n_rows * self.n_columns > MOST_GROWTH * self.n_entries:
            return self
        return Dense(_float_columns(written_out(self)))

    def with_ones(self, centre: Floats) -> Matrix:
        return self._explicit().with_ones(centre)

    def combine_columns(self, recipe: Floats) -> Design:
        return self._explicit().combine_columns(recipe)

    def columns_with(self, test: Test) -> Mask:
        return self._explicit().columns_with(test)

    def find(self, test: Test) -> tuple[int, int] | None:
        return self._explicit().find(test)


class Buffers(Implicit):
    """Numbers of any real type, as matrices that follow one another down."""

    def __init__(self, chunks: list[Array]) -> None:
        self.chunks, self.n_columns = chunks, chunks[0].shape[1]
        self.n_rows = sum(map(len, chunks))
        self.n_entries = self.n_rows * self.n_columns

    @property
    def matrix(self) -> Matrix:
        return self.chunks[0] if len(self.chunks) == 1 else np.concatenate(self.chunks)

    def compile(self) -> core.Design:
        return core.ColumnsDesign([self.chunks])

    def take_rows(self, rows: Indices | slice) -> Buffers:
        if not isinstance(rows, slice):
            return Buffers([self.matrix[rows]])
        first, last, _ = rows.indices(self.n_rows)
        starts = np.cumsum([0, *map(len, self.chunks)]).tolist()
        pieces = [
            chunk[max(0, first - start) : max(0, last - start)]
            for chunk, start in zip(self.chunks, starts, strict=False)
        ]
        return Buffers([piece for piece in pieces if len(piece)] or pieces[:1])

    def take_columns(self, columns: Indices, n_threads: int) -> Buffers:
        return Buffers([np.asfortranarray(chunk[:, columns]) for chunk in self.chunks])

    def column(self, j: int) -> Array:
        return np.concatenate([chunk[:, j] for chunk in self.chunks])

    def transposed(self) -> Design | None:
        return Buffers([self.chunks[0].T]) if len(self.chunks) == 1 else None


class Factor(Implicit):
    """Column j marks the rows whose code is `first` + j. A row with any other code is all zeros."""

    def __init__(self, codes: Array, n_columns: int, first: int = 0) -> None:
        self.codes, self.n_columns, self.first = codes, n_columns, first
        self.n_rows = self.n_entries = len(codes)

    @staticmethod
    def recoded(codes: Array, places: Indices, n_columns: int) -> Factor:
        """Code c, which may be -1, marks column `places[c]`; none if that is -1."""
        first = int(np.argmax(places >= 0))
        steps = np.arange(len(places) - 1) - first
        if np.array_equal(places, np.append(np.where(steps < n_columns, steps.clip(-1), -1), -1)):
            return Factor(codes, n_columns, first)
        return Factor(places.astype(code_type(n_columns)).take(codes), n_columns)

    @property
    def places(self) -> Indices:
        """Each row's column, or -1."""
        places = self.codes.astype(np.intp) - self.first
        return np.where((places >= 0) & (places < self.n_columns), places, -1)

    @property
    def matrix(self) -> Matrix:
        marked = (places := self.places) >= 0
        arrays = np.ones(marked.sum()), places[marked], np.append(0, marked.cumsum())
        return sparse.csr_array(arrays, shape=(self.n_rows, self.n_columns))

    def compile(self) -> core.Design:
        return Blocks([self]).compile()

    def take_rows(self, rows: Indices | slice) -> Factor:
        return Factor(self.codes[rows], self.n_columns, self.first)

    def take_columns(self, columns: Indices, n_threads: int) -> Design:
        if not len(columns):
            return side_by_side([], self.n_rows)
        places = np.full(self.n_columns + 1, -1, code_type(len(columns)))
        places[columns] = np.arange(len(columns))
        return Factor(places.take(self.places), len(columns))

    def column(self, j: int) -> Array:
        return np.asarray(self.codes == self.first + j, np.float64)

    def columns_with(self, test: Test) -> Mask:
        used = core.used_levels(self.codes, self.first + self.n_columns)[self.first :]
        return np.asarray(used & test(np.ones(1)))

    def find(self, test: Test) -> tuple[int, int] | None:
        return super().find(test) if test(np.ones(1)).all() else None


class Blocks(Implicit):
    """Designs side by side."""

    def __init__(self, parts: Sequence[Design]) -> None:
        self.parts, self.n_rows = parts, parts[0].n_rows
        self.starts = np.cumsum([0, *(part.n_columns for part in parts)])
        self.n_columns, self.n_entries = int(self.starts[-1]), sum(p.n_entries for p in parts)

    @property
    def matrix(self) -> Matrix:
        matrices = [part.matrix for part in self.parts]
        if all(isinstance(matrix, np.ndarray) for matrix in matrices):
            return _float_columns(matrices)
        blocks = [sparse.csr_array(m.astype(np.float64, copy=False)) for m in matrices]
        return sparse.hstack(blocks, "csr")

    def compile(self) -> core.Design:
        parts = list(_compiled(self.parts))
        alone = len(parts) == 1 and not isinstance(parts[0], core.FactorDesign)
        return parts[0] if alone else core.BlocksDesign(parts, self.n_rows)

    def take_rows(self, rows: Indices | slice) -> Blocks:
        return Blocks([part.take_rows(rows) for part in self.parts])

    def take_columns(self, columns: Indices, n_threads: int) -> Design:
        shares = np.split(columns, np.searchsorted(columns, self.starts[1:-1]))
        parts = [
            part if len(own) == part.n_columns else part.take_columns(own - start, n_threads)
            for part, start, own in zip(self.parts, self.starts, shares, strict=False)
            if len(own)
        ]
        return side_by_side(parts, self.n_rows)

    def column(self, j: int) -> Array:
        k = int(np.searchsorted(self.starts, j, "right")) - 1
        return self.parts[k].column(int(j - self.starts[k]))

    def columns_with(self, test: Test) -> Mask:
        return np.concatenate([part.columns_with(test) for part in self.parts])

    def find(self, test: Test) -> tuple[int, int] | None:
        found = zip((part.find(test) for part in self.parts), self.starts.tolist(), strict=False)
        return min(((at[0], start + at[1]) for at, start in found if at), default=None)


def side_by_side(parts: Sequence[Design], n_rows: int) -> Design:
    """The simplest design with the columns of them all."""
    joined: list[Design] = []
    for is_few, group in groupby(
        (part for part in parts if part.n_columns),
        lambda part: n_rows < FEW_ROWS and isinstance(part, Buffers | Dense),
    ):
        run = list(group)
        joined += [Dense(_float_columns([part.matrix for part in run]))] if is_few else run
    if len(joined) > 1:
        return Blocks(joined)
    return joined[0] if joined else Dense(np.empty((n_rows, 0)))


def parts_of(design: Design) -> Sequence[Design]:
    """Those that stand side by side in it, and have columns."""
    return design.parts if isinstance(design, Blocks) else [design] * bool(design.n_columns)


def compile_blocks(design: Design) -> core.BlocksDesign:
    """However few its parts are."""
    return core.BlocksDesign(list(_compiled(parts_of(design))), design.n_rows)


def _compiled(parts: Sequence[Design]) -> Iterator[core.Design]:
    run: list[list[Array]] = []
    for part in [*parts, None]:
        if isinstance(part, Buffers):
            run.append(part.chunks)
            continue
        if run:
            yield core.ColumnsDesign(run)
            run = []
        if isinstance(part, Factor):
            yield core.FactorDesign(part.codes, part.n_columns, part.first)
        elif part:
            yield part.compile()


def code_type(n_levels: int) -> np.dtype[np.signedinteger]:
    return np.min_scalar_type(-n_levels - 1)


def exact_float(*dtypes: np.dtype[np.generic]) -> type[np.floating]:
    """The smaller float type, if it holds every value of these."""
    return np.float32 if all(np.can_cast(dtype, np.float32) for dtype in dtypes) else np.float64


def written_out(design: Design) -> list[Array]:
    """Dense matrices that have its columns, side by side."""
    if isinstance(design, Blocks):
        return [matrix for part in design.parts for matrix in written_out(part)]
    if isinstance(design, Factor):
        return [(design.codes == design.first + np.arange(design.n_columns)[:, None]).T]
    return [design.matrix.toarray() if isinstance(design, Sparse) else design.matrix]


def _float_columns(matrices: list[Array]) -> Array:
    dtype = exact_float(*{matrix.dtype for matrix in matrices})
    return np.concatenate([matrix.T for matrix in matrices], dtype=dtype).T
