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


cdef class Quadratic(Owner):
    cdef Problem problem
    cdef NonsmoothPenalty penalty
    cdef Schedule schedule
    cdef Index size
    cdef Flaw flaw
    cdef bint distorted  # by updates, so far that no audit could vouch for it
    cdef bint unreliable_pivot  # see Proposal
    cdef const double* origin  # where the objective is
    cdef double* w  # the minimiser so far
    cdef double* gradient  # of the model without the nonsmooth penalty, there
    cdef double* means  # of the columns, under the IRLS weights; 0 for an intercept
    cdef double* curvatures  # along each centred column, with the ridge
    cdef double* free_set
    cdef double* slopes
    cdef double* newton  # a step on the free set
    cdef double* move
    cdef double* image  # the Hessian times `move`

    # Every model defines these.
    cdef int update(self, Request request, double scale) except -1 nogil
    cdef int multiply(self, const double* v, double* out) except -1 nogil
    cdef double minimise(self, double scale, double target, double aim) except? -1 nogil
    cdef double bound(self, Point* here, double decrement) noexcept nogil

    # One that outlives its point replaces these.
    cdef void learn(self, Point* old, Point* new) noexcept nogil
    cdef void forget_penalty(self) noexcept nogil
    cdef double rounding(self, const double* w) noexcept nogil
    cdef void write_probe(self, double* out) noexcept nogil

    # These serve them all.
    cdef void centre(self, const double* gradient, double* out) noexcept nogil
    cdef void follow_with_intercepts(self, double* move) noexcept nogil
    cdef double drop_vanishing(self) except? -1 nogil
    cdef double take_proximal_step(self) except? -1 nogil
    cdef double take_projected_step(self, const double* face, bint* whole) except? -1 nogil
    cdef double take_move(self) noexcept nogil
    cdef double gain_of_move(self) noexcept nogil
    cdef void make_move(self) noexcept nogil
