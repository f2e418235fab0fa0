"""Dense X, float32 or float64, read in place whatever its strides."""

cimport cython
cimport numpy as cnp
from libc.string cimport memset

from ..linalg.products cimport (
    Matrix, add_product, column_range, copy_by_columns, matrix, row_range, transposed,
)
from ..linalg.vectors cimport at, clear, dot, load, number, real, skip_lanes
from ..platform cimport LANES, Index, doubles
from ..runtime.memory cimport Buffer, padded, round_up
from ..runtime.team cimport Team
from .coarse cimport copy_of_dense
from .dense_copies cimport copy_centred_rows, copy_columns, prefetch_row
from .design cimport (
    MAX_SAMPLE, SMALL_SIZE, Block, Column, Design, Ranges, RowCosts, Sample, extend_range,
    is_member,
)

# Speed
cdef enum:
    FETCHED_SIZE = 2_000_000  # entries; with fewer, to fetch the next block only gets in the way
    ROWS_AHEAD = 6  # of the one being packed, that are fetched


cpdef bint reads_in_place(cnp.ndarray X):
    cdef int dtype = cnp.PyArray_TYPE(X)
    return X.ndim == 2 and cnp.PyArray_ISBEHAVED_RO(X) and dtype in (cnp.NPY_DOUBLE, cnp.NPY_FLOAT)


@cython.final
cdef class DenseDesign(Design):
    cdef Matrix x
    cdef Buffer columnar, one_column
    cdef double* given_centres
    cdef bint centres_blocks

    def __init__(self, cnp.ndarray X not None):
        if not reads_in_place(X):
            raise ValueError("expected an aligned matrix of float32 or float64")
        cdef Index size = cnp.PyArray_ITEMSIZE(X)
        self.n_rows, self.n_columns = X.shape[0], X.shape[1]
        self.x = Matrix(
            cnp.PyArray_DATA(self.keep(X)), X.shape[0], X.shape[1],
            X.strides[0] // size, X.strides[1] // size, size == 4, 0,
        )

    cdef int use_centre(self, object centre) except -1:
        Design.use_centre(self, centre)
        self.given_centres = self.centres
        return 0

    cdef int prepare(self, const double* weights, bint find_centre) except -1 nogil:
        cdef Index n = self.n_rows, p = self.n_columns
        cdef double* workspace
        self.centres = self.given_centres
        Design.prepare(self, weights, find_centre)
        if p <= n and n * p <= SMALL_SIZE:
            workspace = self.reserve(&self.columnar, p * padded(n) + p)
            self.x = self.copied(self.x, workspace, self.shifted)
            self.centres, self.shifted = workspace + p * padded(n), False
            clear(self.centres, p)
        self.centres_blocks = False
        return self.centre_outright() if self.shifted and self.has_far_column() else 0

    cdef int centre_outright(self) except -1 nogil:
        self.centres_blocks, self.shifted = True, False
        return 0

    cdef double entry(self, Index i, Index j) noexcept nogil:
        cdef Index place = i * self.x.row_stride + j * self.x.column_stride
        return (<float*>self.x.data)[place] if self.x.single else (<double*>self.x.data)[place]

    cdef inline bint by_rows(self, Index n_predictors) noexcept nogil:
        """Whether rows are contiguous, and long enough to fill registers between their sums."""
        return self.x.column_stride == 1 and self.n_columns >= min(LANES * n_predictors, 8 * LANES)

    cdef inline bint in_place(self, Index n_predictors) noexcept nogil:
        return (self.x.row_stride == 1 or self.by_rows(n_predictors)) and not self.centres_blocks

    cdef RowCosts costs(self, Index n_predictors) noexcept nogil:
        return self.dense_costs(n_predictors, self.n_columns * (4 if self.x.single else 8))

    cdef Index block_rows(self, Index n_predictors) noexcept nogil:
        return self.cached_rows(self.by_rows(n_predictors), n_predictors)

    cdef Index block_workspace(self, Index n_predictors) noexcept nogil:
        if self.in_place(n_predictors):
            return 0
        return self.n_columns * padded(self.block_rows(n_predictors))

    cdef int run_bits(self) noexcept nogil:
        """Sixteen rows fill the cache lines of a column, and four those of short rows."""
        if self.n_rows * self.n_columns <= SMALL_SIZE:
            return 0
        return 4 if self.x.row_stride == 1 else 2 if self.n_columns < 16 else 0

    cdef void load_block(self, Block* block, Index n_predictors) noexcept nogil:
        cdef Index p = self.n_columns
        block.values = row_range(self.x, block.first, block.count)
        if block.count * p < SMALL_SIZE and self.n_rows * p > FETCHED_SIZE:
            block.values.ahead = block.count * self.x.row_stride
        if not self.in_place(n_predictors):
            block.values = self.copied(block.values, block.workspace, self.centres_blocks)

    cdef Matrix copied(self, Matrix rows, double* workspace, bint centred) noexcept nogil:
        cdef Index i, j, stride = padded(rows.rows)
        cdef double centre
        copy_by_columns(rows, workspace, stride)
        if centred:
            for j in range(rows.columns):
                centre = self.centres[j]
                for i in range(j * stride, j * stride + rows.rows):
                    workspace[i] -= centre
        return transposed(matrix(workspace, rows.columns, rows.rows, stride))

    cdef void add_predictors(self, Block* block, Matrix slopes, Matrix predictors) noexcept nogil:
        add_product(predictors, slopes, transposed(block.values))

    cdef void add_gradient(self, Block* block, Matrix residuals, Matrix gradient) noexcept nogil:
        add_product(gradient, residuals, block.values)

    cdef void add_moments(self, Sample* sample, double* sums, double* squares) noexcept nogil:
        if self.x.single:
            add_dense_moments(self, <float*>self.x.data, sample, sums, squares)
        else:
            add_dense_moments(self, <double*>self.x.data, sample, sums, squares)

    cdef bint packs_rows(self) noexcept nogil:
        return self.by_rows(2)

    cdef Matrix pack(self, Sample* sample) noexcept nogil:
        if sample.single and self.x.single:
            return pack_tile(self, <float*>self.x.data, sample, <float*>sample.workspace)
        if sample.single:
            return pack_tile(self, <double*>self.x.data, sample, <float*>sample.workspace)
        if self.x.single:
            return pack_tile(self, <float*>self.x.data, sample, sample.workspace)
        return pack_tile(self, <double*>self.x.data, sample, sample.workspace)

    cdef int extend_ranges(self, Ranges ranges) except -1 nogil:
        cdef Index i, j, group, p = self.n_columns
        cdef double* lowest
        cdef double* highest
        for i in range(self.n_rows):
            for group in range(ranges.n_groups):
                if is_member(&ranges, i, group):
                    lowest = ranges.lowest + group * ranges.stride
                    highest = ranges.highest + group * ranges.stride
                    for j in range(p):
                        extend_range(lowest + j, highest + j, self.entry(i, j))
        return 0

    cdef object excerpt(self, const Index* rows, Index count, Team team):
        return copy_centred_rows(self.x, self.centres, rows, count, self.by_rows(1), team)

    cdef object coarse_copy(self, Index n_predictors):
        return copy_of_dense(self.x, self.centres, n_predictors)

    cdef int stand_for(self, Design whole, Index first, Index count) except -1 nogil:
        self.x, self.n_rows = row_range((<DenseDesign>whole).x, first, count), count
        return 0

    cdef int index_columns(self) except -1 nogil:
        self.reserve(&self.one_column, self.n_rows)
        return 0

    cdef Column column(self, Index j) noexcept nogil:
        cdef Matrix column = column_range(self.x, j, 1)
        if self.x.single:
            centre_column(self.one_column.data, <float*>column.data, column, self.centres[j])
        else:
            centre_column(self.one_column.data, <double*>column.data, column, self.centres[j])
        return Column(self.one_column.data, NULL, self.n_rows)


def select_dense_columns(DenseDesign design not None, columns, int n_threads):
    """Those columns, in Fortran order."""
    return copy_columns(design.x, columns, Team(n_threads))


cdef void centre_column(double* out, const real* x, Matrix column, double centre) noexcept nogil:
    cdef Index i
    for i in range(column.rows):
        out[i] = x[i * column.row_stride] - centre


cdef inline bint is_consecutive(DenseDesign design, Sample* sample) noexcept nogil:
    """Whether each column's sampled values lie side by side."""
    cdef Index last = sample.count - 1
    return design.x.row_stride == 1 and sample.rows[last] - sample.rows[0] == last


cdef inline Matrix pack_tile(
    DenseDesign design, real* x, Sample* sample, number* tile
) noexcept nogil:
    if design.packs_rows():
        return pack_rows(design, x, sample, tile)
    return pack_columns(design, x, sample, tile)


cdef Matrix pack_rows(DenseDesign design, real* x, Sample* sample, number* tile) noexcept nogil:
    cdef Index i, j, ahead, p = design.n_columns, stride = padded(p + 1)
    cdef Index width = round_up(p + 1, sizeof(doubles) // sizeof(number))
    cdef const double* centres = design.centres
    cdef double weight
    cdef real* row
    cdef number* out
    for i in range(sample.count):
        ahead = sample.rows[min(i + ROWS_AHEAD, sample.count - 1)]
        prefetch_row(x + ahead * design.x.row_stride, p)
        row = x + sample.rows[i] * design.x.row_stride
        out = tile + i * stride
        weight = sample.weights[i]
        memset(<char*>(out + width) - sizeof(doubles), 0, sizeof(doubles))
        out[0] = <number>weight
        j = 0
        while j < p - LANES:
            pack_lanes(out + 1 + j, weight, row + j, centres + j)
            j += LANES
        pack_lanes(out + 1 + p - LANES, weight, row + p - LANES, centres + p - LANES)
    return Matrix(tile, sample.count, width, stride, 1, number is float, 0)


cdef inline void pack_lanes(
    number* out, double weight, const real* values, const double* centres
) noexcept nogil:
    cdef doubles lanes
    cdef Index k
    load(&lanes, <double*>&lanes, values)
    lanes = (lanes - at(centres)[0]) * weight
    for k in range(LANES):
        out[k] = <number>(<double*>&lanes)[k]


cdef Matrix pack_columns(DenseDesign design, real* x, Sample* sample, number* tile) noexcept nogil:
    cdef Index i, j, count = sample.count, stride = padded(count), step = design.x.row_stride
    cdef const Index* rows = sample.rows
    cdef const double* weights = sample.weights
    cdef bint consecutive = is_consecutive(design, sample)
    cdef double centre
    cdef real* column
    cdef number* out
    for i in range(count):
        tile[i] = <number>weights[i]
    for j in range(design.n_columns):
        column = x + j * design.x.column_stride
        centre = design.centres[j]
        out = tile + (1 + j) * stride
        if consecutive:
            column += rows[0]
            for i in range(count):
                out[i] = <number>(weights[i] * (column[i] - centre))
        else:
            for i in range(count):
                out[i] = <number>(weights[i] * (column[rows[i] * step] - centre))
    return Matrix(tile, count, design.n_columns + 1, 1, stride, number is float, 0)


cdef void add_dense_moments(
    DenseDesign design, real* x, Sample* sample, double* sums, double* squares
) noexcept nogil:
    cdef Index i, j, p = design.n_columns
    cdef const double* centres = design.centres
    cdef double[MAX_SAMPLE] values
    cdef double[MAX_SAMPLE] weighted
    cdef real* line
    cdef bint consecutive = is_consecutive(design, sample)
    cdef Matrix column = row_range(design.x, 0, sample.count)
    if design.by_rows(1):
        for i in range(0, sample.count, 4):
            add_row_moments(design, x, sample, i, sums, squares)
        return
    for j in range(p):
        line = x + j * design.x.column_stride
        if consecutive:
            centre_column(values, line + sample.rows[0], column, centres[j])
        else:
            for i in range(sample.count):
                values[i] = line[sample.rows[i] * design.x.row_stride] - centres[j]
        for i in range(sample.count):
            weighted[i] = sample.weights[i] * values[i]
        sums[j] += dot(sample.weights, values, sample.count)
        squares[j] += dot(weighted, values, sample.count)


cdef inline void add_row_moments(
    DenseDesign design, real* x, Sample* sample, Index first, double* sums, double* squares
) noexcept nogil:
    """Of four rows. The last register overlaps its neighbour, to end with the row."""
    cdef Index i, k, j = 0, start, p = design.n_columns
    cdef (real*)[4] rows
    cdef double[4] weights
    cdef doubles values, total, total_square
    for k in range(4):
        i = min(first + k, sample.count - 1)
        rows[k] = x + sample.rows[i] * design.x.row_stride
        weights[k] = sample.weights[i] if i == first + k else 0
    while j < p:
        start = min(j, p - LANES)
        total, total_square = at(sums + start)[0], at(squares + start)[0]
        for k in range(4):
            load(&values, <double*>&values, rows[k] + start)
            values -= at(design.centres + start)[0]
            if start < j:
                values = skip_lanes(values, j - start)
            total += values * weights[k]
            total_square += values * weights[k] * values
        at(sums + start)[0], at(squares + start)[0] = total, total_square
        j += LANES
