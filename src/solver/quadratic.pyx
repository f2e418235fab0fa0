"""What each quadratic model must do, and the steps that they share."""

from libc.math cimport NAN, isnan

from ..linalg.vectors cimport add_scaled, combine, copy, dot
from ..runtime.team cimport abstract

# Speed
cdef const double BACKTRACK = 0.25, SHORTEST_PROJECTION = 0.01
cdef const int MAX_BACKTRACKS = 12


cdef class Quadratic(Owner):
    def __cinit__(self, Problem problem not None, Schedule schedule not None):
        self.problem, self.penalty = problem, <NonsmoothPenalty?>problem.penalty
        self.schedule, self.size = schedule, problem.size
        self.w = self.allocate(8 * self.size)
        self.gradient, self.free_set = self.w + self.size, self.w + 2 * self.size
        self.slopes, self.newton = self.w + 3 * self.size, self.w + 4 * self.size
        self.move, self.image = self.w + 5 * self.size, self.w + 6 * self.size
        self.curvatures = self.w + 7 * self.size

    cdef int update(self, Request request, double scale) except -1 nogil:
        raise NotImplementedError("a model must define update")

    cdef int multiply(self, const double* v, double* out) except -1 nogil:
        raise NotImplementedError("a model must define multiply")

    cdef double minimise(self, double scale, double target, double aim) except? -1 nogil:
        """Move `w` and its `gradient` towards the model's minimum, and return the gain.

        The objective is `scale`. See Step.propose for the others.
        """
        raise NotImplementedError("a model must define minimise")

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

    cdef void centre(self, const double* gradient, double* out) noexcept nogil:
        """The slopes along centred columns."""
        cdef Index j, k, width = self.problem.layout.width
        for k in range(self.problem.layout.n_predictors):
            j = self.problem.layout.intercept(k)
            combine(out + j, 1, gradient + j, -gradient[j], self.means + j, width)

    cdef void follow_with_intercepts(self, double* move) noexcept nogil:
        """Turn a move along centred columns into one of the parameters."""
        cdef Index j, k
        for k in range(self.problem.layout.n_predictors):
            j = self.problem.layout.intercept(k)
            move[j] -= dot(self.means + j, move + j, self.problem.layout.width)

    cdef double drop_vanishing(self) except? -1 nogil:
        """Zero what the proximal map would, if that pays, and return the gain.

        Newton's steps on a curved penalty may only shrink it, time after time.
        """
        cdef Index j, count = 0
        self.centre(self.gradient, self.slopes)
        self.penalty.shrink(self.w, self.slopes, self.curvatures, self.move)
        for j in range(self.size):
            self.move[j] = -self.w[j] if self.move[j] == 0 else 0
            count += self.move[j] != 0
        if count == 0:
            return 0
        self.follow_with_intercepts(self.move)
        self.multiply(self.move, self.image)
        return self.take_move()

    cdef double take_proximal_step(self) except? -1 nogil:
        """Go towards the proximal point as far as pays (Tseng and Yun 2009); return the gain."""
        self.centre(self.gradient, self.slopes)
        self.penalty.shrink(self.w, self.slopes, self.curvatures, self.move)
        add_scaled(self.move, -1, self.w, self.size)
        self.follow_with_intercepts(self.move)
        self.multiply(self.move, self.image)
        cdef double fall = -dot(self.move, self.gradient, self.size)
        fall -= self.penalty.nonsmooth_change(self.w, self.move)
        cdef double curvature = dot(self.move, self.image, self.size)
        if isnan(fall):  # no gain must mean that there is none to be had
            return NAN
        if 0 < fall < curvature:
            combine(self.move, fall / curvature, self.move, 0, self.move, self.size)
            combine(self.image, fall / curvature, self.image, 0, self.image, self.size)
        return self.take_move()

    cdef double take_projected_step(self, const double* face, bint* whole) except? -1 nogil:
        """Backtrack along `newton`, with each parameter stopped at its breakpoint (Bertsekas 1982).

        Return the gain, and write whether that step was taken whole.
        """
        cdef double first_break, gain, length = 1
        cdef int _
        for _ in range(MAX_BACKTRACKS):
            first_break = self.penalty.stop_at_breakpoints(
                face, self.w, length, self.newton, self.move
            )
            whole[0] = length == first_break == 1
            self.multiply(self.move, self.image)
            gain = self.take_move()
            # Short of a breakpoint, only rounding error can keep a linear penalty from gaining.
            if gain > 0 or (length <= first_break and self.penalty.separable):
                break
            if length > first_break and BACKTRACK * length <= max(first_break, SHORTEST_PROJECTION):
                length = first_break
            else:
                length *= BACKTRACK
        return gain

    cdef double take_move(self) noexcept nogil:
        """If `move` lowers the model, make it and return the gain; else return 0."""
        cdef double gain = self.gain_of_move()
        if not gain > 0:
            return 0
        self.make_move()
        return gain

    cdef double gain_of_move(self) noexcept nogil:
        return -(
            dot(self.move, self.gradient, self.size) + dot(self.move, self.image, self.size) / 2
            + self.penalty.nonsmooth_change(self.w, self.move)
        )

    cdef void make_move(self) noexcept nogil:
        add_scaled(self.gradient, 1, self.image, self.size)
        self.penalty.move(self.w, 1, self.move, self.image)
        copy(self.w, self.image, self.size)
