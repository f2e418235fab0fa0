cimport cython
from libc.stdint cimport int64_t

from ..linalg.products cimport Matrix
from ..platform cimport Index
from .design cimport Design, Sample


cdef struct Compressed:
    const int64_t* starts
    const int* indices
    void* values
    bint single


@cython.final
cdef class CsrDesign(Design):
    cdef Compressed x, by_column
    cdef Index n_entries

    cdef double entries_per_row(self) noexcept nogil
    cdef double pairs_cost(self) noexcept nogil
    cdef double packed_cost(self, bint single) noexcept nogil
    cdef void add_pairs(self, Sample* sample, Matrix out) noexcept nogil

    cdef inline double value(self, Index k) noexcept nogil:
        return (<float*>self.x.values)[k] if self.x.single else (<double*>self.x.values)[k]
