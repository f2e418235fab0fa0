cimport cython

from ..family.family cimport Symmetry
from ..layout cimport Layout
from ..penalty.penalty cimport Penalty
from ..platform cimport Index
from .objective cimport Objective
from .surrogate cimport Surrogate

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
    cdef Surrogate surrogate  # or None. If there is one, it serves
    cdef bint estimates, multiplies_roughly  # for these, where they are allowed
    cdef bint is_estimate  # the last evaluation

    cdef int evaluate(self, Point* point) except -1 nogil
    cdef int confirm(self, Point* point) except -1 nogil
    cdef int forgo_surrogate(self) except -1 nogil
    cdef int multiply(self, const double* v, double* out) except -1 nogil
    cdef void make_feasible(self, double* w) noexcept nogil
    cdef void write_null_model(self, double* w) noexcept nogil
