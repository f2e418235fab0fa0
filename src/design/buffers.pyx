"""Reading booleans, integers and floats of any width as float64."""

cimport numpy as cnp
from libc.stdint cimport (
    int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t,
)

from ..linalg.elementary cimport from_bits, to_bits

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


cdef Chunk chunk_of(object array, Index column, Index first) except *:
    """One column of a matrix, whose first row is row `first` of the design."""
    cdef cnp.ndarray matrix = <cnp.ndarray?>array
    if matrix.ndim != 2 or column >= matrix.shape[1] or not is_convertible(matrix):
        raise ValueError("expected aligned matrices of real numbers, all of one width")
    cdef int itemsize = matrix.itemsize
    return Chunk(
        matrix.data + column * matrix.strides[1], matrix.strides[0] // itemsize, first,
        first + matrix.shape[0], DTYPES[matrix.dtype.kind, itemsize], itemsize,
    )


cdef void convert(
    const Chunk* chunk, const Index* rows, Index first, Index count, double centre, double* out
) noexcept nogil:
    """Write `count` values less `centre`: those of `rows` or, if that is NULL, from row `first`."""
    cdef const void* x = chunk.data
    if chunk.dtype == cnp.NPY_FLOAT64:
        convert_from(<double*>x, chunk, rows, first, count, centre, out)
    elif chunk.dtype == cnp.NPY_FLOAT32:
        convert_from(<float*>x, chunk, rows, first, count, centre, out)
    elif chunk.dtype == cnp.NPY_FLOAT16:
        convert_from(<Half*>x, chunk, rows, first, count, centre, out)
    elif chunk.dtype == cnp.NPY_INT8:
        convert_from(<int8_t*>x, chunk, rows, first, count, centre, out)
    elif chunk.dtype == cnp.NPY_INT16:
        convert_from(<int16_t*>x, chunk, rows, first, count, centre, out)
    elif chunk.dtype == cnp.NPY_INT32:
        convert_from(<int32_t*>x, chunk, rows, first, count, centre, out)
    elif chunk.dtype == cnp.NPY_INT64:
        convert_from(<int64_t*>x, chunk, rows, first, count, centre, out)
    elif chunk.dtype == cnp.NPY_UINT8:
        convert_from(<uint8_t*>x, chunk, rows, first, count, centre, out)
    elif chunk.dtype == cnp.NPY_UINT16:
        convert_from(<uint16_t*>x, chunk, rows, first, count, centre, out)
    elif chunk.dtype == cnp.NPY_UINT32:
        convert_from(<uint32_t*>x, chunk, rows, first, count, centre, out)
    else:
        convert_from(<uint64_t*>x, chunk, rows, first, count, centre, out)


cdef inline void convert_from(
    stored* x, const Chunk* chunk, const Index* rows, Index first, Index count, double centre,
    double* out,
) noexcept nogil:
    cdef Index i, stride = chunk.stride, start = chunk.first
    if rows:
        for i in range(count):
            out[i] = value_of(x[(rows[i] - start) * stride]) - centre
    elif stride == 1:
        x += first - start
        for i in range(count):
            out[i] = value_of(x[i]) - centre
    else:
        for i in range(count):
            out[i] = value_of(x[(first - start + i) * stride]) - centre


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
