"""The vector operations that are too long to inline."""

cdef int lane
for lane in range(16, 32):
    DOUBLE_MASKS[lane] = FLOAT_MASKS[lane] = 1
fill(ONES, 1, MAX_BLOCK)


cdef double long_dot(const double* a, const double* b, Index count) noexcept nogil:
    cdef doubles[4] sums
    cdef doubles total
    cdef Index k, i = 0
    for k in range(4):
        memset(&sums[k], 0, sizeof(doubles))
    while i + 4 * LANES <= count:
        for k in range(4):
            sums[k] += at(a + i)[k] * at(b + i)[k]
        i += 4 * LANES
    while i + LANES <= count:
        sums[0] += at(a + i)[0] * at(b + i)[0]
        i += LANES
    if i < count:
        k = count - LANES
        sums[1] += skip_lanes[doubles](at(a + k)[0], i - k) * at(b + k)[0]
    total = (sums[0] + sums[1]) + (sums[2] + sums[3])
    return sum_lanes(<double*>&total)


cdef void add_scaled(double* out, double scale, const double* x, Index count) noexcept nogil:
    cdef Index i
    for i in range(count):
        out[i] += scale * x[i]


cdef void combine(
    double* out, double a, const double* x, double b, const double* y, Index count
) noexcept nogil:
    cdef Index i
    for i in range(count):
        out[i] = a * x[i] + b * y[i]


cdef void multiply_each(double* out, const double* factors, Index count) noexcept nogil:
    cdef Index i
    for i in range(count):
        out[i] *= factors[i]


cdef void fill(double* out, double value, Index count) noexcept nogil:
    cdef Index i
    for i in range(count):
        out[i] = value


cdef bint all_finite(const double* x, Index count) noexcept nogil:
    cdef Index i, bad = 0
    for i in range(count):
        bad += x[i] - x[i] != 0
    return bad == 0
