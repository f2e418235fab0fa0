# When to buy curvature, and how much. Start cheap; pay more only when the time that progress so
# far predicts is longer than the purchase, and never much more than has been spent already.

from libc.math cimport INFINITY, log

cpdef enum:
    MAX_FACTORED = 10_000  # the most parameters whose Hessian the solver forms

cdef double CHEAP = 4e5  # nanoseconds for which nobody would give up an exact Newton step
cdef double LEAST_ROWS_PER_PARAMETER = 8  # a smaller sample is a poor metric

cdef enum Flaw:  # of a Hessian
    SOUND
    MISSING  # a column has no curvature at all
    SINGULAR  # to the precision that it was computed in


cdef class Planner:
    cdef Objective objective
    cdef Request request  # the curvature in use
    cdef double eagerness  # passes that a first Hessian is worth
    cdef double refactorings  # that the steps after it will need
    cdef double patience  # passes before moments or a pooled block are renewed
    cdef bint sample_moments, uses_blocks, pools
    cdef bint exact_is_cheap
    cdef bint needs_full  # only a full Hessian can tell whether the minimum is unique

    cdef bint all_rows, exact, insisting  # each, once set, stays set for the run
    cdef bint fresh  # the curvature is that of the current point
    cdef bint expired  # it must be renewed before the next step
    cdef bint blind  # the step in hand rests on a pivot that is lost in rounding error
    cdef bint sharp  # such pivots are measured from the rows
    cdef double scale  # of the objective
    cdef double spent, spent_at_renewal, spent_at_review
    cdef double last_gap, recent_progress, recent_time

    def __cinit__(self, Objective objective, Penalty penalty):
        self.objective = objective
        self.eagerness = 4
        self.uses_blocks = objective.n_scores > 1
        self.pools = self.uses_blocks and not penalty.has_unpenalised
        self.take_stock()

    cdef void reset(self) noexcept nogil:
        self.take_stock()
        self.all_rows = self.exact = self.insisting = self.sharp = False
        self.fresh = self.expired = False
        self.spent = self.spent_at_renewal = self.spent_at_review = 0
        self.recent_progress = self.recent_time = 0
        self.request = Request(MOMENTS, 0, False)
        self.request = self.affordable(0)

    cdef void resume(self) noexcept nogil:
        """Carry the curvature over to a nearby problem."""
        self.insisting = self.sharp = self.fresh = False
        self.last_gap = 0

    cdef bint favours_history(self) noexcept nogil:
        """Whether L-BFGS's history is cheap beside a pass."""
        return self.exact_is_cheap or 20.0 * self.objective.size < self.objective.costs.gradient

    cdef inline bint can_factor(self, Detail detail) noexcept nogil:
        return self.objective.curvature_size(detail) <= <double>MAX_FACTORED * MAX_FACTORED

    cdef void take_stock(self) noexcept nogil:
        cdef double step = self.objective.costs.gradient + self.cost(Request(FULL, INFINITY, False))
        self.exact_is_cheap = step <= CHEAP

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
        cdef double one_pass = self.objective.costs.gradient
        cdef double at_once = self.eagerness * one_pass, earned = min(3 * self.spent, remaining / 2)
        cdef double budget = max(one_pass / 2, min(self.spent / 2, remaining / 6))
        cdef Request request
        if self.exact_is_cheap:
            return self.sized(FULL, INFINITY)
        if self.can_factor(FULL):
            request = self.sized(FULL, budget)
            if self.insisting or self.request.detail == FULL or self.cost(request) <= max(
                at_once, earned - self.refactorings * self.factor_cost(FULL)
            ):
                return request
        if self.uses_blocks and self.can_factor(BLOCKS):
            request = self.sized(BLOCKS, budget)
            if self.request.detail == BLOCKS or self.cost(request) <= max(
                at_once, min(earned, remaining / 4)
            ):
                return request
        if self.pools and self.can_factor(POOLED):
            request = self.sized(POOLED, max(budget, 1.5 * one_pass))
            if self.request.detail == POOLED or self.cost(request) <= max(at_once, earned):
                return request
        return self.sized(MOMENTS, one_pass / 8 if self.sample_moments else INFINITY)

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
        return Request(detail, rows, single)

    cdef inline void charge(self, double passes) noexcept nogil:
        self.spent += passes * self.objective.costs.gradient

    cdef void renewed(self) noexcept nogil:
        self.spent += self.cost(self.request)
        self.spent_at_renewal = self.spent_at_review = self.spent
        self.recent_progress *= 0.3  # so that one poor step after it does not decide the pace
        self.recent_time *= 0.3
        self.fresh, self.expired = True, False

    cdef void stepped(self, double length) noexcept nogil:
        self.fresh = False
        if length < 1e-4 and self.request.rows < INFINITY:  # the sample missed rows that matter
            self.request.rows *= 4
            self.expired = True

    cdef bint review(self, double gap, double bound, double target) noexcept nogil:
        """After a step with the old curvature: should it be renewed, as `request` then says?"""
        cdef double elapsed = self.spent - self.spent_at_review
        cdef double age = self.spent - self.spent_at_renewal
        self.spent_at_review = self.spent
        if self.expired or (self.insisting and not self.fresh):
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
            least_age = 2 * cost + self.patience * self.objective.costs.gradient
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

    cdef bint insist(self) noexcept nogil:
        """Use the best curvature, afresh, at every step from now on. False if that is no change."""
        if self.insisting or (self.fresh and self.is_whole()):
            self.insisting = self.all_rows = True
            return False
        self.insisting = self.all_rows = True
        self.fresh = False
        return True

    cdef bint sharpen(self) noexcept nogil:
        """Insist, and measure the pivots in doubt from the rows. False if that is no change."""
        if self.sharp:
            return False
        self.sharp = self.insisting = self.all_rows = self.exact = self.expired = True
        self.fresh, self.request = False, self.sized(FULL, INFINITY)
        return True

    cdef bint remedy(self, Flaw flaw) noexcept nogil:
        """Ask for more rows or more precision, if either could mend the flaw."""
        cdef bint sampled = self.request.rows < INFINITY
        if flaw == SOUND or not (sampled or self.request.single):
            return False
        self.spent += self.cost(self.request)
        if sampled and (flaw == MISSING or not self.request.single):
            self.all_rows = True
            self.request.rows = INFINITY
        else:
            self.exact = True
            self.request.single = False
        return True
