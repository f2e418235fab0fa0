cimport cython

from ..objective.problem cimport Point, Problem

cdef const double FLAT_SLOPE = 1e-20  # relative to the objective; no change in value can confirm it

cdef struct Trial:
    double length
    double change  # in the objective
    double slope


@cython.final
cdef class LineSearch:
    cdef Problem problem
    cdef Point* here
    cdef Point* trial
    cdef const double* direction
    cdef double nonsmooth_change  # over a whole step
    cdef Trial last  # at `trial`

    cdef double search(
        self, Point* here, const double* direction, double length, Point* trial, double noise,
        bint thorough, bint damped,
    ) except -1 nogil
