"""Ridge fits of several binary responses on one X, in step, so that each pass serves them all.

Each fit goes its own way, by nonlinear conjugate gradients (Polak and Ribiere 1969). It keeps its
linear predictors, so its line search needs no pass, and can fit the intercept too. A rare label is
then all but quadratic in what is left, and takes a few steps. A fit stops on its duality gap. One
that converges slowly is handed back, for a solver that can buy curvature.
"""

cimport cython
from libc.math cimport INFINITY, log
from libc.string cimport memset

from ..family.family cimport Family
from ..linalg.cholesky cimport cholesky_cost
from ..linalg.products cimport Matrix, matrix, row_of
from ..linalg.vectors cimport (
    MAX_BLOCK, add_scaled, block_sum, clear, combine, copy, dot, fill, multiply_each,
)
from ..objective.local cimport LocalObjective
from ..objective.objective cimport MAX_OVERSTATEMENT
from ..objective.passes cimport Pass
from ..penalty.penalty cimport Penalty
from ..platform cimport Index
from ..runtime.memory cimport Owner, count_blocks, doubles_of, new_array
from .stopping cimport DRIFTING, NOT_FINITE, STALLED, STEP, Evidence, Settings, judge, target_of

cdef const double VALUE_NOISE = 1e-13  # a relative rise that rounding error can give

# Speed
cpdef enum:
    MOST_IN_STEP = 8  # a column's slopes then fill a cache line
cdef const double RIDGE_EMPHASIS = 16  # a diagonal evens out only columns that dwarf their ridge
cdef const double INEXACTNESS = 1e-3  # of a line search's gain, which it may leave ungained
# A fit is handed back if it is forecast to need more steps than these, which cost about as much as
# a single fit: a few passes and Hessians, or many passes.
cdef const double LEAST_STEPS = 25, STEPS_PER_HESSIAN_PASS = 2, MOST_STEPS = 300
cdef const int STEPS_PER_FORECAST = 8, MAX_TRIALS = 40

cdef struct Move:  # along the direction, and of the intercept
    double length, shift

cdef struct Sums:  # over the rows, of r, W and the direction's predictors v
    double loss, r, rv, w, wv, wvv

cdef struct Fit:
    Index number, n_iter
    double* w
    double* last_gradient
    double* predictors
    double* residuals
    double* irls
    double* change  # v
    Sums sums
    double ridge  # its value
    double last_norm  # of the preconditioned gradient
    double least_gap, earlier_gap  # so far, and at the last forecast


@cython.final
cdef class SharedPass(Pass):
    """X times each fit's direction or, if it takes sums, X' times each one's residuals."""

    cdef Fit* fits

    cdef void respond(self, Index first, Matrix predictors, double* results) noexcept nogil:
        cdef Index k
        for k in range(predictors.rows):
            if self.n_sums:
                copy(row_of(predictors, k), self.fits[k].residuals + first, predictors.columns)
            else:
                copy(self.fits[k].change + first, row_of(predictors, k), predictors.columns)


@cython.final
cdef class Lockstep(Owner):
    """`objective` lends its design, and `penalty` must be a ridge on every column. `variances`
    has one for each parameter's column."""

    cdef LocalObjective objective
    cdef SharedPass shared
    cdef Penalty penalty
    cdef Settings settings
    cdef Fit[MOST_IN_STEP] fits
    cdef list families
    cdef const double* variances
    cdef double* gradients  # a row for each fit
    cdef double* directions
    cdef double* scaled
    cdef Index size, n_rows
    cdef double most_steps

    def __init__(
        self, LocalObjective objective not None, Penalty penalty not None, variances, double tol,
        Index max_iter,
    ):
        cdef Index k, size = objective.layout.size, n = objective.design.n_rows
        cdef Fit* fit
        self.objective, self.penalty, self.families = objective, penalty, []
        self.size, self.n_rows, self.settings = size, n, Settings(tol, 0, max_iter, True)
        cdef double hessian = n * objective.costs.row.gram + cholesky_cost(size)
        self.most_steps = min(
            MOST_STEPS, LEAST_STEPS + STEPS_PER_HESSIAN_PASS * hessian / objective.costs.gradient
        )
        self.variances = doubles_of(self.keep(variances), size)
        self.shared = SharedPass(objective.design, objective.team)
        self.shared.fits, self.scaled = self.fits, self.allocate(size)
        self.gradients = self.allocate(MOST_IN_STEP * size)
        self.directions = self.allocate(MOST_IN_STEP * size)
        for k in range(MOST_IN_STEP):
            fit = self.fits + k
            fit.w, fit.last_gradient = self.allocate(size), self.allocate(size)
            fit.predictors, fit.residuals = self.allocate(n), self.allocate(n)
            fit.irls, fit.change = self.allocate(n), self.allocate(n)

    def __len__(self):
        return len(self.families)

    def add(self, Index number, Family family not None):
        """Begin a fit, from the model with only an intercept. It takes over the family."""
        cdef Index k = len(self.families)
        if k == MOST_IN_STEP or family.n_rows != self.n_rows or family.n_predictors != 1:
            raise ValueError("there must be room for the fit, and it must have the design's rows")
        self.families.append(family)
        cdef Fit* fit = self.fits + k
        fit.number, fit.n_iter, fit.ridge = number, 0, 0
        fit.least_gap = fit.earlier_gap = fit.last_norm = INFINITY
        family.cache = fit.irls
        with nogil:
            clear(self.directions + k * self.size, self.size)
            clear(fit.w, self.size)
            clear(fit.last_gradient, self.size)
            clear(fit.change, self.n_rows)
            fit.w[0] = family.null_predictor(0) if self.penalty.free[0] else 0
            fill(fit.predictors, fit.w[0], self.n_rows)
            if family.offset:
                add_scaled(fit.predictors, 1, family.offset, self.n_rows)
            self.take_sums(fit, family, Move(0, 0), True)

    def step(self):
        """Take one for each fit. Return, for each that has ended: its number, its parameters, its
        loss, its steps, and whether it is at the optimum."""
        cdef Index k, count = len(self.families)
        cdef int[MOST_IN_STEP] verdicts
        cdef Family family
        with nogil:
            self.take_gradients(count)
            for k in range(count):
                verdicts[k] = self.propose(k)
        ended = [self.remove(k, verdicts[k]) for k in reversed(range(count)) if verdicts[k] != STEP]
        count = len(self.families)
        if count:
            with nogil:
                self.shared.prepare(count, 0, 0)
                self.shared.run(self.directions)
        for k in range(count):
            family = self.families[k]
            with nogil:
                self.search(self.fits + k, family, self.directions + k * self.size)
        return ended

    cdef tuple remove(self, Index k, int verdict):
        """The last fit takes its place."""
        cdef Fit fit = self.fits[k]
        cdef Index last = len(self.families) - 1
        w = new_array(1, self.size)
        copy(doubles_of(w, self.size), fit.w, self.size)
        self.objective.layout.to_origin(doubles_of(w, self.size))
        if k < last:
            self.fits[k], self.fits[last] = self.fits[last], fit
            self.families[k] = self.families[last]
            copy(self.directions + k * self.size, self.directions + last * self.size, self.size)
        self.families.pop()
        return fit.number, w, fit.sums.loss, fit.n_iter, verdict < DRIFTING

    cdef int take_gradients(self, Index count) except -1 nogil:
        """Of the loss once the intercept is eliminated: by the residuals after its Newton step."""
        cdef Index k
        cdef Fit* fit
        for k in range(count if self.penalty.free[0] else 0):
            fit = self.fits + k
            add_scaled(fit.residuals, -fit.sums.r / fit.sums.w, fit.irls, self.n_rows)
        self.shared.prepare(count, count, 0)
        self.shared.run(NULL)
        self.shared.collect(self.gradients)
        for k in range(count if self.penalty.free[0] else 0):
            fit = self.fits + k
            add_scaled(fit.residuals, fit.sums.r / fit.sums.w, fit.irls, self.n_rows)
        return 0

    cdef int propose(self, Index k) noexcept nogil:
        """Return the verdict on fit k and, if it goes on, write its direction."""
        cdef Fit* fit = self.fits + k
        cdef Index j, size = self.size
        cdef double* gradient = self.gradients + k * size
        cdef double* direction = self.directions + k * size
        cdef double* scaled = self.scaled
        cdef const double* l2 = self.penalty.l2
        cdef const double* variances = self.variances
        self.penalty.add_ridge(fit.w, gradient)
        gradient[0] = scaled[0] = 0
        for j in range(1, size):
            scaled[j] = gradient[j] / l2[j]
        cdef int verdict = self.verdict_on(fit, dot(scaled, gradient, size) / 2)
        if verdict != STEP:
            return verdict
        cdef double total_irls = fit.sums.w
        for j in range(1, size):
            scaled[j] = gradient[j] / (RIDGE_EMPHASIS * l2[j] + total_irls * variances[j])
        cdef double norm = dot(scaled, gradient, size)
        cdef double share = (norm - dot(scaled, fit.last_gradient, size)) / fit.last_norm
        combine(direction, max(share, 0.0), direction, -1, scaled, size)
        copy(fit.last_gradient, gradient, size)
        fit.last_norm = norm
        return STEP

    cdef int verdict_on(self, Fit* fit, double gap) noexcept nogil:
        """`gap` is the slopes' share of the duality gap. The intercept's is its decrement, which
        is trusted as far as any other."""
        cdef Evidence e
        cdef double rate
        if self.penalty.free[0]:
            gap += MAX_OVERSTATEMENT * fit.sums.r * (fit.sums.r / fit.sums.w) / 2
        memset(&e, 0, sizeof(Evidence))
        e.value, e.n_iter = fit.sums.loss + fit.ridge, fit.n_iter
        e.step.decrement = e.step.bound = e.step.duality_gap = gap
        if not e.value + gap < INFINITY:
            return NOT_FINITE
        cdef int verdict = judge(&e, &self.settings)
        fit.least_gap = min(fit.least_gap, gap)
        if verdict == STEP and fit.n_iter % STEPS_PER_FORECAST == 0:
            rate = log(fit.earlier_gap / fit.least_gap) / STEPS_PER_FORECAST
            fit.earlier_gap = fit.least_gap
            if log(gap / target_of(&e, &self.settings)) > rate * (self.most_steps - fit.n_iter):
                return STALLED
        return verdict

    cdef void search(self, Fit* fit, Family family, const double* direction) noexcept nogil:
        """Newton's method in a `Move`, halving any step that raises the objective."""
        cdef Index j, _
        cdef double* weighted = self.scaled
        for j in range(self.size):
            weighted[j] = self.penalty.l2[j] * direction[j]
        cdef double wd = dot(weighted, fit.w, self.size), dd = dot(weighted, direction, self.size)
        cdef double ridge = fit.ridge, value, decrement, first = fit.sums.loss + ridge, best = first
        cdef Move step, trial, accepted = Move(0, 0)
        cdef bint intercept = self.penalty.free[0] != 0
        self.take_sums(fit, family, accepted, False)
        newton_move(fit.sums, wd, dd, intercept, &step)
        for _ in range(MAX_TRIALS):
            trial = Move(accepted.length + step.length, accepted.shift + step.shift)
            self.take_sums(fit, family, trial, True)
            fit.ridge = ridge + trial.length * (wd + trial.length * dd / 2)
            value = fit.sums.loss + fit.ridge
            if not value <= best * (1 + VALUE_NOISE):
                step = Move(step.length / 2, step.shift / 2)
                continue
            best, accepted = value, trial
            decrement = newton_move(fit.sums, wd + trial.length * dd, dd, intercept, &step)
            if not decrement > max(INEXACTNESS * (first - value), VALUE_NOISE * value):
                break
        for j in range(self.n_rows):
            fit.predictors[j] += trial.length * fit.change[j] + trial.shift
        add_scaled(fit.w, trial.length, direction, self.size)
        fit.w[0] += trial.shift
        fit.n_iter += 1

    cdef void take_sums(self, Fit* fit, Family family, Move move, bint evaluate) noexcept nogil:
        """If `evaluate`, first find the loss, residuals and IRLS weights after the move."""
        cdef double[MAX_BLOCK] weighted
        cdef Index i, block, first, count
        cdef Sums sums = Sums(0 if evaluate else fit.sums.loss, 0, 0, 0, 0, 0)
        cdef const double* eta
        cdef double* r
        cdef const double* v
        for block in range(count_blocks(self.n_rows, MAX_BLOCK)):
            first = block * MAX_BLOCK
            count = min(MAX_BLOCK, self.n_rows - first)
            eta, r, v = fit.predictors + first, fit.residuals + first, fit.change + first
            if evaluate:
                for i in range(count):
                    r[i] = eta[i] + (move.length * v[i] + move.shift)
                sums.loss += family.evaluate(first, matrix(r, 1, count, count))
            copy(weighted, fit.irls + first, count)
            sums.w += block_sum(weighted, count)
            multiply_each(weighted, v, count)
            sums.r, sums.rv = sums.r + block_sum(r, count), sums.rv + dot(r, v, count)
            sums.wv += block_sum(weighted, count)
            sums.wvv += dot(weighted, v, count)
        fit.sums = sums


cdef double newton_move(
    Sums sums, double ridge_slope, double ridge_curvature, bint intercept, Move* out
) noexcept nogil:
    """Return its decrement."""
    cdef double inverse = 1 / sums.w if intercept else 0, mean = sums.wv * inverse
    cdef double slope = sums.rv + ridge_slope - mean * sums.r
    cdef double curvature = max(sums.wvv - mean * sums.wv, 0.0) + ridge_curvature
    out.length = -slope / curvature if curvature else 0
    out.shift = -sums.r * inverse - mean * out.length
    return (sums.r * sums.r * inverse - slope * out.length) / 2
