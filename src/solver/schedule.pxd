cimport cython

from ..hessian.hessian cimport Flaw
from ..objective.objective cimport Objective, Request
from ..penalty.penalty cimport Penalty
from ..platform cimport Index

cdef const double SETBACK = 0.3  # a step shorter than this was cut back

cdef struct Habits:  # of a kind of step
    double hessian_budget  # passes that a first Hessian is worth
    double refactorings  # that the steps after it will need
    double refresh_interval  # passes before a diagonal or a shared block is renewed
    bint samples_diagonal
    bint uses_blocks


@cython.final
cdef class Schedule:
    cdef Objective objective
    cdef Penalty penalty
    cdef Habits habits
    cdef Request request  # the curvature in use
    cdef bint cheap
    cdef bint needs_full  # only a full Hessian can tell whether the minimum is unique
    cdef bint all_rows, in_float64, exact_newton  # each, once set, stays set for the run
    cdef bint fresh  # the curvature is that of the current point
    cdef bint expired  # it must be renewed before the next step
    cdef Index n_steps, n_setbacks, n_collapses
    cdef double charged  # beside the passes of this run
    cdef double spent_at_renewal, spent_at_review
    cdef double last_decrement, recent_progress, recent_time

    # No other module touches those fields. They tell it what has happened,
    cdef void reset(self, Habits habits, bint precise) noexcept nogil
    cdef void resume(self) noexcept nogil
    cdef void adopt(self, Habits habits) noexcept nogil
    cdef void charge(self, double nanoseconds) noexcept nogil
    cdef void note(self, double decrement) noexcept nogil
    cdef void renewed(self) noexcept nogil
    cdef void stepped(self, double length) noexcept nogil

    # ask for better curvature,
    cdef bint review(self, double decrement, double bound, double target) noexcept nogil
    cdef bint remedy(self, Flaw flaw) noexcept nogil
    cdef void expire(self) noexcept nogil
    cdef void use_exact_newton(self) noexcept nogil
    cdef void refine(self) noexcept nogil

    # or ask a question, which changes nothing.
    cdef double cost(self, Request request) noexcept nogil
    cdef bint favours_history(self) noexcept nogil
    cdef bint is_whole(self) noexcept nogil
    cdef bint can_be_exact(self) noexcept nogil

    cdef inline Request current(self) noexcept nogil:
        return self.request

    cdef inline bint is_fresh(self) noexcept nogil:
        return self.fresh

    cdef inline bint is_due(self) noexcept nogil:
        """Whether the curvature must be renewed, however well it is doing."""
        return self.expired or (self.exact_newton and not self.fresh)

    cdef inline bint is_exact_newton(self) noexcept nogil:
        return self.exact_newton

    cdef inline bint exact_is_cheap(self) noexcept nogil:
        return self.cheap
