"""When to buy curvature, and how much. Nothing here decides whether a fit is right.

Start cheap. Pay more only when the time that progress so far predicts is longer than the purchase,
and never much more than has been spent already, as in ski rental (Karlin et al. 1988).
"""

from libc.math cimport INFINITY, log

from ..design.design cimport RowCosts, packed_gram_cost
from ..hessian.hessian cimport MISSING, SOUND
from ..linalg.cholesky cimport cholesky_cost
from ..objective.objective cimport (
    BLOCKS, DIAGONAL, FULL, MAX_FACTORED, MAX_OVERSTATEMENT, SCHUR, SHARED_BLOCK, Structure,
    Work, count_terms,
)

# The memory that curvature may take, where every column is penalised and so none is essential
cdef const double COPIES_OF_X = 3
cdef const double SPARE_BYTES = 40e6

# When to take the whole Hessian at every step
cdef const double CHEAP = 4e5  # nanoseconds for which nobody would give that up
cdef const double COLLAPSE = 1e-3  # a step this short has met an extreme row
cdef const int MANY_STEPS = 40
cdef const double HARD_STEP_PASSES = 100  # about what a hard step by conjugate gradients takes

# What may be paid, as shares of the time spent and of the time that remains
cdef const double OF_SPENT = 3, OF_REMAINING = 0.5  # for a better structure
cdef const double BLOCKS_OF_REMAINING = 0.25
cdef const double SAMPLE_OF_SPENT = 0.5, SAMPLE_OF_REMAINING = 1 / 6.0  # for a sample's rows
cdef const double SAMPLE_PASSES = 0.5, SHARED_BLOCK_PASSES = 1.5, DIAGONAL_PASSES = 0.125

# The size of a sample
cdef const double LEAST_ROWS_PER_PARAMETER = 8  # fewer make a poor preconditioner
cdef const double LEAST_DIAGONAL_ENTRIES = 1000  # for each parameter
cdef const double MOST_SAMPLED = 0.6  # beyond this share, it is quicker to take every row
cdef const int MANY_PREDICTORS = 4  # most terms are then negligible, so a threshold always pays
cdef const double SINGLE_CHECK_COST = 150  # nanoseconds a parameter, to vet float32's eigenvalues
cdef const double ENTRY_COST = 2  # nanoseconds to clear, add up, copy and scale a level's sum
cdef const double HISTORY_COST = 20  # nanoseconds a parameter, for a step of L-BFGS

# The forecast of progress, which is the fall in log(decrement)
cdef const double MEMORY = 0.7, MEMORY_AT_RENEWAL = 0.3  # the weights of earlier steps
cdef const double LEAST_PROGRESS = 0.05  # in a step
cdef const double STEPS_AFTER_RENEWAL = 1.5
cdef const double SAMPLING_NOISE = 3  # a step divides the decrement by rows / (this * parameters)
cdef const double RENEWALS_PER_COST = 3  # a full Hessian serves for a third of its cost, at least
cdef const double NEAR_THE_END = 1e4  # times the target


cdef class Schedule:
    """It reads the time spent on passes from the objective's counts."""

    def __cinit__(self, Objective objective not None, Penalty penalty not None):
        self.objective, self.penalty = objective, penalty
        self.cheap = is_cheap(self)

    cdef void reset(self, Habits habits, bint precise) noexcept nogil:
        self.habits, self.cheap = habits, is_cheap(self)
        self.all_rows = self.in_float64 = self.exact_newton = self.fresh = self.expired = False
        self.charged = self.spent_at_renewal = self.spent_at_review = 0
        self.recent_progress = self.recent_time = 0
        self.n_steps = self.n_setbacks = self.n_collapses = 0
        self.needs_full = (
            precise and self.penalty.smooth and self.penalty.has_unpenalised
            and can_factor(self, FULL)
        )
        self.request = Request(DIAGONAL, 0, False, False)
        self.request = affordable(self, 0)

    cdef void resume(self) noexcept nogil:
        """Carry the curvature over to a nearby problem."""
        self.exact_newton = self.fresh = False
        self.charged = self.spent_at_review  # the objective's counts begin again
        self.last_decrement = 0
        self.n_steps = self.n_setbacks = self.n_collapses = 0

    cdef void adopt(self, Habits habits) noexcept nogil:
        self.habits = habits

    cdef void charge(self, double nanoseconds) noexcept nogil:
        """For work other than passes and renewals."""
        self.charged += nanoseconds

    cdef void note(self, double decrement) noexcept nogil:
        self.last_decrement = decrement

    cdef void renewed(self) noexcept nogil:
        self.charged += self.cost(self.request)
        self.spent_at_renewal = self.spent_at_review = time_spent(self)
        self.recent_progress *= MEMORY_AT_RENEWAL
        self.recent_time *= MEMORY_AT_RENEWAL
        self.fresh, self.expired = True, False

    cdef void stepped(self, double length) noexcept nogil:
        self.fresh = False
        self.n_steps += 1
        self.n_setbacks += length < SETBACK
        self.n_collapses += length < COLLAPSE
        if length < COLLAPSE:  # that row is one which a sample or an old Hessian lacks
            self.all_rows = self.expired = True
        if self.n_collapses >= 2 and can_factor(self, FULL) or (
            (self.n_setbacks >= 2 or is_slow(self)) and affords_exact_newton(self)
            and self.objective.is_convex()  # else its curvature needs what L-BFGS has learnt
        ):
            self.use_exact_newton()

    cdef bint review(self, double decrement, double bound, double target) noexcept nogil:
        """After a step with the old curvature: should it be renewed, as `current` then says?"""
        cdef double spent = time_spent(self), elapsed = spent - self.spent_at_review
        self.spent_at_review = spent
        if self.is_due():
            self.request = affordable(self, 0)
            return True
        if self.needs_full and self.request.structure != FULL and decrement < NEAR_THE_END * target:
            self.request = sized(self, FULL, 0)
            return True
        if self.fresh or bound <= target or self.last_decrement == 0:
            return False
        self.recent_progress = MEMORY * self.recent_progress + log(self.last_decrement / decrement)
        self.recent_time = MEMORY * self.recent_time + elapsed
        cdef double pace = max(self.recent_progress / self.recent_time, LEAST_PROGRESS / elapsed)
        cdef double remaining = log(bound / target) / pace
        cdef Request request = affordable(self, remaining)
        cdef double afterwards = time_after(self, request, decrement / target, elapsed)
        if remaining > self.cost(request) + afterwards and (
            spent - self.spent_at_renewal >= least_age(self, request)
        ):
            self.request = request
            return True
        return False

    cdef bint remedy(self, Flaw flaw) noexcept nogil:
        """Ask for more rows or more precision, if either could mend the flaw."""
        cdef bint sampled = self.request.rows < INFINITY
        if flaw == SOUND or not (sampled or self.request.single):
            return False
        self.charged += self.cost(self.request)
        if sampled and (flaw == MISSING or not self.request.single):
            self.all_rows, self.request.rows = True, INFINITY
        else:
            self.in_float64, self.request.single = True, False
        return True

    cdef void expire(self) noexcept nogil:
        self.expired = True

    cdef void use_exact_newton(self) noexcept nogil:
        """Use the best curvature, afresh, at every step from now on."""
        self.fresh &= not self.can_be_exact()
        self.exact_newton = self.all_rows = True

    cdef void refine(self) noexcept nogil:
        """As well as that, measure from the rows the pivots that are lost in rounding error."""
        self.request.refined = self.exact_newton = self.all_rows = self.in_float64 = True
        self.fresh, self.expired, self.request = False, True, sized(self, FULL, INFINITY)

    cdef double cost(self, Request request) noexcept nogil:
        cdef RowCosts row = self.objective.costs.row
        cdef double pairs = count_pairs(self, request.structure)
        cdef double rows = min(request.rows * sampling_yield(self, request.structure), pairs)
        if request.structure == DIAGONAL:
            return pairs + rows * row.moments + self.objective.curvature_size(DIAGONAL)
        return (
            pairs + rows * (row.gram if request.single else row.exact_gram)
            + factor_cost(self, request.structure)
        )

    cdef bint favours_history(self) noexcept nogil:
        """Whether L-BFGS's history is cheap beside a pass."""
        return self.cheap or HISTORY_COST * self.objective.layout.size < one_pass(self)

    cdef bint is_whole(self) noexcept nogil:
        """Whether the curvature in use is a full Hessian over every row."""
        return self.request.structure == FULL and self.request.rows == INFINITY

    cdef bint can_be_exact(self) noexcept nogil:
        """Whether `use_exact_newton` would give better curvature at this point."""
        return not (self.exact_newton or (self.fresh and self.is_whole()))


cdef Request affordable(Schedule s, double remaining) noexcept nogil:
    """The best curvature to buy, if otherwise `remaining` nanoseconds of work are left."""
    cdef double spent = time_spent(s), at_once = s.habits.hessian_budget * one_pass(s)
    cdef double earned = min(OF_SPENT * spent, OF_REMAINING * remaining)
    cdef double budget = max(
        SAMPLE_PASSES * one_pass(s), min(SAMPLE_OF_SPENT * spent, SAMPLE_OF_REMAINING * remaining)
    )
    cdef bint uses_blocks = s.habits.uses_blocks and s.objective.layout.n_predictors > 1
    cdef Structure blocks = SCHUR if s.habits.uses_blocks and has_large_factor(s) else BLOCKS
    cdef Request request
    if s.cheap:
        return sized(s, FULL, INFINITY)
    if can_factor(s, FULL):
        request = sized(s, FULL, budget)
        if s.exact_newton or s.request.structure == FULL or s.cost(request) <= max(
            at_once, earned - s.habits.refactorings * factor_cost(s, FULL)
        ):
            return request
    if (uses_blocks or blocks == SCHUR) and can_factor(s, blocks):
        request = sized(s, blocks, budget)
        if s.request.structure == blocks or s.cost(request) <= max(
            at_once, min(earned, BLOCKS_OF_REMAINING * remaining)
        ):
            return request
    if uses_blocks and not s.penalty.has_unpenalised and can_factor(s, SHARED_BLOCK):
        request = sized(s, SHARED_BLOCK, max(budget, SHARED_BLOCK_PASSES * one_pass(s)))
        if s.request.structure == SHARED_BLOCK or s.cost(request) <= max(at_once, earned):
            return request
    budget = DIAGONAL_PASSES * one_pass(s) if s.habits.samples_diagonal else INFINITY
    return sized(s, DIAGONAL, budget)


cdef bint has_large_factor(Schedule s) noexcept nogil:
    """Whether to eliminate it would save most of a factorisation, and a ridge can end the fit."""
    return 2 * s.objective.n_levels > s.objective.layout.width and not s.penalty.has_unpenalised


cdef Request sized(Schedule s, Structure structure, double budget) noexcept nogil:
    """As many rows as `budget` buys, and no fewer than are of use or are in use."""
    cdef RowCosts row = s.objective.costs.row
    cdef Index n_predictors = s.objective.layout.n_predictors, size = s.objective.layout.size
    cdef double rows, pairs = count_pairs(s, structure)
    cdef double saving = pairs * (row.exact_gram - row.gram)
    cdef bint single = not s.in_float64 and saving > SINGLE_CHECK_COST * size
    if structure == DIAGONAL:
        rows = max(budget / row.moments, LEAST_DIAGONAL_ENTRIES * n_predictors / row.fill)
    else:
        rows = max(budget / row.gram / sampling_yield(s, structure), LEAST_ROWS_PER_PARAMETER * (
            s.objective.layout.width if structure == SHARED_BLOCK else size
        ))
    rows = max(rows, pairs / MAX_OVERSTATEMENT)
    if structure == s.request.structure:
        rows = max(rows, s.request.rows)
    cdef bint many_terms = n_predictors >= MANY_PREDICTORS and structure != SHARED_BLOCK
    if s.all_rows or (rows > MOST_SAMPLED * pairs and not many_terms):
        rows = INFINITY
    return Request(structure, rows, single, s.request.refined)


cdef double least_age(Schedule s, Request request) noexcept nogil:
    """How long the curvature in use must have served before `request` replaces it."""
    if request.structure > s.request.structure:
        return 0
    if request.structure == FULL:
        return s.cost(request) / RENEWALS_PER_COST
    if request.structure == BLOCKS or request.structure == SCHUR:
        return 2 * s.cost(request)
    return 2 * s.cost(request) + s.habits.refresh_interval * one_pass(s)


cdef double time_after(Schedule s, Request request, double distance, double step) noexcept nogil:
    """That would be left after a renewal, from a decrement of `distance` times the target."""
    if request.structure != FULL or request.rows == INFINITY:
        return STEPS_AFTER_RENEWAL * step
    cdef double progress = log(request.rows / s.objective.layout.size / SAMPLING_NOISE)
    return one_pass(s) * (log(max(MAX_OVERSTATEMENT * distance, 1.0)) / progress)


cdef bint can_factor(Schedule s, Structure structure) noexcept nogil:
    """The curvature and its factor, and two threads' sums, must fit in memory."""
    cdef double entries = s.objective.curvature_size(structure), width = s.objective.layout.width
    cdef double sums = entries / s.objective.layout.n_predictors if structure == SCHUR else width**2
    cdef double memory = 2 * sizeof(double) * (entries + sums)
    return entries <= <double>MAX_FACTORED * MAX_FACTORED and (
        s.penalty.has_unpenalised or s.in_float64 and s.exact_newton
        or memory <= SPARE_BYTES + COPIES_OF_X * s.objective.costs.bytes
    )


cdef inline double exact_cost(Schedule s) noexcept nogil:
    return s.cost(Request(FULL, INFINITY, False, False))


cdef bint is_cheap(Schedule s) noexcept nogil:
    return one_pass(s) + exact_cost(s) <= CHEAP


cdef bint is_slow(Schedule s) noexcept nogil:
    """Whether many steps have cost as much as an exact one would."""
    return s.n_steps >= MANY_STEPS and time_spent(s) >= exact_cost(s)


cdef bint affords_exact_newton(Schedule s) noexcept nogil:
    return s.cheap or can_factor(s, FULL) and exact_cost(s) < HARD_STEP_PASSES * one_pass(s)


cdef double factor_cost(Schedule s, Structure structure) noexcept nogil:
    cdef double order = s.objective.layout.size if structure == FULL else s.objective.layout.width
    cdef double each, n_levels = s.objective.n_levels
    if structure == SCHUR:
        order -= n_levels
        each = order * ENTRY_COST + 2 * packed_gram_cost(<Index>order)
        return s.objective.layout.n_predictors * (cholesky_cost(order) + n_levels * each)
    return s.objective.curvature_size(structure) / (order * order) * cholesky_cost(order)


cdef inline double one_pass(Schedule s) noexcept nogil:
    return s.objective.costs.gradient


cdef inline double time_spent(Schedule s) noexcept nogil:
    cdef Work work = s.objective.work
    return s.charged + (work.passes + work.products) * one_pass(s)


cdef inline double count_pairs(Schedule s, Structure structure) noexcept nogil:
    """Of a row and a term."""
    return s.objective.costs.n_rows * count_terms(structure, s.objective.family)


cdef inline double sampling_yield(Schedule s, Structure structure) noexcept nogil:
    return s.objective.costs.sampling_yield if structure == FULL else 1
