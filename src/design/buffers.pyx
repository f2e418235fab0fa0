"""Reading booleans, integers and floats of any width as float64."""

cimport numpy as cnp
from libc.stdint cimport (
    int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t,
)
from libc.string cimport memset

from ..linalg.elementary cimport from_bits, to_bits
from ..linalg.vectors cimport at, copy, sum_lanes
from ..platform cimport LANES, doubles, prefetch

cdef struct Half:  # IEEE binary16, which C lacks
    uint16_t bits

ctypedef fused stored:
    double
    float
    Half
    int8_t
    int16_t
    int32_t
    int64_t
    uint8_t
    uint16_t
    uint32_t
    uint64_t

cdef dict DTYPES = {
    ("f", 8): cnp.NPY_FLOAT64, ("f", 4): cnp.NPY_FLOAT32, ("f", 2): cnp.NPY_FLOAT16,
    ("i", 8): cnp.NPY_INT64, ("i", 4): cnp.NPY_INT32, ("i", 2): cnp.NPY_INT16,
    ("u", 8): cnp.NPY_UINT64, ("u", 4): cnp.NPY_UINT32, ("u", 2): cnp.NPY_UINT16,
    ("i", 1): cnp.NPY_INT8, ("u", 1): cnp.NPY_UINT8, ("b", 1): cnp.NPY_UINT8,
}


cpdef bint is_convertible(cnp.ndarray array):
    return cnp.PyArray_ISBEHAVED_RO(array) and (array.dtype.kind, array.itemsize) in DTYPES


cdef Chunk chunk_of(object array, Index first) except *:
    """The first column of a matrix, whose first row is row `first` of the design."""
    cdef cnp.ndarray matrix = <cnp.ndarray?>array
    if matrix.ndim != 2 or not is_convertible(matrix):
        raise ValueError("expected aligned matrices of real numbers")
    cdef int itemsize = matrix.itemsize
    return Chunk(
        matrix.data, matrix.strides[0] // itemsize, first, first + matrix.shape[0],
        DTYPES[matrix.dtype.kind, itemsize], itemsize,
    )


cdef void read_chunks(const Chunk** chunks, Reading reading) noexcept nogil:
    """One chunk to convert; for a product, a GROUP of one type and with a stride of 1."""
    cdef int dtype = chunks[0].dtype
    if dtype == cnp.NPY_FLOAT64:
        read_as(<double*>NULL, chunks, &reading)
    elif dtype == cnp.NPY_FLOAT32:
        read_as(<float*>NULL, chunks, &reading)
    elif dtype == cnp.NPY_FLOAT16:
        read_as(<Half*>NULL, chunks, &reading)
    elif dtype == cnp.NPY_INT8:
        read_as(<int8_t*>NULL, chunks, &reading)
    elif dtype == cnp.NPY_INT16:
        read_as(<int16_t*>NULL, chunks, &reading)
    elif dtype == cnp.NPY_INT32:
        read_as(<int32_t*>NULL, chunks, &reading)
    elif dtype == cnp.NPY_INT64:
        read_as(<int64_t*>NULL, chunks, &reading)
    elif dtype == cnp.NPY_UINT8:
        read_as(<uint8_t*>NULL, chunks, &reading)
    elif dtype == cnp.NPY_UINT16:
        read_as(<uint16_t*>NULL, chunks, &reading)
    elif dtype == cnp.NPY_UINT32:
        read_as(<uint32_t*>NULL, chunks, &reading)
    else:
        read_as(<uint64_t*>NULL, chunks, &reading)


cdef inline void read_as(stored* kind, const Chunk** chunks, Reading* reading) noexcept nogil:
    cdef (stored*)[GROUP] x
    cdef Index j
    if reading.use == CONVERT:
        convert(<stored*>chunks[0].data, chunks[0], reading)
        return
    for j in range(GROUP):
        x[j] = <stored*>chunks[j].data + reading.first - chunks[j].first
    if reading.use == DOT:
        write_dots(&x[0], reading.vector, reading.count, reading.numbers)
    else:
        add_combination(&x[0], reading.numbers, reading.count, reading.vector)


cdef inline void convert(stored* x, const Chunk* chunk, Reading* reading) noexcept nogil:
    cdef Index i, stride = chunk.stride, start = chunk.first, first = reading.first - start
    cdef Index count = reading.count
    cdef const Index* rows = reading.rows
    cdef double* out = reading.vector
    cdef double centre = reading.numbers[0]
    if rows:
        for i in range(0, count, 4):  # a sample comes in runs, which no processor foresees
            prefetch(x + (rows[i] - start) * stride)
        for i in range(count):
            out[i] = value_of(x[(rows[i] - start) * stride]) - centre
    elif stride == 1:
        for i in range(count):
            out[i] = value_of(x[first + i]) - centre
    else:
        for i in range(count):
            out[i] = value_of(x[(first + i) * stride]) - centre


# A pass uses each block twice. To keep memory busy, each use fetches half of the next block.

cdef inline void add_combination(
    stored** x, const double* slopes, Index count, double* out
) noexcept nogil:
    cdef Index i, j, step
    cdef double[GROUP] scales
    cdef doubles total
    copy(scales, slopes, GROUP)
    for step in range(count // LANES):
        i = step * LANES
        total = at(out + i)[0]
        for j in range(GROUP):
            if j < GROUP // 2:
                prefetch(x[j] + count + i)
            total += lanes_of(x[j] + i) * scales[j]
        at(out + i)[0] = total
    for i in range(count // LANES * LANES, count):
        for j in range(GROUP):
            out[i] += scales[j] * value_of(x[j][i])


cdef inline void write_dots(
    stored** x, const double* vector, Index count, double* out
) noexcept nogil:
    cdef Index i, j, step
    cdef doubles[GROUP] sums
    memset(sums, 0, sizeof(sums))
    for step in range(count // LANES):
        i = step * LANES
        for j in range(GROUP):
            if j >= GROUP // 2:
                prefetch(x[j] + count + i)
            sums[j] += lanes_of(x[j] + i) * at(vector + i)[0]
    for j in range(GROUP):
        out[j] = sum_lanes(<double*>&sums[j])
        for i in range(count // LANES * LANES, count):
            out[j] += vector[i] * value_of(x[j][i])


cdef inline doubles lanes_of(stored* x) noexcept nogil:
    cdef doubles lanes
    cdef Index k
    for k in range(LANES):
        (<double*>&lanes)[k] = value_of(x[k])
    return lanes


cdef inline double value_of(stored x) noexcept nogil:
    if stored is Half:
        return widen(x.bits)
    else:
        return <double>x


cdef inline double widen(uint64_t half) noexcept nogil:
    """A sign, 5 bits of exponent biased by 15, and 10 of fraction; a double has 1023 and 52."""
    cdef uint64_t exponent = half >> 10 & 31, size = (half & 0x7fff) << 42
    cdef uint64_t bias = 2047 - 31 if exponent == 31 else 1023 - 15 + (exponent == 0)
    cdef double value = from_bits(size + (bias << 52)) - (2.0 ** -14 if exponent == 0 else 0)
    return from_bits(to_bits(value) | half >> 15 << 63)
