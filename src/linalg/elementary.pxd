# exp and log1p without branches or calls, so that a loop over them becomes vector code.
# The range reductions are those of Cody and Waite (1980), Software Manual for the Elementary
# Functions.

from libc.math cimport fabs
from libc.stdint cimport uint64_t
from libc.string cimport memset

from ..platform cimport LANES, Index, doubles
from .vectors cimport at, block_sum


cdef union Bits:
    double value
    uint64_t pattern


cdef inline uint64_t to_bits(double x) noexcept nogil:
    cdef Bits bits
    bits.value = x
    return bits.pattern


cdef inline double from_bits(uint64_t pattern) noexcept nogil:
    cdef Bits bits
    bits.pattern = pattern
    return bits.value


cdef inline double exp_negative(double x) noexcept nogil:
    """exp(x) for x <= 0, as 2^k exp(r) with |r| <= log(2)/2 and a Taylor series in r."""
    cdef double rounder = 6755399441055744.0  # 1.5 * 2^52: adding it leaves k in the low bits
    x = -750.0 if x < -750.0 else x  # written so that NaN passes through
    cdef double shifted = x * 1.4426950408889634 + rounder
    cdef double k = shifted - rounder
    cdef double r = x - k * 6.93147180369123816490e-01 - k * 1.90821492927058770002e-10
    cdef double s = r * r
    cdef double even = 1 / 2.0 + s * (1 / 24.0 + s * (1 / 720.0 + s * (
        1 / 40320.0 + s * (1 / 3628800.0 + s * (1 / 479001600.0)))))
    cdef double odd = 1 / 6.0 + s * (1 / 120.0 + s * (1 / 5040.0 + s * (
        1 / 362880.0 + s * (1 / 39916800.0 + s * (1 / 6227020800.0)))))
    # 2^(k + 64) is a normal number, so a subnormal result is rounded only once.
    cdef double power = from_bits((to_bits(shifted) + 1023 + 64) << 52)
    return (1 + (r + s * (even + r * odd))) * power * 5.421010862427522e-20


cdef inline double log1p_positive(double x) noexcept nogil:
    """log(1 + x) for finite x >= 0, as k log(2) + 2 atanh(t) with |t| < 0.172."""
    cdef uint64_t exponent = to_bits((1 + x) * 1.4142135623730951) >> 52
    cdef double k = from_bits(exponent | to_bits(4503599627370496.0)) - 4503599627371519.0
    cdef double scale = from_bits((2046 - exponent) << 52)  # 2^-k
    cdef double f = x * scale + (scale - 1)
    cdef double t = f / (2 + f)
    cdef double s = t * t
    cdef double u = s * s
    cdef double even = 2 / 3.0 + u * (2 / 7.0 + u * (2 / 11.0 + u * (2 / 15.0 + u * (2 / 19.0))))
    cdef double odd = 2 / 5.0 + u * (2 / 9.0 + u * (2 / 13.0 + u * (2 / 17.0)))
    # 2t = f - t f, which keeps the rounding of t out of the leading term.
    return k * 0.6931471805599453 + (f - t * (f - s * (even + s * odd)))


cdef inline double sum_log1p(const double* x, Index count) noexcept nogil:
    """For a block of values under 2^28, as the logarithms of a few products, each less one."""
    cdef doubles[4] products
    cdef double* lanes = <double*>products
    cdef Index i, k
    memset(products, 0, sizeof(products))
    for i in range(0, count - 7, 8):
        for k in range(8 // LANES):
            products[k] = products[k] * (at(x + i)[k] + 1.0) + at(x + i)[k]
    for k in range(count % 8):
        lanes[k] = lanes[k] * (x[count - 1 - k] + 1) + x[count - 1 - k]
    for k in range(8):
        lanes[k] = log1p_positive(lanes[k])
    return block_sum(lanes, 8)


cdef inline double sigmoid_of(double z) noexcept nogil:
    cdef double tail = exp_negative(-fabs(z))
    return (1.0 if z > 0 else tail) / (1 + tail)


cdef inline double log1pexp_of(double z) noexcept nogil:
    """max(z, 0) + log1p(exp(-|z|)) (Maechler 2012, Accurately computing log(1 - exp(-|a|)))."""
    return (z if z > 0 else 0.0) + log1p_positive(exp_negative(-fabs(z)))
