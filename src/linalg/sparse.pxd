# Products of a sparse vector with a dense one.

from libc.stdint cimport int64_t

from ..platform cimport Index
from .vectors cimport real


cdef struct Compressed:
    const int64_t* starts
    const int* indices
    void* values
    bint single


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
