"""Reading the columns of a scan, and finding the `Shape` of each."""

cimport numpy as cnp
from libc.math cimport INFINITY, NAN, isnan
from libc.stdint cimport uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy

from ..linalg.vectors cimport clear
from ..platform cimport prefetch
from ..runtime.memory cimport CACHE_LINE, count_blocks
from .design cimport median_of_three

ctypedef fused bits:
    uint8_t
    uint16_t
    uint32_t
    uint64_t

# Speed
cdef enum:
    RUN = 16  # rows that one test in vector code can pass over
    SIDE = 8  # of a square that is transposed at once

cdef struct Range:
    double lowest, highest


cdef void read_candidate(Candidate* x, Column column, const Outcomes* outcomes) noexcept nogil:
    cdef Index n = outcomes.n_rows
    x.centre = x.n_gaps = x.n_listed = 0
    x.is_spread = not column.rows or RARE * column.count >= n
    if not x.is_spread:
        x.is_rare = True
        list_entries(x, column)
    elif column.rows:
        scatter(x.values, n, column)
        read_dense(x, x.values, outcomes)
    else:
        read_dense(x, column.values, outcomes)
    find_shape(x, outcomes)
    if x.is_spread:
        fill_gaps(x, 0)


cdef void spread(Candidate* x, Index n_rows) noexcept nogil:
    if not x.is_spread:
        scatter(x.values, n_rows, Column(x.listed, x.rows, x.n_listed))
        x.is_spread = True


cdef void keep_threshold(Candidate* x, Index n_rows) noexcept nogil:
    """Make a gap of each row that the column separates. It is constant in the rest."""
    cdef Index i
    if x.is_rare and x.threshold == 0:
        merge_into_gaps(x)
    else:
        spread(x, n_rows)
        fill_gaps(x, NAN)
        x.n_gaps = 0
        for i in range(n_rows):
            if x.values[i] != x.threshold:
                x.gaps[x.n_gaps] = i
                x.n_gaps += 1
    x.n_listed, x.is_rare, x.is_spread = 0, True, False


cdef void merge_into_gaps(Candidate* x) noexcept nogil:
    """The listed rows, from the last to the first."""
    cdef Index k, n_earlier = x.n_gaps
    for k in range(x.n_listed - 1, -1, -1):
        while n_earlier and x.gaps[n_earlier - 1] > x.rows[k]:
            x.gaps[n_earlier + k] = x.gaps[n_earlier - 1]
            n_earlier -= 1
        x.gaps[n_earlier + k] = x.rows[k]
    x.n_gaps += x.n_listed


cdef void scatter(double* out, Index n_rows, Column column) noexcept nogil:
    cdef Index k
    clear(out, n_rows)
    for k in range(column.count):
        out[column.rows[k]] = column.values[k]


cdef void fill_gaps(Candidate* x, double value) noexcept nogil:
    cdef Index k
    for k in range(x.n_gaps):
        x.values[x.gaps[k]] = value


cdef inline void list_entry(Candidate* x, Index row, double value) noexcept nogil:
    if isnan(value):
        x.gaps[x.n_gaps] = row
        x.n_gaps += 1
    elif x.is_rare and value != 0:
        x.rows[x.n_listed], x.listed[x.n_listed] = row, value
        x.n_listed += 1


cdef void list_entries(Candidate* x, Column column) noexcept nogil:
    cdef Index k
    for k in range(column.count):
        list_entry(x, column.rows[k], column.values[k])


cdef void read_dense(Candidate* x, const double* source, const Outcomes* outcomes) noexcept nogil:
    cdef Index i, run, found, n = outcomes.n_rows, n_gaps = 0, n_nonzero = 0
    cdef double value, centre = typical_value(source, outcomes) if outcomes.intercept else 0
    cdef double* values = x.values
    for i in range(n):
        values[i] = value = source[i] - centre
        n_gaps += value != value
        n_nonzero += value != 0
    x.centre, x.is_rare = centre, RARE * (n_nonzero - n_gaps) < n
    cdef double blank = 0 if x.is_rare else NAN
    for run in range(count_blocks(n, RUN) if x.is_rare or n_gaps else 0):
        found = 0
        for i in range(RUN):  # there is room for whole runs, with zeros at the end
            value = values[run * RUN + i]
            found += (value != value) | (value < blank) | (value > blank)
        for i in range(run * RUN, run * RUN + RUN if found else 0):
            list_entry(x, i, values[i])


cdef double typical_value(const double* source, const Outcomes* outcomes) noexcept nogil:
    """The median of three finite values in rows that count, far apart; 0 if there are none."""
    cdef Index k, _, row, n = outcomes.n_rows
    cdef double[3] picked = [0, 0, 0]
    for k in range(3):
        row = (2 * k + 1) * n // 6
        for _ in range(n):
            if outcomes.kinds[row] and source[row] - source[row] == 0:
                picked[k] = source[row]
                break
            row = row + 1 if row + 1 < n else 0
    return median_of_three(picked[0], picked[1], picked[2])


cdef inline void extend(Range* ranges, int kind, double value) noexcept nogil:
    """There is a range for each bit. NaN extends none."""
    cdef int bit
    for bit in range(N_BITS):
        if kind >> bit & 1 and value < ranges[bit].lowest:
            ranges[bit].lowest = value
        if kind >> bit & 1 and value > ranges[bit].highest:
            ranges[bit].highest = value


cdef inline bint is_below(Range a, Range b) noexcept nogil:
    return a.highest <= b.lowest


cdef void find_shape(Candidate* x, const Outcomes* outcomes) noexcept nogil:
    """The test of signs for separation (Albert and Anderson 1984), which is exact in any units.

    Without an intercept the classes can meet only at 0, as if each had a row there.
    """
    cdef Range[N_BITS] ranges
    cdef Index i
    for i in range(N_BITS):
        ranges[i] = Range(INFINITY, -INFINITY)
    if not outcomes.intercept:
        extend(ranges, (1 << N_BITS) - 1, 0)
    x.shape = OVERLAPPING
    if x.is_rare:
        extend_by_lists(ranges, x, outcomes)
    for i in range(0 if x.is_rare else outcomes.n_rows):
        extend(ranges, outcomes.kinds[i], x.values[i])
        if i % RUN == 0 and not (
            is_below(ranges[FAILURE], ranges[SUCCESS]) or is_below(ranges[SUCCESS], ranges[FAILURE])
        ):
            return
    cdef Range failures = ranges[FAILURE], successes = ranges[SUCCESS]
    if ranges[WEIGHT].lowest == -INFINITY or ranges[WEIGHT].highest == INFINITY:
        return  # its fit will fail, and be looked into
    if ranges[WEIGHT].lowest >= ranges[WEIGHT].highest:
        x.shape = CONSTANT
    elif failures.lowest > failures.highest or successes.lowest > successes.highest:
        x.shape = ONE_CLASS
    elif is_below(failures, successes) != is_below(successes, failures):
        x.shape = RISING if is_below(failures, successes) else FALLING
        x.threshold = NAN
        if failures.highest == successes.lowest or successes.highest == failures.lowest:
            x.threshold = failures.highest if x.shape == RISING else failures.lowest


cdef void extend_by_lists(Range* ranges, Candidate* x, const Outcomes* outcomes) noexcept nogil:
    """A row that is in neither list has the value 0."""
    cdef Index k, n_zeros
    cdef int bit
    for k in range(x.n_listed):
        extend(ranges, outcomes.kinds[x.rows[k]], x.listed[k])
    for bit in range(N_BITS):
        n_zeros = outcomes.counts[bit]
        for k in range(x.n_listed):
            n_zeros -= outcomes.kinds[x.rows[k]] >> bit & 1
        for k in range(x.n_gaps):
            n_zeros -= outcomes.kinds[x.gaps[k]] >> bit & 1
        if n_zeros:
            extend(ranges, 1 << bit, 0)


def by_columns(cnp.ndarray source not None):
    """A copy in Fortran order of an aligned matrix of numbers whose rows are contiguous."""
    cdef Index size = source.itemsize
    if source.ndim != 2 or source.strides[1] != size or size not in (1, 2, 4, 8):
        raise ValueError("expected a matrix with contiguous rows")
    cdef Index n = source.shape[0], p = source.shape[1], stride = source.strides[0] // size
    cdef cnp.ndarray result = cnp.PyArray_EMPTY(2, source.shape, cnp.PyArray_TYPE(source), True)
    with nogil:
        if size == 1:
            transpose(<uint8_t*>source.data, n, p, stride, <uint8_t*>result.data)
        elif size == 2:
            transpose(<uint16_t*>source.data, n, p, stride, <uint16_t*>result.data)
        elif size == 4:
            transpose(<uint32_t*>source.data, n, p, stride, <uint32_t*>result.data)
        else:
            transpose(<uint64_t*>source.data, n, p, stride, <uint64_t*>result.data)
    return result


cdef inline void transpose(bits* x, Index n, Index p, Index stride, bits* out) noexcept nogil:
    """A band of rows at a time, which fills a cache line of each column."""
    cdef Index i, j, band, top, height = CACHE_LINE // sizeof(bits)
    cdef Index rows = n // height * height, columns = p // SIDE * SIDE
    for band in range(n // height):
        for i in range((band + 1) * height, (band + 2) * height):
            for j in range(count_blocks(p, height)):
                prefetch(x + i * stride + j * height)
        for j in range(p // SIDE):
            for i in range(height // SIDE):
                top = band * height + i * SIDE
                transpose_square(x + top * stride + j * SIDE, stride, out + j * SIDE * n + top, n)
    for i in range(n):
        for j in range(columns if i < rows else 0, p):
            out[j * n + i] = x[i * stride + j]


cdef inline void transpose_square(bits* x, Index stride, bits* out, Index height) noexcept nogil:
    """Three perfect shuffles transpose a square of side 2^3 (Stone 1971), in vector code."""
    cdef bits[SIDE * SIDE] a
    cdef bits[SIDE * SIDE] b
    cdef Index i
    for i in range(SIDE):
        memcpy(&a[SIDE * i], x + i * stride, SIDE * sizeof(bits))
    shuffle(&a[0], &b[0])
    shuffle(&b[0], &a[0])
    shuffle(&a[0], &b[0])
    for i in range(SIDE):
        memcpy(out + i * height, &b[SIDE * i], SIDE * sizeof(bits))


cdef inline void shuffle(bits* square, bits* out) noexcept nogil:
    cdef Index i, half = SIDE * SIDE // 2
    for i in range(half):
        out[2 * i], out[2 * i + 1] = square[i], square[half + i]
