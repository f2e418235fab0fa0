"""The proximal Newton step (Lee, Sun and Saunders 2014): minimise the quadratic model plus a
nonsmooth penalty.

The model is a Gram matrix while that is cheap, and is otherwise left in the rows.
"""

cimport cython
from libc.math cimport INFINITY

from ..hessian.hessian cimport MISSING, SOUND
from ..linalg.vectors cimport combine, copy
from ..objective.objective cimport FULL, Request
from ..objective.problem cimport Point
from .quadratic cimport Quadratic
from .schedule cimport Habits
from .step cimport Step
from .stopping cimport Proposal

from .gram_quadratic import GramQuadratic
from .row_quadratic import RowQuadratic

# Speed
cdef const double HESSIAN_BUDGET = 20, COUPLED_HESSIAN_BUDGET = 45  # passes
cdef const double MOST_PATH_HESSIAN = 40  # passes
cdef const double FEWEST_STEPS = 1.5  # in a run that begins with a fresh Hessian
cdef const double NEAR = 1e-5  # a relative decrement


@cython.final
cdef class ProxNewtonStep(Step):
    cdef Quadratic model
    cdef bint by_rows  # the model is left in the rows, and so is taken afresh at every point
    cdef bint inherited  # from a run at other strengths
    cdef bint was_fresh  # for the last step
    cdef double n_steps  # in this run
    cdef double wasted  # steps that a fresher Hessian would have spared

    cdef Habits habits(self) noexcept nogil:
        """Products with the rows converge slowly where predictors interact, and are dear afar."""
        cdef bint coupled = self.problem.objective.family.block_bound > 1
        cdef double budget = COUPLED_HESSIAN_BUDGET if coupled else HESSIAN_BUDGET
        return Habits(
            hessian_budget=budget if self.problem.objective.has_columns() else INFINITY,
            refactorings=4, refresh_interval=0, samples_diagonal=False, uses_blocks=False,
        )

    cdef int begin(self, Point* here, bint resume, bint precise) except -1 nogil:
        if resume and self.model is not None:
            self.schedule.resume()
            self.model.forget_penalty()
            self.inherited = True
            return 0 if self.by_rows else self.review_inheritance(here)
        return Step.begin(self, here, resume, precise)

    cdef int review_inheritance(self, Point* here) except -1 nogil:
        """Along a path one Hessian serves many runs, so is worth more than to any one of them."""
        cdef Request request = self.schedule.current()
        cdef double one_pass = self.problem.objective.costs.gradient
        self.wasted, self.n_steps = self.wasted + max(0.0, self.n_steps - FEWEST_STEPS), 0
        request.rows = INFINITY
        if self.schedule.cost(request) > min(self.wasted, MOST_PATH_HESSIAN) * one_pass:
            return 0
        self.schedule.remedy(MISSING if self.schedule.current().rows < INFINITY else SOUND)
        return self.renew(here)

    cdef int take_curvature(self, Request request, double scale) except -1 nogil:
        if self.model is None or self.by_rows != (request.structure != FULL):
            self.by_rows = request.structure != FULL
            with gil:
                kind = RowQuadratic if self.by_rows else GramQuadratic
                self.model = kind(self.problem, self.schedule)
        self.model.update(request, scale)
        self.inherited, self.wasted = False, 0
        return self.model.flaw

    cdef int learn(self, Point* old, Point* new, double length) except -1 nogil:
        self.n_steps += 1
        if not self.schedule.is_exact_newton():
            self.model.learn(old, new)
        return 0

    cdef void write_probe(self, double* out) noexcept nogil:
        self.model.write_probe(out)

    cdef bint takes_damping(self) noexcept nogil:
        return self.by_rows or self.schedule.is_due()

    cdef int propose(
        self, Point* here, double target, double aim, double* direction, Proposal* known
    ) except -1 nogil:
        if self.schedule.is_due():
            self.schedule.review(0, 0, aim)
            self.renew(here)
        elif self.by_rows and not self.schedule.is_fresh():
            self.model.update(self.schedule.current(), here.value)
            self.damped = self.problem.objective.tails.damping > 0
        self.minimise_model(here, target, aim, known)
        cdef bint stale = self.schedule.review(known.decrement, known.bound, aim) and (
            self.schedule.current().structure == FULL
        )
        # A sample that has failed so soon, and so near the minimum, lacks an extreme row.
        if stale and self.was_fresh and known.decrement < NEAR * here.value and (
            self.schedule.current().rows < INFINITY
        ):
            self.schedule.remedy(MISSING)
        while stale or self.schedule.remedy(self.model.flaw):  # a free set can show a new flaw
            self.renew(here)
            self.minimise_model(here, target, aim, known)
            stale = False
        self.schedule.note(known.decrement)
        known.duality_gap, known.rounding = INFINITY, self.model.rounding(here.w)
        known.fresh = self.by_rows or self.schedule.is_fresh()
        self.was_fresh = known.fresh
        known.exact = self.by_rows or (self.schedule.is_whole() and not self.inherited)
        # With few rows some directions are flat, but old or updated curvature hides that.
        cdef bint tall = self.problem.objective.costs.n_rows > 2 * self.problem.layout.width
        known.trusted = not self.damped and (known.fresh or tall and not self.model.distorted)
        # A sample may lack an extreme row, until a step has put it to the test.
        known.second_order = known.trusted and (known.exact or not known.fresh)
        combine(direction, 1, self.model.w, -1, here.w, self.size)
        return 0

    cdef int minimise_model(
        self, Point* here, double target, double aim, Proposal* known
    ) except -1 nogil:
        copy(self.model.w, here.w, self.size)
        copy(self.model.gradient, here.gradient, self.size)
        known.decrement = max(self.model.minimise(here.value, target, aim), 0.0)
        known.unreliable_pivot = self.model.unreliable_pivot
        known.bound = self.model.bound(here, known.decrement)
        return 0
