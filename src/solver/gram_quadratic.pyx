"""The model with the loss's Hessian as a matrix, kept up to date between renewals by BFGS.

Sweeps find which parameters are at zero or a bound, by glmnet's covariance updates (Friedman,
Hastie and Tibshirani 2010, 2.2). Newton's step on the others, the free set, finishes.
"""

cimport cython
from libc.math cimport INFINITY, fabs, sqrt

from ..hessian.hessian cimport (
    EPSILON, LEAST_VARIANCE, MISSING, SINGULAR, SOUND, fetch_curvature, find_flaw, random_sign,
)
from ..hessian.refinement cimport RefinedCholesky
from ..linalg.cholesky cimport (
    DEPENDENT, Factor, append_column, cholesky_cost, drop_column, factor_workspace, place_factor,
    solve_factored,
)
from ..linalg.products cimport row_of
from ..linalg.vectors cimport add_scaled, clear, dot, fill
from ..objective.objective cimport MAX_OVERSTATEMENT, Request
from ..objective.problem cimport Point, Problem
from ..platform cimport Index
from ..runtime.memory cimport Buffer
from .quadratic cimport Quadratic
from .schedule cimport Schedule

# Correctness
cdef const double FLAT_RIDGE = 1e-11  # along a flat direction, it sends the step to a breakpoint
cdef const double MAX_GROWTH = 4  # more comes from a row that was passed, which no audit would see
cdef const double LEAST_SINGLE = 1e-30, MOST_SINGLE = 1e300  # sums of squares that float32 can give
cdef const double LEAST_SEEN = 1e-3  # of the expected curvature, for an update to be made
cdef const double UPDATE_NOISE = 1e-18  # a relative curvature that may be rounding error
cdef const double SETTLED = 1e-6  # a sweep that adds this share of the gain ends the search
cdef const double NO_GAIN = 1e-9, SMALL_GAIN = 1e-4  # times the aim
cdef const double MOST_SURPRISE = 0.1  # in the gain of Newton's step, where the penalty is curved

# Speed
cdef const double FAR_FROM_AIM = 1e3, SETTLED_WHILE_FAR = 1e-3  # where the penalty is curved
cdef const double SWEPT_WELL = 1e-4  # the last sweep's share of the gain
cdef const double SOLVE_COST = 0.1  # nanoseconds for each entry
cdef enum:
    MAX_ROUNDS = 50  # of Newton steps and then a sweep
    LEAST_SWEEPS = 3
    MOST_EXTRA_SWEEPS = 12
    NONZEROS_PER_SWEEP = 40  # the dearer a factor is, the more sweeps are worth making first
    FEW_CHANGES = 3  # of the free set, that are followed by updating the factor,
    ROWS_PER_CHANGE = 16  # and one more for each of these
    SPARE_ROWS = 8  # in the factor, beside a quarter more


@cython.final
cdef class GramQuadratic(Quadratic):
    cdef Buffer hessian, workspace
    cdef RefinedCholesky cholesky
    cdef Factor factor  # of a free set
    cdef bint factored
    cdef Index capacity
    cdef Index* members  # the factor's parameters
    cdef Index* places  # each parameter's place among those, or -1
    cdef double* work
    cdef double* measured  # the diagonal, before any update
    cdef double scale
    cdef double most_expected  # of a Newton step on this model, were it not blocked
    cdef bint swept_well  # the last sweeps soon had nothing left to gain
    cdef bint trusts_sweeps
    cdef bint unblocked  # the last Newton step was taken whole

    def __cinit__(self, Problem problem, Schedule schedule):
        self.cholesky = RefinedCholesky(problem)
        self.work, self.measured = self.allocate(self.size), self.allocate(self.size)
        self.members = <Index*>self.allocate(2 * self.size)
        self.places = self.members + self.size
        self.means, self.trusts_sweeps = self.allocate(self.size), True
        problem.symmetry.choose_reference(NULL)

    cdef inline double* row(self, Index j) noexcept nogil:
        return self.hessian.data + j * self.size

    cdef int update(self, Request request, double scale) except -1 nogil:
        cdef Index j
        fetch_curvature(self, self.problem, request, &self.hessian)
        self.flaw, self.factored, self.scale, self.distorted = SOUND, False, scale, False
        for j in range(self.size):
            self.measured[j] = self.row(j)[j]
            if self.penalty.free[j] and self.row(j)[j] + self.penalty.l2[j] == 0:
                self.flaw = MISSING
            elif request.single and self.penalty.free[j]:
                if not LEAST_SINGLE < self.row(j)[j] < MOST_SINGLE:
                    self.flaw = self.flaw or SINGULAR
        return 0

    cdef void forget_penalty(self) noexcept nogil:
        self.factored = False

    cdef int multiply(self, const double* v, double* out) except -1 nogil:
        if self.schedule.current().refined:
            return self.problem.multiply(v, out)
        self.multiply_loss(v, out)
        self.penalty.add_ridge(v, out)
        return 0

    cdef void multiply_loss(self, const double* v, double* out) noexcept nogil:
        cdef Index j
        clear(out, self.size)
        for j in range(self.size):
            if v[j] != 0:
                add_scaled(out, v[j], self.row(j), self.size)

    cdef void learn(self, Point* old, Point* new) noexcept nogil:
        cdef double* move = self.work
        cdef double* change = <double*>self.members
        cdef Index j
        self.factored = False
        for j in range(self.size):
            move[j] = new.w[j] - old.w[j]
            change[j] = new.gradient[j] - old.gradient[j] - self.penalty.l2[j] * move[j]
            change[j] *= self.row(j)[j] != 0  # a constant column's slope is only rounding error
        self.multiply_loss(move, self.image)
        cdef double seen = dot(move, change, self.size), expected = dot(move, self.image, self.size)
        if seen > LEAST_SEEN * expected > UPDATE_NOISE * fabs(new.value):
            for j in range(self.size):
                add_scaled(self.row(j), change[j] / seen, change, self.size)
                add_scaled(self.row(j), -self.image[j] / expected, self.image, self.size)
                self.distorted |= self.row(j)[j] > MAX_GROWTH * self.measured[j]

    cdef double bound(self, Point* here, double decrement) noexcept nogil:
        return MAX_OVERSTATEMENT * decrement

    cdef double rounding(self, const double* w) noexcept nogil:
        cdef double total = 0
        cdef Index j
        for j in range(self.size):
            total += w[j] * w[j] * self.measured[j]
        return EPSILON * sqrt(total)

    cdef void write_probe(self, double* out) noexcept nogil:
        cdef Index j
        for j in range(self.size):
            out[j] = random_sign(j) / sqrt(self.measured[j]) if self.measured[j] > 0 else 0

    cdef double minimise(self, double scale, double target, double aim) except? -1 nogil:
        cdef double swept = self.sweep(False), gain = swept
        self.unreliable_pivot, self.most_expected = False, 0
        # Sweeps that settle at once may yet hide a slow direction, so the last step needs Newton's.
        if not (self.swept_well and self.trusts_sweeps and swept > 2 * target):
            gain = self.alternate(swept, aim)
        self.trusts_sweeps &= not (self.swept_well and gain > 2 * max(swept, aim))
        return gain

    cdef double alternate(self, double gain, double aim) except? -1 nogil:
        """Between Newton steps and sweeps, until a sweep adds next to nothing to the gain."""
        cdef double swept, before
        cdef Index n_rounds
        for n_rounds in range(MAX_ROUNDS):
            before, gain = gain, self.take_newton_steps(gain, aim)
            if self.schedule.current().refined and self.unblocked and gain > aim:
                break  # the next quadratic model is worth more than finishing this one
            swept = self.sweep(self.unblocked)
            gain += swept
            if swept <= self.negligible(gain, aim) and (self.unblocked or gain < SMALL_GAIN * aim):
                if n_rounds and gain - before <= self.negligible(gain, aim):
                    break
                if not self.may_have_opened(gain, aim):
                    break
            if self.flaw and self.schedule.current().single or self.is_implausible(gain):
                break
        return gain

    cdef bint may_have_opened(self, double gain, double aim) noexcept nogil:
        """Whether the sweep has freed a parameter, where a lost pivot or a blocked step has shown
        a direction so flat that a sweep's gain says nothing of Newton's."""
        cdef bint blocked = self.most_expected > max(aim, MAX_OVERSTATEMENT * gain)
        if not (blocked or self.schedule.current().refined):
            return False
        self.penalty.find_free_set(self.w, self.gradient, self.move, self.slopes)
        return dot(self.move, self.move, self.size) > dot(self.move, self.free_set, self.size)

    cdef inline double negligible(self, double gain, double aim) noexcept nogil:
        cdef bint far = gain > FAR_FROM_AIM * aim and not self.penalty.separable
        return max((SETTLED_WHILE_FAR if far else SETTLED) * gain, NO_GAIN * aim)

    cdef inline bint is_implausible(self, double gain) noexcept nogil:
        """A model that promises more than there is does not repay a factor for each step."""
        return gain > self.scale and not self.penalty.separable

    cdef double take_newton_steps(self, double total, double aim) except? -1 nogil:
        """Keep each parameter that blocks the way where it is, lest a sweep free it too soon."""
        cdef double gain, expected
        cdef bint unreliable
        cdef Index _
        for _ in range(self.size):
            self.penalty.find_free_set(self.w, self.gradient, self.free_set, self.slopes)
            unreliable = self.solve(self.slopes, self.free_set, self.newton)
            expected = -dot(self.slopes, self.newton, self.size) / 2
            gain = self.take_projected_step(self.w, &self.unblocked)
            total += gain
            self.most_expected = max(self.most_expected, expected)
            self.unreliable_pivot |= unreliable and self.unblocked
            if not (self.penalty.separable or unreliable):
                self.unblocked &= fabs(gain - expected) <= MOST_SURPRISE * expected
                self.unblocked |= expected <= self.negligible(total, aim)
            if self.unblocked or gain == 0 or self.is_implausible(total):
                break
            self.problem.objective.team.check_signals()
        return total

    cdef double sweep(self, bint briefly) except? -1 nogil:
        """Unless `briefly`, go on a while, to spare the free set some of its changes."""
        if not self.penalty.separable:
            self.read_diagonal()
            return self.drop_vanishing() + self.take_proximal_step()
        cdef double total = 0, last
        cdef Index j, k, _, nonzero = 0
        for j in range(self.size):
            nonzero += self.w[j] != 0
        cdef Index extra = max(nonzero, self.size // 2) // NONZEROS_PER_SWEEP
        for _ in range(1 if briefly else LEAST_SWEEPS + min(extra, MOST_EXTRA_SWEEPS)):
            last = 0
            for k in range(self.problem.layout.n_predictors):
                last += self.sweep_predictor(self.problem.layout.intercept(k))
            last += self.problem.symmetry.least_lasso(self.w)
            total += last
            self.swept_well = last <= SWEPT_WELL * total
            if self.swept_well:
                break
        self.problem.objective.team.check_signals()
        return total

    cdef inline double centring_share(self, Index first) noexcept nogil:
        """That turns the intercept's row into the columns' means."""
        cdef double total = self.row(first)[first]
        return self.penalty.free[first] / total if total > 0 else 0

    cdef inline double centred_curvature(self, Index j, double shared) noexcept nogil:
        cdef double whole = self.row(j)[j]
        return self.penalty.l2[j] + max(whole - shared, LEAST_VARIANCE * whole)

    cdef void read_diagonal(self) noexcept nogil:
        cdef Index j, k, first
        for k in range(self.problem.layout.n_predictors):
            first = self.problem.layout.intercept(k)
            for j in range(first, first + self.problem.layout.width):
                self.means[j] = self.centring_share(first) * self.row(first)[j] if j > first else 0
                self.curvatures[j] = self.centred_curvature(j, self.means[j] * self.row(first)[j])

    cdef double sweep_predictor(self, Index first) noexcept nogil:
        cdef const double* ones = self.row(first)
        cdef double* w = self.w
        cdef double* gradient = self.gradient
        cdef double share = self.centring_share(first)
        cdef double total = 0, shift = 0, mean, slope, curvature, new, move
        cdef Index j
        for j in range(first, first + self.problem.layout.width):
            mean = share * ones[j] if j > first else 0
            slope = gradient[j] - mean * gradient[first]
            if self.penalty.stays(j, w, slope):
                continue
            curvature = self.centred_curvature(j, mean * ones[j])
            new = self.penalty.best_coordinate(j, w, slope, curvature)
            move = new - w[j]
            if move != 0:
                total -= self.penalty.coordinate_change(j, w, new)
                total -= move * (slope + curvature * move / 2)
                w[j] = new
                shift -= mean * move
                add_scaled(gradient, move, self.row(j), self.size)
                gradient[j] += self.penalty.l2[j] * move
        w[first] += shift  # this could wait, since it changes no centred column's slope
        add_scaled(gradient, shift, ones, self.size)
        return total

    cdef int solve(self, const double* slopes, const double* free_set, double* out) except -1 nogil:
        """Newton's step. Return whether it met a real slope at a pivot lost in rounding error."""
        cdef Index a
        if not (self.factored and self.penalty.separable and self.update_factor(free_set)):
            self.refactor(free_set)
        for a in range(self.factor.upper.rows):
            self.work[a] = -slopes[self.members[a]]
        cdef bint unreliable = solve_factored(&self.factor, self.work)
        clear(out, self.size)
        for a in range(self.factor.upper.rows):
            out[self.members[a]] += self.work[a]
        self.schedule.charge(SOLVE_COST * self.size * self.factor.upper.rows)
        return unreliable

    cdef inline bint belongs(self, Index j, const double* free_set) noexcept nogil:
        """In the free set, and not a reference that no ridge would place."""
        return free_set[j] and not (
            self.penalty.l2[j] == 0 and self.problem.symmetry.is_reference(j)
        )

    cdef inline double ridged(self, Index j) noexcept nogil:
        cdef double ridge = 0 if self.schedule.current().refined else FLAT_RIDGE
        return self.row(j)[j] * (1 + ridge) + self.penalty.l2[j]

    cdef int refactor(self, const double* free_set) except -1 nogil:
        cdef Index a, b, count = 0
        cdef double* row
        for a in range(self.size):
            self.places[a] = count if self.belongs(a, free_set) else -1
            self.members[count] = a
            count += self.places[a] >= 0
        self.capacity = min(self.size, count + count // 4 + SPARE_ROWS)
        self.reserve(&self.workspace, factor_workspace(self.size))
        self.factor = place_factor(self.workspace.data, self.capacity)
        self.factor.upper.rows = self.factor.upper.columns = count
        for a in range(count):
            row = row_of(self.factor.upper, a)
            for b in range(a, count):
                row[b] = self.row(self.members[a])[self.members[b]]
            row[a] = self.ridged(self.members[a])
        if not self.penalty.separable:
            self.add_penalty_to_factor()
        fill(self.factor.ridges, 1, count)
        self.factor.resolution = DEPENDENT if self.schedule.current().refined else 2 * FLAT_RIDGE
        self.cholesky.factorise_hessian(
            &self.factor, self.members, self.schedule.current().refined, self.scale
        )
        self.schedule.charge(cholesky_cost(count))
        if self.schedule.current().single or self.schedule.current().rows < INFINITY:
            self.flaw = self.flaw or find_flaw(&self.factor, self.schedule.current().single)
        self.factored = True
        return 0

    cdef void add_penalty_to_factor(self) noexcept nogil:
        cdef Index a, b
        clear(self.move, self.size)
        for a in range(self.factor.upper.rows):
            clear(self.image, self.size)
            self.move[self.members[a]] = 1
            self.penalty.add_curvature(self.move, self.image)
            self.move[self.members[a]] = 0
            for b in range(a, self.factor.upper.rows):
                row_of(self.factor.upper, a)[b] += self.image[self.members[b]]

    cdef bint update_factor(self, const double* free_set) noexcept nogil:
        """Follow a small change of the free set; or return False."""
        cdef Index a, j, count, changes = 0
        for j in range(self.size):
            changes += self.belongs(j, free_set) != (self.places[j] >= 0)
        if changes > FEW_CHANGES + self.factor.upper.rows // ROWS_PER_CHANGE:
            return False
        for j in range(self.size):
            if self.places[j] >= 0 and not self.belongs(j, free_set):
                drop_column(&self.factor, self.places[j])
                self.places[j] = -1
        for j in range(self.size):
            if self.places[j] < 0 and self.belongs(j, free_set):
                count = self.factor.upper.rows
                if count == self.capacity or self.schedule.current().refined:
                    return False
                for a in range(count):
                    self.work[a] = self.row(j)[self.members[a]]
                self.work[count] = self.ridged(j)
                if not append_column(&self.factor, self.work):
                    return False
                self.members[count], self.places[j] = j, count
        return True
