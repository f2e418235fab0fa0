cimport cython

from ..runtime.memory cimport Owner
from ..runtime.team cimport Task
from .objective cimport Objective
from .passes cimport Pass


@cython.final
cdef class Surrogate(Owner):
    cdef Objective objective
    cdef Pass exact
    cdef Task coarse
    cdef bint anchored
    cdef double* anchor
    cdef double* gradient  # there
    cdef double* move  # from there to the last estimate
    cdef double curvature  # along that move, as estimated

    cdef double evaluate(self, const double* w, double* gradient) except? -1 nogil
    cdef double estimate(self, const double* w, double* gradient) except? -1 nogil
    cdef double confirm(self, double* w, double* gradient) except? -1 nogil
    cdef int multiply(self, const double* v, double* out) except -1 nogil


cdef Surrogate surrogate_for(Objective objective)
