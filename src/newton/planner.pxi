# When to buy curvature, and how much. Start cheap; pay more only when the time that progress so
# far predicts is longer than the purchase, and never much more than has been spent already.

from libc.math cimport INFINITY, log

cpdef enum:
    MAX_FACTORED = 10_000  # the most parameters whose Hessian the solver forms

cdef double CHEAP = 4e5  # nanoseconds for which nobody would give up an exact Newton step
cdef double LEAST_ROWS_PER_PARAMETER = 8  # a smaller sample is a poor metric
cdef double SETBACK = 0.3, WALL = 1e-3  # lengths of steps
cdef Index MANY_STEPS = 40
cdef double INSISTING_PASSES = 100  # about what a hard Newton step by conjugate gradients takes

# The memory that curvature may take, where every column is penalised and so none is essential.
cdef double COPIES_OF_X = 3
cdef double SPARE_BYTES = 40e6

cdef enum Flaw:  # of a Hessian
    SOUND
    MISSING  # a column has no curvature at all
    SINGULAR  # to the precision that it was computed in


cdef struct Habits:  # of a kind of step
    double eagerness  # passes that a first Hessian is worth
    double refactorings  # that the steps after it will need
    double patience  # passes before moments or a pooled block are renewed
    bint samples_moments
    bint uses_blocks


cdef class Planner:
    """Its fields are its own. It reads the time spent on passes from the objective's counts."""

    cdef Objective objective
    cdef Penalty penalty
    cdef Habits habits
    cdef Request request  # the curvature in use
    cdef bint cheap
    cdef bint needs_full  # only a full Hessian can tell whether the minimum is unique

    cdef bint all_rows, exact, insisting  # each, once set, stays set for the run
    cdef bint fresh  # the curvature is that of the current point
    cdef bint expired  # it must be renewed before the next step
    cdef Index n_steps, n_setbacks, n_walls
    cdef double charged  # beside the passes of this run
    cdef double spent_at_renewal, spent_at_review
    cdef double last_gap, recent_progress, recent_time

    def __cinit__(self, Objective objective, Penalty penalty):
        self.objective, self.penalty = objective, penalty
        self.take_stock()

    cdef void reset(self, Habits habits, bint precise) noexcept nogil:
        self.take_stock()
        self.habits = habits
        self.all_rows = self.exact = self.insisting = self.fresh = self.expired = False
        self.charged = self.spent_at_renewal = self.spent_at_review = 0
        self.recent_progress = self.recent_time = 0
        self.n_steps = self.n_setbacks = self.n_walls = 0
        self.needs_full = (
            precise and self.penalty.smooth and self.penalty.has_unpenalised
            and self.can_factor(FULL)
        )
        self.request = Request(MOMENTS, 0, False, False)
        self.request = self.affordable(0)

    cdef void resume(self) noexcept nogil:
        """Carry the curvature over to a nearby problem."""
        self.insisting = self.fresh = False
        self.charged = self.spent_at_review  # the objective's counts begin again
        self.last_gap = 0
        self.n_steps = self.n_setbacks = self.n_walls = 0

    cdef inline void adopt(self, Habits habits) noexcept nogil:
        self.habits = habits

    cdef inline Request current(self) noexcept nogil:
        return self.request

    cdef inline bint is_fresh(self) noexcept nogil:
        return self.fresh

    cdef inline bint is_due(self) noexcept nogil:
        """Whether the curvature must be renewed, however well it is doing."""
        return self.expired or (self.insisting and not self.fresh)

    cdef inline bint is_insisting(self) noexcept nogil:
        return self.insisting

    cdef inline bint exact_is_cheap(self) noexcept nogil:
        return self.cheap

    cdef inline double spent(self) noexcept nogil:
        cdef Work work = self.objective.work
        return self.charged + (work.passes + work.products) * self.objective.costs.gradient

    cdef bint favours_history(self) noexcept nogil:
        """Whether L-BFGS's history is cheap beside a pass."""
        return self.cheap or 20.0 * self.objective.size < self.objective.costs.gradient

    cdef bint affords_insisting(self) noexcept nogil:
        cdef double cost = self.cost(Request(FULL, INFINITY, False, False))
        return self.cheap or self.can_factor(FULL) and (
            cost < INSISTING_PASSES * self.objective.costs.gradient
        )

    cdef inline bint can_factor(self, Detail detail) noexcept nogil:
        return self.objective.curvature_size(detail) <= <double>MAX_FACTORED * MAX_FACTORED and (
            self.penalty.has_unpenalised or self.exact and self.insisting
            or self.memory(detail) <= SPARE_BYTES + COPIES_OF_X * self.objective.costs.bytes
        )

    cdef double memory(self, Detail detail) noexcept nogil:
        """In bytes: the curvature and its factor, and two threads' sums."""
        return 16.0 * (self.objective.curvature_size(detail) + <double>self.objective.width ** 2)

    cdef void take_stock(self) noexcept nogil:
        cdef double hessian = self.cost(Request(FULL, INFINITY, False, False))
        self.cheap = self.objective.costs.gradient + hessian <= CHEAP

    cdef double terms(self, Detail detail) noexcept nogil:
        return self.objective.costs.n_rows * count_terms(detail, self.objective.n_scores)

    cdef inline double uptake(self, Detail detail) noexcept nogil:
        return self.objective.costs.uptake if detail == FULL else 1

    cdef double cost(self, Request request) noexcept nogil:
        cdef RowCosts row = self.objective.costs.row
        cdef double terms = self.terms(request.detail)
        cdef double rows = min(request.rows * self.uptake(request.detail), terms)
        if request.detail == MOMENTS:
            return terms + rows * row.moments + self.objective.curvature_size(MOMENTS)
        return (
            terms + rows * (row.gram if request.single else row.exact_gram)
            + self.factor_cost(request.detail)
        )

    cdef double factor_cost(self, Detail detail) noexcept nogil:
        cdef double order = self.objective.size if detail == FULL else self.objective.width
        cdef double entries = self.objective.curvature_size(detail)
        return entries / (order * order) * cholesky_cost(order)

    cdef Request affordable(self, double remaining) noexcept nogil:
        """The best curvature to buy, if otherwise `remaining` nanoseconds of work are left."""
        cdef double one_pass = self.objective.costs.gradient, spent = self.spent()
        cdef double at_once = self.habits.eagerness * one_pass
        cdef double earned = min(3 * spent, remaining / 2)
        cdef double budget = max(one_pass / 2, min(spent / 2, remaining / 6))
        cdef bint uses_blocks = self.habits.uses_blocks and self.objective.n_scores > 1
        cdef Request request
        if self.cheap:
            return self.sized(FULL, INFINITY)
        if self.can_factor(FULL):
            request = self.sized(FULL, budget)
            if self.insisting or self.request.detail == FULL or self.cost(request) <= max(
                at_once, earned - self.habits.refactorings * self.factor_cost(FULL)
            ):
                return request
        if uses_blocks and self.can_factor(BLOCKS):
            request = self.sized(BLOCKS, budget)
            if self.request.detail == BLOCKS or self.cost(request) <= max(
                at_once, min(earned, remaining / 4)
            ):
                return request
        if uses_blocks and not self.penalty.has_unpenalised and self.can_factor(POOLED):
            request = self.sized(POOLED, max(budget, 1.5 * one_pass))
            if self.request.detail == POOLED or self.cost(request) <= max(at_once, earned):
                return request
        return self.sized(MOMENTS, one_pass / 8 if self.habits.samples_moments else INFINITY)

    cdef Request sized(self, Detail detail, double budget) noexcept nogil:
        """As many rows as `budget` buys, and no fewer than are of use or are in use."""
        cdef RowCosts row = self.objective.costs.row
        cdef double terms = self.terms(detail), rows
        cdef double saving = terms * (row.exact_gram - row.gram)
        cdef bint single = not self.exact and saving > 150 * self.objective.size
        if detail == MOMENTS:
            rows = max(budget / row.moments, 1000.0 * self.objective.n_scores / row.fill)
        else:
            rows = budget / row.gram / self.uptake(detail)
            rows = max(rows, LEAST_ROWS_PER_PARAMETER * (
                self.objective.width if detail == POOLED else self.objective.size
            ))
        rows = max(rows, terms / MAX_INFLATION)
        if detail == self.request.detail:
            rows = max(rows, self.request.rows)
        # With many classes most terms are negligible, so a threshold always pays.
        cdef bint many_terms = self.objective.n_scores >= 4 and detail != POOLED
        if self.all_rows or (rows > 0.6 * terms and not many_terms):
            rows = INFINITY
        return Request(detail, rows, single, self.request.refined)

    cdef inline void charge(self, double nanoseconds) noexcept nogil:
        """For work other than passes and renewals."""
        self.charged += nanoseconds

    cdef inline void note(self, double decrement) noexcept nogil:
        self.last_gap = decrement

    cdef inline void expire(self) noexcept nogil:
        self.expired = True

    cdef void renewed(self) noexcept nogil:
        self.charged += self.cost(self.request)
        self.spent_at_renewal = self.spent_at_review = self.spent()
        self.recent_progress *= 0.3  # so that one poor step after it does not decide the pace
        self.recent_time *= 0.3
        self.fresh, self.expired = True, False

    cdef void stepped(self, double length) noexcept nogil:
        self.fresh = False
        self.n_steps += 1
        self.n_setbacks += length < SETBACK
        self.n_walls += length < WALL
        if length < WALL:  # an extreme row matters, which a sample or an old Hessian lacks
            self.all_rows = self.expired = True
        if self.n_walls >= 2 and self.can_factor(FULL) or (
            (self.n_setbacks >= 2 or self.n_steps >= MANY_STEPS) and self.affords_insisting()
        ):
            self.insist()

    cdef bint review(self, double gap, double bound, double target) noexcept nogil:
        """After a step with the old curvature: should it be renewed, as `request` then says?"""
        cdef double spent = self.spent()
        cdef double elapsed = spent - self.spent_at_review, age = spent - self.spent_at_renewal
        self.spent_at_review = spent
        if self.is_due():
            self.request = self.affordable(0)
            return True
        if self.needs_full and self.request.detail != FULL and gap < 1e4 * target:
            self.request = self.sized(FULL, 0)
            return True
        if self.fresh or bound <= target or self.last_gap == 0:
            return False
        self.recent_progress = 0.7 * self.recent_progress + log(self.last_gap / gap)
        self.recent_time = 0.7 * self.recent_time + elapsed
        cdef double pace = max(self.recent_progress / self.recent_time, 0.05 / elapsed)
        cdef double remaining = log(bound / target) / pace
        cdef Request request = self.affordable(remaining)
        cdef double cost = self.cost(request), least_age = cost / 3
        cdef double afterwards = 1.5 * elapsed
        if request.detail > self.request.detail:
            least_age = 0
        elif request.detail == BLOCKS:
            least_age = 2 * cost
        elif request.detail < BLOCKS:
            least_age = 2 * cost + self.habits.patience * self.objective.costs.gradient
        if request.detail == FULL and request.rows < INFINITY:
            # A sampled Hessian divides the gap by a share of its rows per parameter at each step.
            afterwards = self.objective.costs.gradient * (
                log(max(MAX_INFLATION * gap / target, 1.0))
                / log(request.rows / self.objective.size / 3)
            )
        if remaining > cost + afterwards and age >= least_age:
            self.request = request
            return True
        return False

    cdef bint is_whole(self) noexcept nogil:
        """Whether the curvature in use is a full Hessian over every row."""
        return self.request.detail == FULL and self.request.rows == INFINITY

    cdef bint can_insist(self) noexcept nogil:
        return not (self.insisting or (self.fresh and self.is_whole()))

    cdef void insist(self) noexcept nogil:
        """Use the best curvature, afresh, at every step from now on."""
        self.fresh &= not self.can_insist()
        self.insisting = self.all_rows = True

    cdef bint can_refine(self) noexcept nogil:
        return not self.request.refined

    cdef void refine(self) noexcept nogil:
        """Insist, and measure from the rows the pivots that are in doubt."""
        self.request.refined = self.insisting = self.all_rows = self.exact = self.expired = True
        self.fresh, self.request = False, self.sized(FULL, INFINITY)

    cdef bint remedy(self, Flaw flaw) noexcept nogil:
        """Ask for more rows or more precision, if either could mend the flaw."""
        cdef bint sampled = self.request.rows < INFINITY
        if flaw == SOUND or not (sampled or self.request.single):
            return False
        self.charged += self.cost(self.request)
        if sampled and (flaw == MISSING or not self.request.single):
            self.all_rows = True
            self.request.rows = INFINITY
        else:
            self.exact = True
            self.request.single = False
        return True
