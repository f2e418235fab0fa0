"""Sparse X in compressed rows, which may be unsorted but hold no column twice."""

cimport numpy as cnp
from libc.stdint cimport int64_t
from libc.string cimport memset

from ..linalg.products cimport copy_by_columns, row_of, row_range
from ..linalg.sparse cimport sparse_add, sparse_dot
from ..linalg.vectors cimport MAX_BLOCK, at, clear, number, real
from ..platform cimport LANES, doubles
from ..runtime.memory cimport data_of, padded, round_up
from .coarse_sparse cimport copy_of_sparse
from .design cimport (
    SMALL_SIZE, Block, Column, Ranges, RowCosts, extend_range, is_member, median_of_three,
    packed_gram_cost,
)

# Speed: rough nanoseconds for a row, and for each of its entries or pairs of entries
cdef const double ROW_COST = 8
cdef const double PRODUCTS_COST = 1.1
cdef const double REGISTER_COST = 1.6  # times that, for each register of predictors
cdef const double MOMENTS_COST = 1.2
cdef const double PAIRS_ROW_COST = 10
cdef const double PAIRS_ENTRY_COST = 4
cdef const double PAIR_COST = 0.4
cdef const double PACKING_COST = 15


cdef class CsrDesign(Design):
    """The indices must have passed `survey_indices`."""

    def __init__(self, cnp.ndarray values not None, indices, starts, Index n_columns):
        self.n_rows, self.n_columns = len(starts) - 1, n_columns
        self.keep((values, indices, starts))
        self.n_entries = values.size
        self.x.single = cnp.PyArray_TYPE(values) == cnp.NPY_FLOAT
        self.x.starts = <int64_t*>data_of(starts, self.n_rows + 1, cnp.NPY_INT64)
        self.x.indices = <int*>data_of(indices, self.n_entries, cnp.NPY_INT)
        self.x.values = data_of(
            values, self.n_entries, cnp.NPY_FLOAT if self.x.single else cnp.NPY_DOUBLE
        )

    cdef int find_centre(self, const double* weights) except -1 nogil:
        """Only a column stored in every row can be far from zero, or be centred for free."""
        cdef Index i, j, k, alive = 1, p = self.n_columns
        cdef Index[3] rows
        cdef double* run = self.centres  # for how many leading rows each column is stored
        for i in range(self.n_rows):
            alive = 0
            for k in range(self.x.starts[i], self.x.starts[i + 1]):
                if run[self.x.indices[k]] == i:
                    run[self.x.indices[k]] += 1
                    alive += 1
            if not alive:
                clear(self.centres, p)
                return 0
        cdef double* values = self.allocate(3 * p)
        self.typical_rows(weights, rows)
        for i in range(3):
            for k in range(self.x.starts[rows[i]], self.x.starts[rows[i] + 1]):
                values[3 * self.x.indices[k] + i] = self.value(k)
        for j in range(p):
            self.centres[j] = 0 if run[j] < self.n_rows else median_of_three(
                values[3 * j], values[3 * j + 1], values[3 * j + 2]
            )
        return 0

    cdef int prepare(self, const double* weights, bint find_centre) except -1 nogil:
        Design.prepare(self, weights, find_centre)
        if self.shifted and (self.n_entries <= SMALL_SIZE or self.has_far_column()):
            self.centre_outright()
        return 0

    cdef int centre_outright(self) except -1 nogil:
        """Columns that have a centre are full, so a centred copy of the values is as sparse."""
        cdef double* values = self.allocate(self.n_entries + self.n_columns)
        cdef Index k
        for k in range(self.n_entries):
            values[k] = self.value(k) - self.centres[self.x.indices[k]]
        self.x.values, self.x.single = values, False
        self.centres, self.shifted = values + self.n_entries, False
        clear(self.centres, self.n_columns)
        return 0

    cdef double entry(self, Index i, Index j) noexcept nogil:
        cdef Index k
        for k in range(self.x.starts[i], self.x.starts[i + 1]):
            if self.x.indices[k] == j:
                return self.value(k)
        return 0

    cdef double entries_per_row(self) noexcept nogil:
        return self.n_entries / max(1.0, <double>self.n_rows)

    cdef double pairs_cost(self) noexcept nogil:
        """Of a row's share of a Gram matrix, taken one pair of its entries at a time."""
        cdef double entries = self.entries_per_row()
        return PAIRS_ROW_COST + entries * (PAIRS_ENTRY_COST + PAIR_COST * entries)

    cdef double packed_cost(self, bint single) noexcept nogil:
        cdef double products = packed_gram_cost(self.n_columns + 1) * (1 if single else 2)
        return PACKING_COST + self.entries_per_row() + products

    cdef RowCosts costs(self, Index n_predictors) noexcept nogil:
        cdef double entries = self.entries_per_row(), registers = 1
        if n_predictors > 1:
            registers = REGISTER_COST * round_up(n_predictors, LANES) / LANES
        return RowCosts(
            ROW_COST + PRODUCTS_COST * entries * registers, ROW_COST + MOMENTS_COST * entries,
            min(self.pairs_cost(), self.packed_cost(True)),
            min(self.pairs_cost(), self.packed_cost(False)),
            (entries + 1) / (self.n_columns + 1), entries * (8 if self.x.single else 12),
        )

    cdef Index block_workspace(self, Index n_predictors) noexcept nogil:
        return MAX_BLOCK * round_up(n_predictors, LANES) if n_predictors > 1 else 0

    cdef bint is_sparse(self) noexcept nogil:
        return True

    cdef object coarse_copy(self, Index n_predictors):
        cdef const double* centres = self.centres if self.shifted else NULL
        return copy_of_sparse(self.x, self.n_rows, self.n_columns, centres, n_predictors)

    cdef Index write_entries(self, Index i, int* columns, double* values) noexcept nogil:
        cdef Index k, first = self.x.starts[i], count = self.x.starts[i + 1] - first
        for k in range(count):
            columns[k] = self.x.indices[first + k]
            values[k] = self.value(first + k) - self.centres[columns[k]]
        return count

    cdef void add_predictors(self, Block* block, Matrix slopes, Matrix predictors) noexcept nogil:
        cdef Index k
        if predictors.rows > 1 and slopes.column_stride == 1:  # too few rows to repay interleaving
            for k in range(predictors.rows):
                self.add_predictors(block, row_range(slopes, k, 1), row_range(predictors, k, 1))
        elif self.x.single:
            matvec(&self.x, <float*>self.x.values, block, <double*>slopes.data, predictors)
        else:
            matvec(&self.x, <double*>self.x.values, block, <double*>slopes.data, predictors)

    cdef void add_gradient(self, Block* block, Matrix residuals, Matrix gradient) noexcept nogil:
        if self.x.single:
            rmatvec(&self.x, <float*>self.x.values, block, residuals, <double*>gradient.data)
        else:
            rmatvec(&self.x, <double*>self.x.values, block, residuals, <double*>gradient.data)

    cdef void add_moments(self, Sample* sample, double* sums, double* squares) noexcept nogil:
        cdef Index i, j, k
        cdef double value, weight
        for i in range(sample.count):
            weight = sample.weights[i]
            for k in range(self.x.starts[sample.rows[i]], self.x.starts[sample.rows[i] + 1]):
                j = self.x.indices[k]
                value = self.value(k) - self.centres[j]
                sums[j] += weight * value
                squares[j] += weight * value * value

    cdef Index sample_workspace(self) noexcept nogil:
        if self.packed_cost(True) < self.pairs_cost():
            return Design.sample_workspace(self)
        return self.n_columns

    cdef void add_gram(self, Sample* sample, Matrix out) noexcept nogil:
        if self.packed_cost(sample.single) < self.pairs_cost():
            Design.add_gram(self, sample, out)
        else:
            self.add_pairs(sample, out)

    cdef Matrix pack(self, Sample* sample) noexcept nogil:
        if sample.single:
            return unpack_rows(self, sample, <float*>sample.workspace)
        return unpack_rows(self, sample, sample.workspace)

    cdef void add_pairs(self, Sample* sample, Matrix out) noexcept nogil:
        cdef double* values = sample.workspace
        cdef const int* columns
        cdef Index i, a, b, j, k, first
        cdef double weighted
        cdef bint rising
        for i in range(sample.count):
            first = self.x.starts[sample.rows[i]]
            columns, rising = self.x.indices + first, True
            row_of(out, 0)[0] += sample.weights[i]
            for a in range(self.x.starts[sample.rows[i] + 1] - first):
                j = columns[a] + 1
                values[a] = self.value(first + a) - self.centres[j - 1]
                weighted = sample.weights[i] * values[a]
                row_of(out, j)[0] += weighted
                rising &= a == 0 or columns[a] > columns[a - 1]
                if rising:
                    sparse_add(row_of(out, j) + 1, weighted, values, columns, a + 1)
                    continue
                for b in range(a + 1):
                    k = columns[b] + 1
                    row_of(out, max(j, k))[min(j, k)] += weighted * values[b]

    cdef int extend_ranges(self, Ranges ranges) except -1 nogil:
        cdef Index i, j, k, group, n_members, p = self.n_columns
        cdef double* n_stored = self.allocate(p)
        cdef double* lowest
        cdef double* highest
        for group in range(ranges.n_groups):
            lowest, n_members = ranges.lowest + group * ranges.stride, 0
            highest = ranges.highest + group * ranges.stride
            clear(n_stored, p)
            for i in range(self.n_rows):
                if is_member(&ranges, i, group):
                    n_members += 1
                    for k in range(self.x.starts[i], self.x.starts[i + 1]):
                        j = self.x.indices[k]
                        n_stored[j] += 1
                        extend_range(lowest + j, highest + j, self.value(k))
            for j in range(p):
                if n_stored[j] < n_members:
                    extend_range(lowest + j, highest + j, 0)
        return 0

    cdef int index_columns(self) except -1 nogil:
        if self.by_column.starts:
            return 0
        cdef int64_t* starts = <int64_t*>self.allocate(self.n_columns + 2)
        cdef int* rows = <int*>self.allocate(self.n_entries // 2 + 1)
        cdef double* values = self.allocate(self.n_entries)
        cdef Index i, j, k
        memset(starts, 0, (self.n_columns + 2) * sizeof(int64_t))
        for k in range(self.n_entries):
            starts[self.x.indices[k] + 2] += 1
        for j in range(self.n_columns):
            starts[j + 2] += starts[j + 1]
        for i in range(self.n_rows):
            for k in range(self.x.starts[i], self.x.starts[i + 1]):
                j = self.x.indices[k]
                rows[starts[j + 1]] = i
                values[starts[j + 1]] = self.value(k) - self.centres[j]
                starts[j + 1] += 1
        self.by_column = Compressed(starts, rows, values, False)
        return 0

    cdef Column column(self, Index j) noexcept nogil:
        cdef Index first = self.by_column.starts[j]
        return Column(
            <double*>self.by_column.values + first,
            self.by_column.indices + first,
            self.by_column.starts[j + 1] - first,
        )


cdef Matrix unpack_rows(CsrDesign design, Sample* sample, number* tile) noexcept nogil:
    cdef Index i, j, k, stride = padded(design.n_columns + 1)
    cdef Index width = round_up(design.n_columns + 1, sizeof(doubles) // sizeof(number))
    cdef double weight
    memset(tile, 0, sample.count * stride * sizeof(number))
    for i in range(sample.count):
        weight = sample.weights[i]
        tile[i * stride] = <number>weight
        for k in range(design.x.starts[sample.rows[i]], design.x.starts[sample.rows[i] + 1]):
            j = design.x.indices[k]
            tile[i * stride + 1 + j] = <number>(weight * (design.value(k) - design.centres[j]))
    return Matrix(tile, sample.count, width, stride, 1, number is float, 0)


# With several predictors, a column's slopes lie side by side, padded to whole registers. A row is
# read once for every two of those.

cdef void matvec(
    Compressed* x, real* values, Block* block, const double* coef, Matrix predictors
) noexcept nogil:
    cdef Index i, c, first, count, stride = round_up(predictors.rows, LANES)
    cdef doubles[2] sums
    for i in range(block.count):
        first = x.starts[block.first + i]
        count = x.starts[block.first + i + 1] - first
        if predictors.rows == 1:
            row_of(predictors, 0)[i] += sparse_dot(values + first, x.indices + first, count, coef)
            continue
        c = 0
        while c < stride:
            if c + LANES < stride:
                gather(sums, 2, values + first, x.indices + first, count, coef + c, stride)
            else:
                gather(sums, 1, values + first, x.indices + first, count, coef + c, stride)
            add_to_column(predictors, c, i, <double*>sums)
            c += 2 * LANES


cdef inline void gather(
    doubles* out, int width, const real* values, const int* indices, Index count,
    const double* table, Index stride,
) noexcept nogil:
    """A sparse combination of the table's rows, `width` registers wide."""
    cdef doubles[4] sums
    cdef Index j, k = 0
    for j in range(4):
        memset(&sums[j], 0, sizeof(doubles))
    while k + 4 // width <= count:
        for j in range(4):
            sums[j] += at(table + indices[k + j // width] * stride)[j % width] * (
                <double>values[k + j // width]
            )
        k += 4 // width
    for k in range(k, count):
        for j in range(width):
            sums[j] += at(table + indices[k] * stride)[j] * <double>values[k]
    out[0], out[1] = sums[0] + sums[2], sums[1] + sums[3]
    if width == 1:
        out[0] += out[1]


cdef inline void add_to_column(Matrix out, Index first, Index i, const double* sums) noexcept nogil:
    cdef Index k
    for k in range(min(2 * LANES, out.rows - first)):
        row_of(out, first + k)[i] += sums[k]


cdef void rmatvec(
    Compressed* x, real* values, Block* block, Matrix residuals, double* gradient
) noexcept nogil:
    cdef Index i, c, first, count, stride = round_up(residuals.rows, LANES)
    cdef doubles* scales
    if residuals.rows > 1:
        clear(block.workspace, block.count * stride)
        copy_by_columns(residuals, block.workspace, stride)
    for i in range(block.count):
        first = x.starts[block.first + i]
        count = x.starts[block.first + i + 1] - first
        if residuals.rows == 1:
            sparse_add(gradient, row_of(residuals, 0)[i], values + first, x.indices + first, count)
            continue
        c = 0
        while c < stride:
            scales = at(block.workspace + i * stride + c)
            if c + LANES < stride:
                scatter(scales, 2, values + first, x.indices + first, count, gradient + c, stride)
            else:
                scatter(scales, 1, values + first, x.indices + first, count, gradient + c, stride)
            c += 2 * LANES


cdef inline void scatter(
    const doubles* scales, int width, const real* values, const int* indices, Index count,
    double* table, Index stride,
) noexcept nogil:
    """Add a multiple of `scales`, which is `width` registers, to some of the table's rows."""
    cdef doubles first = scales[0], last = scales[width - 1]
    cdef doubles* row
    cdef double value
    cdef Index k
    for k in range(count):
        row, value = at(table + indices[k] * stride), values[k]
        row[0] += first * value
        if width > 1:
            row[1] += last * value
