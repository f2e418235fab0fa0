"""What each quadratic model must do."""

from ..runtime.team cimport abstract


cdef class Quadratic(Owner):
    def __cinit__(self, Problem problem not None, Schedule schedule not None):
        self.problem, self.penalty = problem, <NonsmoothPenalty?>problem.penalty
        self.schedule, self.size = schedule, problem.size

    cdef int update(self, Request request, double scale) except -1 nogil:
        raise NotImplementedError("a model must define update")

    cdef int multiply(self, const double* v, double* out) except -1 nogil:
        raise NotImplementedError("a model must define multiply")

    cdef double sweep(self, double* w, double* gradient, bint briefly) except? -1 nogil:
        """Descend by coordinates, keep the model's gradient in step, and return the decrease."""
        raise NotImplementedError("a model must define sweep")

    cdef int solve(
        self, const double* slopes, const double* free_set, double reduction, double* out
    ) except -1 nogil:
        """Newton's step for the parameters marked in `free_set`, to within that share of its gain.

        Return whether there was a real slope at a pivot that is lost in rounding error.
        """
        raise NotImplementedError("a model must define solve")

    cdef double bound(self, Point* here, double decrement) noexcept nogil:
        """On the suboptimality, given the decrease that the model's minimiser gave."""
        abstract(self, "bound")

    cdef void learn(self, Point* old, Point* new) noexcept nogil:
        """Hear of a step."""

    cdef void forget_penalty(self) noexcept nogil:
        """Hear that the penalty's strengths have changed."""

    cdef double rounding(self, const double* w) noexcept nogil:
        """See Proposal."""
        return 0

    cdef void write_probe(self, double* out) noexcept nogil:
        """See Objective.audit."""
        abstract(self, "write_probe")
