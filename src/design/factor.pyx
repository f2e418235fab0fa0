"""A factor: an indicator for each of its levels, held as one integer code for each row."""

cimport cython
cimport numpy as cnp
from libc.stdint cimport int8_t, int16_t, int32_t
from libc.string cimport memset

from ..linalg.products cimport Matrix, row_of
from ..linalg.vectors cimport MAX_BLOCK, clear, fill
from ..platform cimport Index, prefetch
from ..runtime.memory cimport CACHE_LINE, count_blocks, data_of, new_array
from .design cimport Block, Column, Design, Ranges, RowCosts, Sample, extend_range, is_member

ctypedef fused code:
    int8_t
    int16_t
    int32_t

# Speed
cdef const double PRODUCTS_COST = 1.2  # nanoseconds for a row and a predictor
cdef const double MOMENTS_COST = 2


@cython.final
cdef class FactorDesign(Design):
    """Column j marks the rows whose code is `first` + j. A row with any other code is all zeros.

    It has no centre, and its Gram matrix is only taken as a part of a BlocksDesign.
    """

    cdef const void* codes
    cdef int itemsize, first
    cdef Index* starts  # of each column's rows
    cdef int* rows
    cdef double* ones

    def __init__(self, cnp.ndarray codes not None, int n_columns, int first):
        self.n_rows, self.n_columns, self.first = codes.size, n_columns, first
        self.itemsize, self.n_levels = codes.itemsize, n_columns
        dtype = {1: cnp.NPY_INT8, 2: cnp.NPY_INT16}.get(self.itemsize, cnp.NPY_INT32)
        self.codes = data_of(self.keep(codes), self.n_rows, dtype)

    cdef inline int column_of(self, Index i) noexcept nogil:
        """The column that marks row i, or -1."""
        cdef int j
        write_columns(self, i, 1, &j)
        return j

    cdef double entry(self, Index i, Index j) noexcept nogil:
        return self.column_of(i) == j

    cdef int find_centre(self, const double* weights) except -1 nogil:
        return 0

    cdef int centre_outright(self) except -1 nogil:
        return 0

    cdef RowCosts costs(self, Index n_predictors) noexcept nogil:
        return RowCosts(
            PRODUCTS_COST * n_predictors, MOMENTS_COST, 0, 0, 2.0 / (self.n_columns + 1),
            self.itemsize,
        )

    cdef bint is_sparse(self) noexcept nogil:
        return True

    cdef Index block_workspace(self, Index n_predictors) noexcept nogil:
        return 2 * MAX_BLOCK

    cdef void load_block(self, Block* block, Index n_predictors) noexcept nogil:
        """Each row's value, 1 or 0, and then its column, so that no product has a branch."""
        cdef double* marks = block.workspace
        cdef int* columns = <int*>(marks + MAX_BLOCK)
        cdef Index i, count = block.count
        write_columns(self, block.first, count, columns)
        for i in range(count * self.itemsize // CACHE_LINE):
            prefetch(<char*>self.codes + (block.first + count) * self.itemsize + i * CACHE_LINE)
        for i in range(count):
            marks[i], columns[i] = columns[i] >= 0, max(columns[i], 0)

    cdef void add_predictors(self, Block* block, Matrix slopes, Matrix predictors) noexcept nogil:
        cdef const double* marks = block.workspace
        cdef const int* columns = <int*>(marks + MAX_BLOCK)
        cdef Index i, k, count = block.count, step = slopes.column_stride
        cdef const double* own
        cdef double* out
        for k in range(predictors.rows):
            own, out = row_of(slopes, k), row_of(predictors, k)
            for i in range(count):
                out[i] += own[columns[i] * step] * marks[i]

    cdef void add_gradient(self, Block* block, Matrix residuals, Matrix gradient) noexcept nogil:
        cdef const double* marks = block.workspace
        cdef const int* columns = <int*>(marks + MAX_BLOCK)
        cdef Index i, k, count = block.count, step = gradient.column_stride
        cdef const double* own
        cdef double* out
        for k in range(residuals.rows):
            own, out = row_of(residuals, k), row_of(gradient, k)
            for i in range(count):
                out[columns[i] * step] += own[i] * marks[i]

    cdef void add_moments(self, Sample* sample, double* sums, double* squares) noexcept nogil:
        cdef Index i
        cdef int j
        for i in range(sample.count):
            j = self.column_of(sample.rows[i])
            if j >= 0:
                sums[j] += sample.weights[i]
                squares[j] += sample.weights[i]

    cdef Index write_entries(self, Index i, int* columns, double* values) noexcept nogil:
        columns[0], values[0] = self.column_of(i), 1
        return columns[0] >= 0

    cdef list partitions(self):
        cdef int[MAX_BLOCK] columns
        cdef Index i, block, count
        cdef int least = 0
        for block in range(count_blocks(self.n_rows, MAX_BLOCK)):
            count = min(MAX_BLOCK, self.n_rows - block * MAX_BLOCK)
            write_columns(self, block * MAX_BLOCK, count, columns)
            for i in range(count):
                least = min(least, columns[i])
        return [range(self.n_columns)] if least == 0 else []

    cdef int extend_ranges(self, Ranges ranges) except -1 nogil:
        cdef double* counts = self.allocate(self.n_columns + 1)  # the first is of unmarked rows
        cdef Index i, j, group, place, n_members
        for group in range(ranges.n_groups):
            clear(counts, self.n_columns + 1)
            n_members = 0
            for i in range(self.n_rows):
                counts[1 + self.column_of(i)] += is_member(&ranges, i, group)
                n_members += is_member(&ranges, i, group)
            for j in range(self.n_columns):
                place = group * ranges.stride + j
                if counts[1 + j] > 0:
                    extend_range(ranges.lowest + place, ranges.highest + place, 1)
                if counts[1 + j] < n_members:
                    extend_range(ranges.lowest + place, ranges.highest + place, 0)
        return 0

    cdef int index_columns(self) except -1 nogil:
        """A counting sort, in which the unmarked rows come first."""
        cdef Index i, j
        if self.rows:
            return 0
        self.starts = <Index*>self.allocate(self.n_columns + 2)
        self.ones = self.allocate(self.n_rows)
        self.rows = <int*>self.allocate(self.n_rows // 2 + 1)
        fill(self.ones, 1, self.n_rows)
        memset(self.starts, 0, (self.n_columns + 2) * sizeof(Index))
        for i in range(self.n_rows):
            self.starts[2 + self.column_of(i)] += 1
        for j in range(self.n_columns + 1):
            self.starts[j + 1] += self.starts[j]
        for i in range(self.n_rows):
            j = 1 + self.column_of(i)
            self.rows[self.starts[j]] = i
            self.starts[j] += 1
        return 0

    cdef Column column(self, Index j) noexcept nogil:
        return Column(self.ones, self.rows + self.starts[j], self.starts[j + 1] - self.starts[j])


def used_levels(cnp.ndarray codes not None, int n_levels):
    """Mark the codes that occur. It stops once it has seen them all, which is usually soon."""
    cdef FactorDesign design = FactorDesign(codes, n_levels, 0)
    cdef int[MAX_BLOCK] columns
    cdef Index i, count, first = 0, unseen = n_levels
    cdef cnp.ndarray marks = new_array(n_levels + 1, -1, cnp.NPY_BOOL)
    cdef char* seen = marks.data  # the first is for a row with no level
    memset(seen + 1, 0, n_levels)
    seen[0] = True
    while unseen and first < design.n_rows:
        count = min(MAX_BLOCK, design.n_rows - first)
        write_columns(design, first, count, columns)
        for i in range(count):
            unseen -= not seen[1 + columns[i]]
            seen[1 + columns[i]] = True
        first += count
    return marks[1:]


cdef inline void write_columns(
    FactorDesign design, Index first, Index count, int* out
) noexcept nogil:
    if design.itemsize == 1:
        decode(design, <int8_t*>design.codes + first, count, out)
    elif design.itemsize == 2:
        decode(design, <int16_t*>design.codes + first, count, out)
    else:
        decode(design, <int32_t*>design.codes + first, count, out)


cdef inline void decode(FactorDesign design, code* codes, Index count, int* out) noexcept nogil:
    cdef unsigned int j, first = design.first, n_columns = design.n_columns
    cdef Index i
    for i in range(count):
        j = <unsigned int>codes[i] - first
        out[i] = <int>j if j < n_columns else -1
