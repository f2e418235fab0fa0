# Registers as values, and the vector operations built on them.

from libc.string cimport memcpy, memset

from ..platform cimport LANES, Index, doubles, floats

ctypedef fused real:  # how data is stored
    double
    float

ctypedef fused number:  # how it is summed
    double
    float

ctypedef fused register:  # a register of `number`
    doubles
    floats

cdef enum:
    MAX_BLOCK = 256  # the most rows that a kernel sees at once

cdef double[MAX_BLOCK] ONES
cdef double[32] DOUBLE_MASKS  # sixteen zeros, then ones
cdef float[32] FLOAT_MASKS

cdef double long_dot(const double* a, const double* b, Index count) noexcept nogil
cdef void add_scaled(double* out, double scale, const double* x, Index count) noexcept nogil
cdef void combine(
    double* out, double a, const double* x, double b, const double* y, Index count
) noexcept nogil
cdef void multiply_each(double* out, const double* factors, Index count) noexcept nogil
cdef void fill(double* out, double value, Index count) noexcept nogil
cdef bint all_finite(const double* x, Index count) noexcept nogil


cdef inline register skip_lanes(register values, Index skipped) noexcept nogil:
    """Zero the first lanes, which the neighbouring register has already counted."""
    if register is doubles:
        return values * (<register*>&DOUBLE_MASKS[16 - skipped])[0]
    else:
        return values * (<register*>&FLOAT_MASKS[16 - skipped])[0]


cdef inline void load(register* target, number* lanes, const real* source) noexcept nogil:
    """Fill a register, also seen as `lanes`, from memory."""
    cdef size_t i
    if sizeof(number) == sizeof(real):
        target[0] = (<register*>source)[0]
    else:
        for i in range(sizeof(register) // sizeof(number)):
            lanes[i] = source[i]


cdef inline number sum_lanes(number* lanes) noexcept nogil:
    """Add up one register by halves, which overwrites it."""
    cdef Index i, half = sizeof(doubles) // sizeof(number) // 2
    for i in range(half):
        lanes[i] += lanes[half + i]
    for i in range(half // 2):
        lanes[i] += lanes[half // 2 + i]
    for i in range(half // 4):
        lanes[i] += lanes[half // 4 + i]
    for i in range(half // 8):
        lanes[i] += lanes[half // 8 + i]
    return lanes[0]


cdef inline void sum_eight(number* totals, number* lanes) noexcept nogil:
    """Add up each of eight registers. Adding neighbours, again and again, keeps them full."""
    cdef Index width = sizeof(doubles) // sizeof(number)
    cdef number[64] halves
    cdef number[32] quarters
    cdef number[16] eighths
    if width > 8:
        lanes = add_neighbours(&halves[0], lanes, 64)
    if width > 4:
        lanes = add_neighbours(&quarters[0], lanes, 32)
    if width > 2:
        lanes = add_neighbours(&eighths[0], lanes, 16)
    add_neighbours(totals, lanes, 8)


cdef inline number* add_neighbours(number* out, number* pairs, Index count) noexcept nogil:
    cdef Index i
    for i in range(count):
        out[i] = pairs[2 * i] + pairs[2 * i + 1]
    return out


cdef inline doubles* at(const double* address) noexcept nogil:
    return <doubles*>address


cdef inline double dot(const double* a, const double* b, Index count) noexcept nogil:
    cdef double total = 0
    cdef Index k
    if count >= LANES:
        return long_dot(a, b, count)
    for k in range(LANES - 1):
        if k < count:
            total += a[k] * b[k]
    return total


cdef inline double block_sum(const double* values, Index count) noexcept nogil:
    return dot(values, ONES, count)


cdef inline void clear(double* out, Index count) noexcept nogil:
    memset(out, 0, count * sizeof(double))


cdef inline void copy(double* out, const double* x, Index count) noexcept nogil:
    memcpy(out, x, count * sizeof(double))


cdef inline double weyl(Index i) noexcept nogil:
    """The fractional part of i / golden ratio (Weyl 1916): even over [0, 1), and with no period."""
    return <int>(<unsigned int>i * 2654435769u >> 1) / 2147483648.0
