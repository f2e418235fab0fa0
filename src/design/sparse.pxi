# Sparse X in compressed rows, which may be unsorted but hold no column twice.

from libc.stdint cimport int64_t
from libc.string cimport memset

cdef struct Compressed:
    const int64_t* starts
    const int* indices
    void* values
    bint single

ctypedef fused integer:
    int
    int64_t


def survey_indices(const integer[::1] indices, const int64_t[::1] starts, Index limit):
    """Return the place of the first index outside [0, limit), or -1; and whether any repeats."""
    cdef Index line, k, bad = -1, unsorted = 0, repeats = 0, count = starts[len(starts) - 1]
    cdef integer least = 0, most = 0
    with nogil:
        for k in range(count):
            least = min(least, indices[k])
            most = max(most, indices[k])
        for k in range(count if least < 0 or most >= limit else 0):
            if not 0 <= indices[k] < limit:
                bad = k
                break
        for k in range(1, count):
            unsorted += indices[k] <= indices[k - 1]
        for line in range(1, starts.shape[0] - 1):  # a new line may begin anywhere
            k = starts[line]
            if 0 < k < starts[line + 1]:
                unsorted -= indices[k] <= indices[k - 1]
    if bad >= 0 or not unsorted:
        return bad, False
    cdef int64_t[::1] last_line = new_array(limit, -1, cnp.NPY_INT64)
    with nogil:
        last_line[:] = -1
        for line in range(starts.shape[0] - 1):
            for k in range(starts[line], starts[line + 1]):
                repeats += last_line[indices[k]] == line
                last_line[indices[k]] = line
    return -1, repeats > 0


cdef class SparseDesign(Design):
    """The indices must have passed `survey_indices`."""

    cdef Compressed x, by_column
    cdef Index n_entries

    def __init__(self, cnp.ndarray values not None, indices, starts, Index n_columns):
        self.set_shape(len(starts) - 1, n_columns)
        self.keep((values, indices, starts))
        self.n_entries = values.size
        self.x.single = cnp.PyArray_TYPE(values) == cnp.NPY_FLOAT
        self.x.starts = <int64_t*>data_of(starts, self.n_rows + 1, cnp.NPY_INT64)
        self.x.indices = <int*>data_of(indices, self.n_entries, cnp.NPY_INT)
        self.x.values = data_of(
            values, self.n_entries, cnp.NPY_FLOAT if self.x.single else cnp.NPY_DOUBLE
        )

    cdef inline double value(self, Index k) noexcept nogil:
        return (<float*>self.x.values)[k] if self.x.single else (<double*>self.x.values)[k]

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

    cdef int settle(self, const double* weights, bint find_centre) except -1 nogil:
        """Columns that have a centre are full, so a copy of the values can be centred outright."""
        cdef double* values
        cdef Index k
        Design.settle(self, weights, find_centre)
        if self.shifted and (self.n_entries <= SMALL_SIZE or self.has_far_column()):
            values = self.allocate(self.n_entries + self.n_columns)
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

    cdef RowCosts costs(self, Index n_scores) noexcept nogil:
        cdef double entries = self.n_entries / max(1.0, <double>self.n_rows)
        cdef double registers = 1 if n_scores == 1 else 1.6 * round_up(n_scores, LANES) / LANES
        cdef double gram = 10 + entries * (4 + 0.6 * entries)
        return RowCosts(8 + 1.1 * entries * registers, 8 + 1.2 * entries, gram, gram)

    cdef bint interleaves(self) noexcept nogil:
        return True

    cdef void add_scores(self, Block* block, Matrix coef, Matrix scores) noexcept nogil:
        if self.x.single:
            gather(&self.x, <float*>self.x.values, block, <double*>coef.data, scores)
        else:
            gather(&self.x, <double*>self.x.values, block, <double*>coef.data, scores)

    cdef void add_gradient(self, Block* block, Matrix residuals, Matrix gradient) noexcept nogil:
        if self.x.single:
            spread(&self.x, <float*>self.x.values, block, residuals, <double*>gradient.data)
        else:
            spread(&self.x, <double*>self.x.values, block, residuals, <double*>gradient.data)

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

    cdef Index sample_room(self) noexcept nogil:
        return self.n_columns

    cdef void add_gram(self, Sample* sample, Matrix out) noexcept nogil:
        cdef double* gram = <double*>out.data
        cdef double* values = sample.scratch
        cdef const int* columns
        cdef Index i, a, b, j, k, first, stride = out.row_stride
        cdef double weighted
        for i in range(sample.count):
            first = self.x.starts[sample.rows[i]]
            columns = self.x.indices + first
            gram[0] += sample.weights[i]
            for a in range(self.x.starts[sample.rows[i] + 1] - first):
                values[a] = self.value(first + a) - self.centres[columns[a]]
                weighted = sample.weights[i] * values[a]
                j = columns[a] + 1
                gram[j * stride] += weighted
                for b in range(a + 1):
                    k = columns[b] + 1
                    gram[max(j, k) * stride + min(j, k)] += weighted * values[b]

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


cdef inline double sparse_dot(
    const real* values, const int* indices, Index count, const double* dense
) noexcept nogil:
    cdef double[4] sums = [0, 0, 0, 0]
    cdef Index j, k = 0
    while k + 4 <= count:
        for j in range(4):
            sums[j] += values[k + j] * dense[indices[k + j]]
        k += 4
    for j in range(count % 4):
        sums[0] += values[k + j] * dense[indices[k + j]]
    return (sums[0] + sums[1]) + (sums[2] + sums[3])


cdef inline void sparse_add(
    double* dense, double scale, const real* values, const int* indices, Index count
) noexcept nogil:
    cdef Index k
    for k in range(count):
        dense[indices[k]] += scale * values[k]


# With several scores, one register holds those of a column. It may run on into the next column,
# whose lanes are ignored or have zero added, so the arrays end with a register to spare.

cdef void gather(
    Compressed* x, real* values, Block* block, const double* coef, Matrix scores
) noexcept nogil:
    cdef Index i, c, k, first, last, width = scores.rows
    cdef doubles[2] sums
    for i in range(block.count):
        first, last = x.starts[block.first + i], x.starts[block.first + i + 1]
        if width == 1:
            row_of(scores, 0)[i] += sparse_dot(values + first, x.indices + first, last - first, coef)
            continue
        for c from 0 <= c < width by LANES:
            memset(sums, 0, sizeof(sums))
            for k in range(first, last - 1, 2):
                sums[0] += at(coef + x.indices[k] * width + c)[0] * <double>values[k]
                sums[1] += at(coef + x.indices[k + 1] * width + c)[0] * <double>values[k + 1]
            if (last - first) % 2:
                sums[0] += at(coef + x.indices[last - 1] * width + c)[0] * <double>values[last - 1]
            sums[0] += sums[1]
            for k in range(min(LANES, width - c)):
                row_of(scores, c + k)[i] += (<double*>sums)[k]


cdef void spread(
    Compressed* x, real* values, Block* block, Matrix residuals, double* gradient
) noexcept nogil:
    cdef Index i, c, k, first, last, width = residuals.rows
    cdef const int* indices = x.indices
    cdef double[8] lanes
    cdef doubles scales
    for i in range(block.count):
        first, last = x.starts[block.first + i], x.starts[block.first + i + 1]
        if width == 1:
            sparse_add(
                gradient, row_of(residuals, 0)[i], values + first, indices + first, last - first
            )
            continue
        for c from 0 <= c < width by LANES:
            for k in range(LANES):
                lanes[k] = row_of(residuals, c + k)[i] if c + k < width else 0
            scales = at(lanes)[0]
            for k in range(first, last):
                at(gradient + indices[k] * width + c)[0] += scales * <double>values[k]
