# A step proposes where to go next, and says what it knows of the way left to the minimum.

from ..objective.objective cimport Request
from ..objective.problem cimport Point, Problem
from ..platform cimport Index
from ..runtime.memory cimport Owner
from .schedule cimport Habits, Schedule
from .stopping cimport Proposal


cdef class Step(Owner):
    cdef Problem problem
    cdef Schedule schedule
    cdef Index size
    cdef bint damped  # the curvature in hand

    # Every step defines these.
    cdef Habits habits(self) noexcept nogil
    cdef int take_curvature(self, Request request, double scale) except -1 nogil
    cdef int propose(
        self, Point* here, double target, double aim, double* direction, Proposal* known
    ) except -1 nogil
    cdef void write_probe(self, double* out) noexcept nogil

    # A step may replace these.
    cdef int begin(self, Point* here, bint resume, bint precise) except -1 nogil
    cdef int learn(self, Point* old, Point* new, double length) except -1 nogil
    cdef bint is_costly(self) noexcept nogil
    cdef bint takes_damping(self) noexcept nogil
    cdef bint takes_estimates(self) noexcept nogil
    cdef bint proved_full_rank(self) noexcept nogil
    cdef bint gives_way(self, double relative_bound) noexcept nogil
    cdef Step hand_over(self)

    cdef int renew(self, Point* here) except -1 nogil
