cimport cython

from ..platform cimport Index
from ..runtime.team cimport Task


@cython.final
cdef class Reduction(Task):
    cdef double* sums
    cdef Index count, stride
    cdef int n_parts

    cdef void run(self, double* sums, Index count, int n_parts, Index stride) noexcept nogil
