# The quadratic model that a proximal step minimises. It is held as a matrix, or left in the rows.
#
# In both, moving a slope also moves its intercept to match, as if the column had been centred at
# its weighted mean. Otherwise the intercept couples all columns and coordinate descent crawls.

from ..hessian.hessian cimport Flaw
from ..objective.objective cimport Request
from ..objective.problem cimport Point, Problem
from ..penalty.penalty cimport NonsmoothPenalty
from ..platform cimport Index
from ..runtime.memory cimport Owner
from .schedule cimport Schedule

cdef struct Effort:  # that the model is worth
    double settled  # a sweep that adds less than this share of the decrease ends the search
    Index max_rounds  # of a sweep and then Newton steps
    Index max_newton_steps  # in a round, each on a smaller free set than the last


cdef class Quadratic(Owner):
    cdef Problem problem
    cdef NonsmoothPenalty penalty
    cdef Schedule schedule
    cdef Index size
    cdef Effort effort
    cdef Flaw flaw
    cdef bint swept_well  # the last sweeps soon had nothing left to gain
    cdef bint distorted  # by updates, so far that no audit could vouch for it

    # Every model defines these.
    cdef int update(self, Request request, double scale) except -1 nogil
    cdef int multiply(self, const double* v, double* out) except -1 nogil
    cdef double sweep(self, double* w, double* gradient, bint briefly) except? -1 nogil
    cdef int solve(
        self, const double* slopes, const double* free_set, double reduction, double* out
    ) except -1 nogil
    cdef double bound(self, Point* here, double decrement) noexcept nogil

    # One that outlives its point replaces these.
    cdef void learn(self, Point* old, Point* new) noexcept nogil
    cdef void forget_penalty(self) noexcept nogil
    cdef double rounding(self, const double* w) noexcept nogil
    cdef void write_probe(self, double* out) noexcept nogil
