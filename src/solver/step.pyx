"""What each kind of step must do."""

from ..hessian.hessian cimport Flaw
from ..runtime.team cimport abstract


cdef class Step(Owner):
    def __cinit__(self, Problem problem not None, Schedule schedule not None, *_):
        self.problem, self.schedule, self.size = problem, schedule, problem.size

    cdef Habits habits(self) noexcept nogil:
        abstract(self, "habits")
        return Habits(0, 0, 0, False, False)

    cdef int take_curvature(self, Request request, double scale) except -1 nogil:
        """At the objective's point, where it is `scale`. Return its Flaw."""
        raise NotImplementedError("a step must define take_curvature")

    cdef int propose(
        self, Point* here, double target, double aim, double* direction, Proposal* known
    ) except -1 nogil:
        """Write a direction, and what is `known`. A bound of `target` would do; `aim` is better."""
        raise NotImplementedError("a step must define propose")

    cdef void write_probe(self, double* out) noexcept nogil:
        """See Objective.audit."""
        abstract(self, "write_probe")

    cdef int begin(self, Point* here, bint resume, bint precise) except -1 nogil:
        """Start at the objective's point. If `resume`, the last run was on a problem nearby."""
        self.schedule.reset(self.habits(), precise)
        return self.renew(here)

    cdef int learn(self, Point* old, Point* new, double length) except -1 nogil:
        """Hear of a step along the direction. The objective is at `new`."""
        return 0

    cdef bint is_costly(self) noexcept nogil:
        """Whether the last direction took several passes to find."""
        return False

    cdef bint takes_damping(self) noexcept nogil:
        """Whether the next direction will come from the curvature at the next point."""
        return True

    cdef bint takes_estimates(self) noexcept nogil:
        """Whether to search along the direction on a surrogate would save time."""
        return False

    cdef bint proved_full_rank(self) noexcept nogil:
        return False

    cdef bint gives_way(self, double relative_bound) noexcept nogil:
        """Whether another kind of step would now do better."""
        return False

    cdef Step hand_over(self):
        """Return that step, ready to go on from here."""
        raise NotImplementedError("a step that gives way must define hand_over")

    cdef int renew(self, Point* here) except -1 nogil:
        self.problem.confirm(here)
        while self.schedule.remedy(<Flaw>self.take_curvature(self.schedule.current(), here.value)):
            pass
        self.schedule.renewed()
        self.damped = self.problem.objective.tails.damping > 0
        return 0
