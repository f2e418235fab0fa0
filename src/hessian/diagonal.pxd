cimport cython

from ..platform cimport Index
from .hessian cimport Hessian


cdef struct Partition:  # one predictor's parameters for all the levels of a factor
    Index first, count, intercept
    double ridge  # n' l2 n
    double move  # along n, for the last gradient


@cython.final
cdef class DiagonalHessian(Hessian):
    cdef double* means  # of the columns, under the IRLS weights; 0 for an intercept
    cdef double* variances  # the weighted sums of squares about those
    cdef double* inverses
    cdef double* inverse_floors  # of the curvature that can be counted on
    cdef Index n_partitions
    cdef Partition* partitions
    cdef double* deflated  # a gradient

    cdef int list_partitions(self) except -1
    cdef void invert(self) noexcept nogil
