cimport cython

from ..family.family cimport Symmetry
from ..layout cimport Layout
from ..penalty.penalty cimport Penalty
from ..platform cimport Index
from .objective cimport Objective

cdef struct Point:
    double* w
    double* gradient  # of the loss and the ridge; 0 where frozen
    double value  # of the loss and the whole penalty


@cython.final
cdef class Problem:
    cdef Objective objective
    cdef Penalty penalty
    cdef Symmetry symmetry
    cdef Layout layout
    cdef Index size

    cdef int evaluate(self, Point* point) except -1 nogil
    cdef int multiply(self, const double* v, double* out) except -1 nogil
    cdef void make_feasible(self, double* w) noexcept nogil
    cdef void write_null_model(self, double* w) noexcept nogil
