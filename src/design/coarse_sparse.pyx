"""The coarse copy of a sparse X, in four bytes an entry."""

cimport cython
from libc.stdint cimport UINT16_MAX, int64_t, uint16_t, uint32_t
from libc.string cimport memset

from ..linalg.vectors cimport MAX_BLOCK, real
from ..runtime.memory cimport round_up
from .coarse cimport rounded

cdef extern from * nogil:
    """
    typedef float eight __attribute__((vector_size(32), aligned(4)));
    typedef unsigned int eight_words __attribute__((vector_size(32), aligned(4)));
    #define eight_of(...) ((eight){__VA_ARGS__})
    #define values_of(words) ((eight)(*(const eight_words*)(words) & 0xffff0000u))
    """
    ctypedef float eight  # whatever the width of a register
    eight eight_of(float, float, float, float, float, float, float, float)
    eight values_of(const uint32_t* words)

# Speed
cdef enum:
    RUN = 8  # entries of a row that are taken at once
cdef const double ROW_COST = 3, ENTRY_COST = 0.5  # nanoseconds
cdef const double GROUP_COST = 0.9  # for an entry and eight predictors


@cython.final
cdef class SparseCopy(CoarseCopy):
    """A word holds a value above its column's number. Zeros in spare columns fill up each row's
    last run, so that a row has one branch that the processor cannot foresee.

    Several predictors lie side by side in a table, in groups of eight.
    """

    cdef Compressed x
    cdef int64_t* starts

    cdef void store(self, Index first, Index count) noexcept nogil:
        cdef Index i
        for i in range(first, first + count):
            if self.x.single:
                store_entries(self, <float*>self.x.values, i)
            else:
                store_entries(self, <double*>self.x.values, i)

    cdef void write_predictors(
        self, Index first, Index count, const float* slopes, float* out
    ) noexcept nogil:
        multiply_rows(self, False, first, count, <float*>slopes, out)

    cdef void add_gradient(
        self, Index first, Index count, const float* residuals, float* sums
    ) noexcept nogil:
        multiply_rows(self, True, first, count, sums, <float*>residuals)


cdef CoarseCopy copy_of_sparse(
    Compressed x, Index n_rows, Index n_columns, const double* centres, Index n_predictors
):
    """None if there are too many columns to number."""
    if n_columns + RUN > UINT16_MAX:
        return None
    cdef SparseCopy copy = SparseCopy()
    cdef Index i
    copy.x, copy.n_rows, copy.n_columns, copy.centres = x, n_rows, n_columns, centres
    copy.n_predictors, copy.block_rows = n_predictors, MAX_BLOCK
    copy.starts = <int64_t*>copy.allocate(n_rows + 1)
    for i in range(n_rows):
        copy.starts[i] = copy.n_words
        copy.n_words += round_up(x.starts[i + 1] - x.starts[i], RUN)
    copy.starts[n_rows] = copy.n_words
    copy.predictor_stride = 1
    copy.column_stride = 1 if n_predictors == 1 else round_up(n_predictors, 8)
    copy.table_size = (n_columns + RUN) * copy.column_stride
    copy.row_cost = ROW_COST + copy.n_words / max(1.0, <double>n_rows) * (
        ENTRY_COST if n_predictors == 1 else GROUP_COST * copy.column_stride / 8
    )
    return copy


cdef inline void store_entries(SparseCopy copy, const real* values, Index i) noexcept nogil:
    cdef Index k, first = copy.x.starts[i], count = copy.x.starts[i + 1] - first
    cdef const int* columns = copy.x.indices + first
    cdef uint32_t* out = copy.words + copy.starts[i]
    if copy.centres:
        for k in range(count):
            out[k] = rounded(values[first + k] - copy.centres[columns[k]]) | columns[k]
    else:
        for k in range(count):
            out[k] = rounded(values[first + k]) | columns[k]
    for k in range(count, copy.starts[i + 1] - copy.starts[i]):
        out[k] = <uint32_t>(copy.n_columns + k - count)


cdef inline void multiply_rows(
    SparseCopy copy, bint gradient, Index first, Index count, float* table, float* block
) noexcept nogil:
    cdef Index i, k, length, stride = copy.column_stride
    cdef const uint32_t* row
    for i in range(count):
        row = copy.words + copy.starts[first + i]
        length = copy.starts[first + i + 1] - copy.starts[first + i]
        if stride == 1:
            multiply_row(gradient, row, length, table, block + i)
            continue
        for k in range(0, stride, 16):
            if k + 8 < stride:
                multiply_groups(copy, gradient, row, length, table, block + i, k, 2)
            else:
                multiply_groups(copy, gradient, row, length, table, block + i, k, 1)


cdef inline void multiply_row(
    bint gradient, const uint32_t* row, Index length, float* table, float* own
) noexcept nogil:
    cdef eight terms, total
    cdef float* lanes = <float*>&terms
    cdef float residual = own[0]
    cdef Index j, _
    memset(&total, 0, sizeof(total))
    for _ in range(length // RUN):
        if gradient:
            terms = values_of(row) * residual
            for j in range(RUN):
                table[<uint16_t>row[j]] += lanes[j]
        else:
            terms = eight_of(
                table[<uint16_t>row[0]], table[<uint16_t>row[1]], table[<uint16_t>row[2]],
                table[<uint16_t>row[3]], table[<uint16_t>row[4]], table[<uint16_t>row[5]],
                table[<uint16_t>row[6]], table[<uint16_t>row[7]],
            )
            total += values_of(row) * terms
        row += RUN
    if not gradient:
        terms = total
        for j in range(4):
            lanes[j] += lanes[4 + j]
        own[0] = (lanes[0] + lanes[2]) + (lanes[1] + lanes[3])


cdef inline void multiply_groups(
    SparseCopy copy, bint gradient, const uint32_t* row, Index length, float* table, float* own,
    Index first, int width,
) noexcept nogil:
    """For `width` groups of predictors, from predictor `first`."""
    cdef Index c, j, _, stride = copy.column_stride
    cdef Index count = min(8 * width, copy.n_predictors - first)
    cdef eight[4] sums
    cdef eight[2] groups
    cdef eight values
    cdef eight* entry
    memset(groups, 0, sizeof(groups))
    for c in range(count if gradient else 0):
        (<float*>groups)[c] = own[(first + c) * MAX_BLOCK]
    for j in range(4):
        sums[j] = groups[j % width]
    for _ in range(length // RUN):
        values = values_of(row)
        for j in range(RUN):
            entry = <eight*>(table + first + <uint16_t>row[j] * stride)
            for c in range(width):
                if gradient:
                    entry[c] += sums[c] * (<float*>&values)[j]
                else:
                    sums[(j * width + c) % 4] += entry[c] * (<float*>&values)[j]
        row += RUN
    groups[0], groups[1] = sums[0] + sums[2], sums[1] + sums[3]
    if width == 1:
        groups[0] += groups[1]
    for c in range(0 if gradient else count):
        own[(first + c) * MAX_BLOCK] = (<float*>groups)[c]
