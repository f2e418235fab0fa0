"""The proximal Newton step (Lee, Sun and Saunders 2014): minimise the quadratic model plus a
nonsmooth penalty.

The model is a Gram matrix while that is cheap, and is otherwise left in the rows.
"""

cimport cython
from libc.math cimport INFINITY

from ..hessian.hessian cimport MISSING, SOUND
from ..linalg.cholesky cimport cholesky_cost
from ..linalg.vectors cimport add_scaled, clear, combine, copy
from ..objective.objective cimport FULL, Request
from ..objective.problem cimport Point
from ..platform cimport Index
from ..runtime.memory cimport Buffer, doubles_of
from .quadratic cimport Quadratic
from .schedule cimport Habits
from .step cimport Step
from .stopping cimport Proposal

from .gram_quadratic import GramQuadratic
from .row_quadratic import RowQuadratic

# Speed
cdef const double HESSIAN_BUDGET = 20, COUPLED_HESSIAN_BUDGET = 45  # passes
cdef const double MOST_PATH_HESSIAN = 40, FEW_PASSES = 8  # for a Hessian from every row
cdef const double FEWEST_STEPS = 1.5  # in a run that begins with a fresh Hessian
cdef const double NEAR = 1e-5  # a relative decrement
cdef const double GUESS_AIM = 1e-9  # relative
cdef enum:
    REMEMBERED_RUNS = 3


@cython.final
cdef class ProxNewtonStep(Step):
    cdef Quadratic model
    cdef bint by_rows  # the model is left in the rows, and so is taken afresh at every point
    cdef bint inherited  # from a run at other strengths
    cdef bint was_fresh  # for the last step
    cdef double n_steps  # in this run
    cdef double wasted  # steps that a fresher Hessian would have spared
    cdef Buffer ends  # of the last few runs: the point, and the loss's gradient there
    cdef Index n_runs  # that have left one, each resumed from the one before
    cdef double scale

    cdef inline double* end_of(self, Index run) noexcept nogil:
        return self.ends.data + 2 * (run % REMEMBERED_RUNS) * self.size

    def correct_guess(self, guess, shares):
        """Improve a start at new strengths, without a pass, or return it as it is.

        It is near the sum of the last runs' minimisers times `shares`, which add up to 1. So its
        gradient is near the same sum of theirs, and the model can tell which columns come and go.
        """
        cdef bint dear = cholesky_cost(self.size) > self.problem.objective.costs.gradient
        if dear or self.by_rows or self.schedule.is_exact_newton():
            return guess
        if not self.ends.data or len(shares) > min(self.n_runs, REMEMBERED_RUNS):
            return guess
        cdef Quadratic model = self.model
        result = guess.copy()
        cdef double* w = doubles_of(result, self.size)
        self.problem.layout.to_centre(w)
        self.problem.make_feasible(w)
        copy(model.w, w, self.size)
        clear(model.gradient, self.size)
        for run, share in enumerate(shares, self.n_runs + 1 - len(shares)):
            add_scaled(w, -share, self.end_of(run), self.size)
            add_scaled(model.gradient, share, self.end_of(run) + self.size, self.size)
        with nogil:
            model.forget_penalty()
            model.multiply(w, model.image)
            add_scaled(model.gradient, 1, model.image, self.size)
            combine(w, 1, model.w, -1, w, self.size)
            self.problem.penalty.add_ridge(w, model.gradient)
            model.minimise(self.scale, 0, GUESS_AIM * self.scale)
        copy(w, model.w, self.size)
        self.problem.layout.to_origin(w)
        return result

    cdef Habits habits(self) noexcept nogil:
        """Products with the rows converge slowly where predictors interact, and are dear afar."""
        cdef bint coupled = self.problem.objective.family.block_bound > 1
        cdef double budget = COUPLED_HESSIAN_BUDGET if coupled else HESSIAN_BUDGET
        return Habits(
            hessian_budget=budget if self.problem.objective.has_rows() else INFINITY,
            refactorings=4, refresh_interval=0, samples_diagonal=False, uses_blocks=False,
        )

    cdef int begin(self, Point* here, bint resume, bint precise) except -1 nogil:
        self.n_runs = self.n_runs * resume + 1
        if resume and self.model is not None:
            self.schedule.resume()
            self.model.forget_penalty()
            self.inherited = True
            return 0 if self.by_rows else self.review_inheritance(here)
        return Step.begin(self, here, resume, precise)

    cdef int review_inheritance(self, Point* here) except -1 nogil:
        """Along a path one Hessian serves many runs, so is worth more than to any one of them."""
        self.wasted, self.n_steps = self.wasted + max(0.0, self.n_steps - FEWEST_STEPS), 0
        if self.passes_for_all_rows() > min(self.wasted, MOST_PATH_HESSIAN):
            return 0
        self.use_all_rows()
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
        if stale and self.was_fresh:
            self.doubt_sample(known.decrement / here.value)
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
        return 0 if self.by_rows else self.remember_end()

    cdef void doubt_sample(self, double relative_decrement) noexcept nogil:
        """One that has served for just a step may lack an extreme row. Near the minimum it must."""
        if relative_decrement < NEAR or self.passes_for_all_rows() < FEW_PASSES:
            self.use_all_rows()

    cdef void use_all_rows(self) noexcept nogil:
        self.schedule.remedy(MISSING if self.schedule.current().rows < INFINITY else SOUND)

    cdef double passes_for_all_rows(self) noexcept nogil:
        """The cost of the Hessian in use, were it not sampled."""
        cdef Request request = self.schedule.current()
        request.rows = INFINITY
        return self.schedule.cost(request) / self.problem.objective.costs.gradient

    cdef int remember_end(self) except -1 nogil:
        cdef Index j
        if not self.ends.data:
            self.reserve(&self.ends, 2 * REMEMBERED_RUNS * self.size)
            self.n_runs = 1
        cdef double* end = self.end_of(self.n_runs)
        for j in range(self.size):
            end[j] = self.model.w[j]
            end[self.size + j] = self.model.gradient[j] - self.problem.penalty.l2[j] * end[j]
        return 0

    cdef int minimise_model(
        self, Point* here, double target, double aim, Proposal* known
    ) except -1 nogil:
        self.model.origin = here.w
        copy(self.model.w, here.w, self.size)
        copy(self.model.gradient, here.gradient, self.size)
        known.decrement = max(self.model.minimise(here.value, target, aim), 0.0)
        known.unreliable_pivot, self.scale = self.model.unreliable_pivot, here.value
        known.bound = self.model.bound(here, known.decrement)
        return 0
