cimport cython

from .hessian cimport Hessian


@cython.final
cdef class DiagonalHessian(Hessian):
    cdef double* means  # of the columns, under the IRLS weights; 0 for an intercept
    cdef double* variances  # the weighted sums of squares about those
    cdef double* inverses
    cdef double* inverse_floors  # of the curvature that can be counted on

    cdef void invert(self) noexcept nogil
