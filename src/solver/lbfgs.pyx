"""L-BFGS (Nocedal 1980), with the preconditioner as its initial matrix.

With a fresh, full Hessian this is Newton's step.
"""

cimport cython

from ..linalg.vectors cimport add_scaled, combine, copy, dot
from ..objective.objective cimport FULL, MAX_OVERSTATEMENT, Request
from ..objective.problem cimport Point, Problem
from ..platform cimport Index
from .schedule cimport SETBACK, Habits, Schedule
from .smooth_step cimport SmoothStep
from .step cimport Step
from .stopping cimport Proposal

from .newton_cg import NewtonCGStep

cdef enum:  # what is remembered of a step: the change in
    MOVE  # the parameters,
    CHANGE  # the gradient,
    IMAGE  # and the preconditioned gradient
    N_VECTORS

# Speed
cdef enum:
    HISTORY = 24
    LEAST_HISTORY = 4
cdef const double STEP_COST = 8  # nanoseconds a parameter, for each remembered step
cdef const double MOST_ASYMMETRY = 0.03  # squared and relative; beyond it the loss is no quadratic
cdef const double LEAST_CURVATURE_LEFT = 1e-3

# Each step counts as 1, one that is cut back for more, and one that collapses for more still.
cdef const double COLLAPSE = 1e-4
cdef const double SETBACK_COUNT = 25, COLLAPSE_COUNT = 100
cdef const double MOST_BACKTRACKING = 120


@cython.final
cdef class LBFGSStep(SmoothStep):
    cdef double* history
    cdef double* scaled  # the latest preconditioned gradient
    cdef double[HISTORY] curvatures
    cdef Index depth, n_learnt
    cdef double backtracking
    cdef bint pending  # the latest entry still lacks its image

    def __cinit__(self, Problem problem, Schedule schedule):
        cdef double affordable = problem.objective.costs.gradient / self.size / STEP_COST
        self.depth = HISTORY
        if affordable < HISTORY and not schedule.exact_is_cheap():
            self.depth = max(<Index>affordable, LEAST_HISTORY)
        self.scaled = self.allocate((N_VECTORS * self.depth + 1) * self.size)
        self.history = self.scaled + self.size

    cdef inline double* entry(self, Index step, int kind) noexcept nogil:
        return self.history + (step % self.depth * N_VECTORS + kind) * self.size

    cdef Habits habits(self) noexcept nogil:
        return Habits(
            hessian_budget=4, refactorings=0, refresh_interval=20,
            samples_diagonal=not self.problem.penalty.has_unpenalised, uses_blocks=True,
        )

    cdef int begin(self, Point* here, bint resume, bint precise) except -1 nogil:
        self.backtracking = 0
        return SmoothStep.begin(self, here, resume, precise)

    cdef int take_curvature(self, Request request, double scale) except -1 nogil:
        self.n_learnt = self.pending = 0
        return SmoothStep.take_curvature(self, request, scale)

    cdef int learn(self, Point* old, Point* new, double length) except -1 nogil:
        cdef double* move = self.entry(self.n_learnt, MOVE)
        cdef double* change = self.entry(self.n_learnt, CHANGE)
        combine(move, 1, new.w, -1, old.w, self.size)
        combine(change, 1, new.gradient, -1, old.gradient, self.size)
        cdef double curvature = dot(move, change, self.size)
        if curvature > 0:
            copy(self.entry(self.n_learnt, IMAGE), self.scaled, self.size)
            self.curvatures[self.n_learnt % self.depth] = self.conjugate(move, change, curvature)
            self.n_learnt += 1
        else:
            self.n_learnt = 0
        self.pending = curvature > 0
        self.backtracking += (
            1 if length >= SETBACK else SETBACK_COUNT if length > COLLAPSE else COLLAPSE_COUNT
        )
        return 0

    cdef double conjugate(self, double* move, double* change, double curvature) noexcept nogil:
        """Take the last entry's share out of the new one, and return the curvature that is left.

        On a quadratic, that gives the steps of conjugate gradients without exact line searches
        (Vlcek and Luksan 2013).
        """
        cdef Index last = self.n_learnt - 1
        if last < 0:
            return curvature
        cdef double before = self.curvatures[last % self.depth]
        cdef double a = dot(move, self.entry(last, CHANGE), self.size)
        cdef double b = dot(change, self.entry(last, MOVE), self.size)
        cdef double left = curvature - a * b / before
        cdef bint quadratic = (a - b) * (a - b) < MOST_ASYMMETRY * left * before
        if not (quadratic and left > LEAST_CURVATURE_LEFT * curvature):
            return curvature
        add_scaled(move, -a / before, self.entry(last, MOVE), self.size)
        add_scaled(change, -b / before, self.entry(last, CHANGE), self.size)
        # The image's place still holds what is to be subtracted from the next one.
        add_scaled(self.entry(last + 1, IMAGE), b / before, self.entry(last, IMAGE), self.size)
        return left

    cdef bint gives_way(self, double relative_bound) noexcept nogil:
        """Where L-BFGS keeps being cut short, damped Newton steps make headway.

        If a Hessian for each is too dear, they come from Hessian products.
        """
        return self.backtracking > MOST_BACKTRACKING and not self.schedule.is_exact_newton()

    cdef Step hand_over(self):
        return self.pass_to(NewtonCGStep(self.problem, self.schedule, self))

    cdef bint takes_damping(self) noexcept nogil:
        return self.schedule.is_exact_newton()

    cdef bint is_costly(self) noexcept nogil:
        cdef double cost = self.schedule.cost(self.schedule.current())
        return self.schedule.is_fresh() and cost > 2 * self.problem.objective.costs.gradient

    cdef int propose(
        self, Point* here, double target, double aim, double* direction, Proposal* known
    ) except -1 nogil:
        cdef double* image
        self.precondition(here, aim, self.scaled, known)
        if self.pending:
            image = self.entry(self.n_learnt - 1, IMAGE)
            combine(image, 1, self.scaled, -1, image, self.size)
            self.pending = False
        self.two_loops(here.gradient, direction)
        known.exact = self.schedule.is_whole()
        # A sample may lack an extreme row, until a step has put it to the test.
        known.second_order = known.exact or (self.structure == FULL and not known.fresh)
        known.decrement = max(0.0, -dot(here.gradient, direction, self.size) / 2)
        known.bound = max(known.bound, MAX_OVERSTATEMENT * known.decrement)
        return 0

    cdef void two_loops(self, const double* gradient, double* direction) noexcept nogil:
        cdef Index i, size = self.size, last = self.n_learnt - 1
        cdef Index first = max(0, self.n_learnt - self.depth)
        cdef double[HISTORY] shares
        cdef double share, scale = 1
        copy(direction, gradient, size)
        for i in range(last, first - 1, -1):
            share = dot(self.entry(i, MOVE), direction, size) / self.curvatures[i % self.depth]
            add_scaled(direction, -share, self.entry(i, CHANGE), size)
            shares[i % self.depth] = share
        if self.n_learnt:
            share = dot(self.entry(last, CHANGE), self.entry(last, IMAGE), size)
            scale = self.curvatures[last % self.depth] / share if share > 0 else 1
        # The preconditioner is linear, so the images already known give its image of what is left.
        combine(direction, -scale, self.scaled, 0, self.scaled, size)
        for i in range(first, last + 1):
            add_scaled(direction, scale * shares[i % self.depth], self.entry(i, IMAGE), size)
        for i in range(first, last + 1):
            share = dot(self.entry(i, CHANGE), direction, size) / self.curvatures[i % self.depth]
            add_scaled(direction, -shares[i % self.depth] - share, self.entry(i, MOVE), size)
