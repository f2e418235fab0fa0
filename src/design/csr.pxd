cimport cython

from ..linalg.products cimport Matrix
from ..linalg.sparse cimport Compressed
from ..platform cimport Index
from .design cimport Design, Sample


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
