cimport cython

from ..objective.objective cimport Objective
from ..objective.problem cimport Point, Problem
from ..penalty.penalty cimport Penalty
from ..runtime.memory cimport Buffer, Owner
from .line_search cimport LineSearch
from .schedule cimport Schedule
from .step cimport Step
from .stopping cimport Evidence, Settings


@cython.final
cdef class Solver(Owner):
    cdef Problem problem
    cdef Objective objective
    cdef readonly Penalty penalty
    cdef Schedule schedule
    cdef readonly Step first_step
    cdef Step step
    cdef LineSearch line
    cdef Settings settings
    cdef Evidence evidence
    cdef Point here, trial
    cdef double* direction
    cdef double* anchor  # where the curvature was taken
    cdef Buffer audited
    cdef bint cold  # the start was the null model
    cdef double damping  # at `here`
    cdef double last_length
    cdef bint may_make_surrogate
    cdef double next_anchor  # the bound at which an estimate is to be confirmed
    cdef double extrapolation  # the length of the last step along a recession direction
    cdef public object on_step
    cdef readonly int verdict
    cdef readonly double loss

    cdef int run(self, const double* start, bint resume, double* out) except -1 nogil
    cdef bint is_settled(self) noexcept nogil
