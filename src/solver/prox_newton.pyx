"""The proximal Newton step (Lee, Sun and Saunders 2014): minimise the quadratic model plus a
nonsmooth penalty.

Coordinate descent finds which parameters are at zero or a bound. A projected Newton step on the
others, the free set, finishes (Bertsekas 1982).
"""

cimport cython
from libc.math cimport INFINITY, fabs

from ..linalg.vectors cimport add_scaled, combine, copy, dot
from ..objective.objective cimport FULL, Request
from ..objective.problem cimport Point, Problem
from ..penalty.penalty cimport NonsmoothPenalty
from ..platform cimport Index
from .quadratic cimport Quadratic
from .schedule cimport Habits, Schedule
from .step cimport Step
from .stopping cimport Proposal

from .gram_quadratic import GramQuadratic
from .row_quadratic import RowQuadratic

# Correctness
cdef const double AT_BREAKPOINT = 1 - 1e-12  # a move this near to one lands on it
cdef const double NO_GAIN = 1e-9, SMALL_GAIN = 1e-4  # times the aim

# Speed. A solve on the free set cuts its decrement to FORCING * gain / objective of itself, or to
# AIM_FORCING * aim / gain: little accuracy is needed while the model is poor, or near the end.
cdef const double FORCING = 8, LOOSEST = 0.1, TIGHTEST = 2e-3
cdef const double AIM_FORCING = 0.01, LOOSEST_NEAR_AIM = 0.02
cdef const double BACKTRACK = 0.25, SHORTEST_PROJECTION = 0.01
cdef const double HESSIAN_BUDGET = 20, COUPLED_HESSIAN_BUDGET = 45  # passes


@cython.final
cdef class ProxNewtonStep(Step):
    cdef NonsmoothPenalty penalty
    cdef Quadratic model
    cdef bint by_rows  # the model is left in the rows, and so is taken afresh at every point
    cdef double* w  # the model's minimiser so far
    cdef double* gradient  # of the model, there
    cdef double* free_set
    cdef double* slopes
    cdef double* newton
    cdef double* breakpoints
    cdef double* move
    cdef double* image
    cdef bint unblocked  # the last Newton step was taken whole
    cdef bint trusts_sweeps
    cdef bint unreliable_pivot  # see Proposal
    cdef double gain  # in the model, so far
    cdef double reduction  # of the free set's decrement, that is worth iterating for

    def __cinit__(self, Problem problem, Schedule schedule):
        self.penalty = problem.penalty
        self.w = self.allocate(8 * self.size)
        self.gradient, self.free_set = self.w + self.size, self.w + 2 * self.size
        self.slopes, self.newton = self.w + 3 * self.size, self.w + 4 * self.size
        self.move, self.image = self.w + 5 * self.size, self.w + 6 * self.size
        self.breakpoints = self.w + 7 * self.size

    cdef Habits habits(self) noexcept nogil:
        """Sweeps over the rows need the columns, and must be cautious where predictors interact."""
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
            return 0
        self.trusts_sweeps = True
        return Step.begin(self, here, resume, precise)

    cdef int take_curvature(self, Request request, double scale) except -1 nogil:
        if self.model is None or self.by_rows != (request.structure != FULL):
            self.by_rows = request.structure != FULL
            with gil:
                kind = RowQuadratic if self.by_rows else GramQuadratic
                self.model = kind(self.problem, self.schedule)
        self.model.update(request, scale)
        return self.model.flaw

    cdef int learn(self, Point* old, Point* new, double length) except -1 nogil:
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
        while stale or self.schedule.remedy(self.model.flaw):  # a free set can show a new flaw
            self.renew(here)
            self.minimise_model(here, target, aim, known)
            stale = False
        self.schedule.note(known.decrement)
        known.duality_gap, known.rounding = INFINITY, self.model.rounding(here.w)
        known.fresh = self.by_rows or self.schedule.is_fresh()
        known.exact = self.by_rows or self.schedule.is_whole()
        # With few rows some directions are flat, but old or updated curvature hides that.
        cdef bint tall = self.problem.objective.costs.n_rows > 2 * self.problem.layout.width
        known.trusted = not self.damped and (known.fresh or tall and not self.model.distorted)
        # A sample may lack an extreme row, until a step has put it to the test.
        known.second_order = known.trusted and (known.exact or not known.fresh)
        combine(direction, 1, self.w, -1, here.w, self.size)
        return 0

    cdef int minimise_model(
        self, Point* here, double target, double aim, Proposal* known
    ) except -1 nogil:
        copy(self.w, here.w, self.size)
        copy(self.gradient, here.gradient, self.size)
        cdef double swept = self.model.sweep(self.w, self.gradient, False)
        self.gain, self.unreliable_pivot = swept, False
        self.reduction = max(
            TIGHTEST, min(LOOSEST, FORCING * swept / here.value),
            min(LOOSEST_NEAR_AIM, AIM_FORCING * aim / swept),
        )
        # Sweeps that settle at once may yet hide a slow direction, so the last step needs Newton's.
        if not (self.model.swept_well and self.trusts_sweeps and swept > 2 * target):
            self.alternate(aim)
        known.decrement, known.unreliable_pivot = max(self.gain, 0.0), self.unreliable_pivot
        self.trusts_sweeps &= not (self.model.swept_well and self.gain > 2 * max(swept, aim))
        known.bound = self.model.bound(here, known.decrement)
        return 0

    cdef int alternate(self, double aim) except -1 nogil:
        """Between Newton steps and sweeps, until a sweep gains next to nothing."""
        cdef bint settled, dear = self.by_rows or self.schedule.current().refined
        cdef double decrease
        cdef Index _
        for _ in range(self.model.effort.max_rounds):
            self.take_newton_steps()
            if dear and self.unblocked and self.gain > aim:
                break  # the next quadratic model is worth more than finishing this one
            decrease = self.model.sweep(self.w, self.gradient, self.unblocked)
            self.gain += decrease
            settled = decrease <= max(self.model.effort.settled * self.gain, NO_GAIN * aim)
            if settled and (self.unblocked or self.gain < SMALL_GAIN * aim):
                break
            if self.model.flaw and self.schedule.current().single:
                break
        return 0

    cdef int take_newton_steps(self) except -1 nogil:
        """Keep each parameter that blocks the way where it is, lest a sweep free it too soon."""
        cdef double gain
        cdef Index _
        for _ in range(self.model.effort.max_newton_steps):
            gain = self.take_newton_step()
            self.gain += gain
            if self.unblocked or gain == 0:
                break
            self.problem.objective.team.check_signals()
        return 0

    cdef double take_newton_step(self) except? -1 nogil:
        """Stop each parameter at its breakpoint, and return the gain."""
        cdef double first_break = 1, length = 1, change
        cdef Index j
        self.penalty.find_free_set(self.w, self.gradient, self.free_set, self.slopes)
        cdef bint unreliable = self.model.solve(
            self.slopes, self.free_set, self.reduction, self.newton
        )
        self.penalty.find_breakpoints(self.w, self.newton, self.breakpoints)
        for j in range(self.size):
            if self.newton[j] != 0:
                first_break = min(first_break, self.breakpoints[j] / self.newton[j])
        self.unblocked = first_break == 1
        self.unreliable_pivot |= unreliable and self.unblocked
        while True:
            change = self.try_length(length)
            if change < 0 or length <= first_break:
                break
            length *= BACKTRACK
            if length <= max(first_break, SHORTEST_PROJECTION):
                length = first_break
        if not change < 0:
            return 0
        self.penalty.move(self.w, 1, self.move, self.slopes)
        copy(self.w, self.slopes, self.size)
        add_scaled(self.gradient, 1, self.image, self.size)
        return -change

    cdef double try_length(self, double length) except? -1 nogil:
        """The model's change along Newton's step, projected."""
        cdef Index j
        for j in range(self.size):
            self.move[j] = length * self.newton[j]
            if 0 != fabs(self.move[j]) >= AT_BREAKPOINT * fabs(self.breakpoints[j]):
                self.move[j] = self.breakpoints[j]
        self.model.multiply(self.move, self.image)
        return (
            dot(self.move, self.gradient, self.size) + dot(self.move, self.image, self.size) / 2
            + self.penalty.nonsmooth_change(self.w, self.move)
        )
