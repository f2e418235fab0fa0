"""Truncated Newton steps (Dembo and Steihaug 1983), for problems too wide or hard for L-BFGS."""

cimport cython
from libc.math cimport fabs, sqrt

from ..linalg.vectors cimport clear, dot
from ..objective.objective cimport FULL
from ..objective.problem cimport Point, Problem
from ..platform cimport Index
from .conjugate_gradients cimport ConjugateGradients
from .schedule cimport Habits, Schedule
from .smooth_step cimport SmoothStep
from .step cimport Step
from .stopping cimport Proposal

# Speed. A solve cuts the decrement to FORCING * sqrt(decrement / objective) of itself, so it is
# more exact as the quadratic model is (Eisenstat and Walker 1996).
cdef const double FORCING = 4
cdef const double LOOSEST = 0.4, TIGHTEST = 1e-6
cdef const double NEARLY_DONE = 1e-6  # a relative bound
cdef enum:  # a solve ends at doubling intervals, so that a better preconditioner can be bought
    FIRST_LIMIT = 30
    LAST_LIMIT = 2000
cdef const double DEAR_HESSIAN_PASSES = 20
cdef const int MOST_ROUGH_SOLVES = 30  # a fit that needs more may be held back by their errors


@cython.final
cdef class NewtonCGStep(SmoothStep):
    cdef ConjugateGradients solver
    cdef SmoothStep predecessor  # that gave way to it, if any
    cdef Index n_products, n_solves

    def __cinit__(self, Problem problem, Schedule schedule, SmoothStep predecessor=None):
        self.solver, self.predecessor = ConjugateGradients(problem), predecessor

    cdef Habits habits(self) noexcept nogil:
        return Habits(
            hessian_budget=4, refactorings=0, refresh_interval=8, samples_diagonal=False,
            uses_blocks=True,
        )

    cdef bint is_costly(self) noexcept nogil:
        return True

    cdef int begin(self, Point* here, bint resume, bint precise) except -1 nogil:
        self.n_products = self.n_solves = 0
        return SmoothStep.begin(self, here, resume, precise)

    cdef int propose(
        self, Point* here, double target, double aim, double* direction, Proposal* known
    ) except -1 nogil:
        self.precondition(here, aim, direction, known)
        cdef bint by_gap = self.awaits_gap()
        if known.duality_gap <= aim:
            clear(direction, self.size)
            return 0
        self.problem.multiplies_roughly = self.takes_rough_products()
        cdef double reduction = min(LOOSEST, FORCING * sqrt(known.decrement / fabs(here.value)))
        cdef Index count = self.solver.solve(
            self.hessian, here.gradient, NULL, max(reduction, TIGHTEST), 0 if by_gap else aim / 2,
            min(FIRST_LIMIT + self.n_products, LAST_LIMIT), direction,
        )
        self.n_products += count
        self.n_solves += 1
        self.schedule.charge(count * self.hessian.solve_cost)
        known.decrement = max(0.0, -dot(here.gradient, direction, self.size) / 2)
        known.bound = max(known.duality_gap if by_gap else known.bound, known.decrement)
        known.trusted &= self.problem.objective.tails.damping == 0
        return 0

    cdef bint awaits_gap(self) noexcept nogil:
        """Whether more products will close the duality gap sooner than Hessians could end a fit."""
        return self.structure == FULL and not (
            self.problem.penalty.has_unpenalised or self.schedule.is_exact_newton()
        ) and self.schedule.cost(self.schedule.current()) > (
            DEAR_HESSIAN_PASSES * self.problem.objective.costs.gradient
        )

    cdef bint takes_rough_products(self) noexcept nogil:
        """Only where nothing but the duality gap can end the fit, which owes them nothing."""
        return (
            self.problem.surrogate is not None and self.n_solves < MOST_ROUGH_SOLVES
            and not (self.problem.penalty.has_unpenalised or self.schedule.is_exact_newton())
            and self.structure != FULL
        )

    cdef bint gives_way(self, double relative_bound) noexcept nogil:
        """Products see rows of little weight poorly, so a full Hessian has the last word."""
        return self.predecessor is not None and relative_bound < NEARLY_DONE and (
            self.schedule.current().structure == FULL and not self.awaits_gap()
        )

    cdef Step hand_over(self):
        self.schedule.use_exact_newton()
        return self.pass_to(self.predecessor)
