"""Newton's method for each column of a scan, from the covariates' own fit.

With A = Q'WQ, b = Q'Wz and c = A^-1 b, the information about the slope is the Schur complement
S = z'Wz - b'c. Each step takes Qc from z, which leaves b near zero. An A that is out of date by a
share e then changes S by only e b'c, so most fits never renew it. `judge` says when to stop. A fit
that meets any trouble is left unsettled, for the care that a single fit gets.
"""

cimport cython
from libc.math cimport INFINITY, NAN, fabs, isfinite, sqrt
from libc.string cimport memset

from ..design.candidate cimport (
    FALLING, OVERLAPPING, RISING, Outcomes, keep_threshold, read_candidate, spread,
)
from ..design.design cimport Design
from ..linalg.cholesky cimport Cholesky, Factor, solve_factored
from ..linalg.elementary cimport sigmoid_of
from ..linalg.products cimport row_of
from ..linalg.vectors cimport add_scaled, clear, combine, copy, dot
from ..objective.objective cimport MAX_OVERSTATEMENT, Audit
from ..objective.scan cimport MOST_FITS, OUTCOME, PREDICTOR, ROW_WEIGHT, Covariates, Fit, ScanPass
from ..objective.scan_firth cimport Doubts, PenaltyPass
from ..platform cimport Index
from ..runtime.memory cimport Owner, doubles_of, new_array
from ..runtime.team cimport Team
from .stopping cimport DECREMENT, EXACT_NEWTON, REFRESH, STEP, Evidence, Settings, judge

# Correctness
cdef const double TOL = 1e-12  # of the loss, before the last step
cdef const double INFORMATION_TOL = 1e-6  # the bound on S's relative error, for each of two causes
cdef const double LEAST_PIVOT = 1e-6  # of A, which starts as the identity
cdef const double LOSS_NOISE = 1e-10  # a relative rise that rounding error can give

# Speed
cdef const double MOST_STALENESS = 0.5  # of A; a step then gains a factor of 2 at the very least
cdef const double LONGEST_RARE_MOVE = 2, SHORTEST_RARE_MOVE = 1e-3  # in log-odds
cdef const int MAX_PASSES = 30

cpdef enum Goal:
    SLOPE  # its estimate
    LIMIT  # that, and the least loss even under separation
    SCORE  # the fit to the column's rows with its slope held at zero, and Newton's step from there

cdef struct Result:  # all NaN but `shape` and `n_left_out`, unless the fit has settled
    double slope, information, loss, shape, n_left_out

cdef struct Run:
    Fit fit  # first, so that its address is the run's
    Result* result
    bint held  # the slope is, at zero
    Factor* block
    double least_eigenvalue  # of the block at the start, or less
    double first_curvature, least_information
    double* step  # in the shift
    double slope_step, information, decrement, last_loss
    double plain_information  # without Firth's penalty
    Doubts doubts
    Index n_passes


@cython.final
cdef class Scanner(Owner):
    """One thread's share of a scan. `frequencies` are the observations that each row stands for.

    A column is left unsettled if the covariates leave under `least_share` of its sum of squares,
    or under `rounding`^2 of what that was before it was centred.
    """

    cdef Covariates covariates
    cdef ScanPass passes
    cdef PenaltyPass firth  # or None
    cdef Cholesky cholesky
    cdef Team team
    cdef Fit null  # for its factor
    cdef Run[MOST_FITS] runs
    cdef const double* frequencies
    cdef double least_share, rounding
    cdef Goal goal
    cdef readonly Index n_passes  # of one fit each

    def __init__(
        self, Covariates covariates not None, frequencies, double least_share, double rounding,
        bint firth,
    ):
        cdef Index k
        self.covariates, self.passes, self.team = covariates, ScanPass(covariates), Team(1)
        self.frequencies = doubles_of(self.keep(frequencies), covariates.outcomes.n_rows)
        self.cholesky, self.least_share, self.rounding = Cholesky(self.team), least_share, rounding
        self.firth = PenaltyPass(self.passes) if firth else None
        self.null = self.passes.new_fit()
        self.passes.leave_out_gaps(&self.null)
        self.factorise(&self.null.block)
        for k in range(MOST_FITS):
            self.runs[k].fit = self.passes.new_fit()
            self.runs[k].step = self.allocate(covariates.size)

    def scan(self, Design design not None, Goal goal):
        """A `Result` for each column, as a row."""
        if design.n_rows != self.covariates.outcomes.n_rows:
            raise ValueError("the design and the covariates must have the same rows")
        results = new_array(design.n_columns, sizeof(Result) // sizeof(double))
        cdef Result* out = <Result*>doubles_of(results, results.size)
        cdef const Outcomes* outcomes = &self.covariates.outcomes
        cdef Index j, n_runs = 0
        self.goal = goal
        design.use_centre(None)
        with nogil:
            design.index_columns()
            for j in range(design.n_columns):
                read_candidate(&self.runs[n_runs].fit.x, design.column(j), outcomes)
                n_runs += self.needs_fit(self.runs + n_runs, out + j)
                if n_runs == MOST_FITS or j == design.n_columns - 1:
                    self.fit_together(n_runs)
                    n_runs = 0
        return results

    cdef bint needs_fit(self, Run* run, Result* result) noexcept nogil:
        cdef Index k
        cdef bint separated = run.fit.x.shape == RISING or run.fit.x.shape == FALLING
        result[0] = Result(NAN, NAN, NAN, <int>run.fit.x.shape, 0)
        for k in range(run.fit.x.n_gaps):
            result.n_left_out += self.frequencies[run.fit.x.gaps[k]]
        run.result, run.held = result, self.goal == SCORE
        if not separated or run.held or self.firth is not None:
            return separated or run.fit.x.shape == OVERLAPPING
        if self.goal != LIMIT:
            return False
        run.held = True
        keep_threshold(&run.fit.x, self.covariates.outcomes.n_rows)
        if run.fit.x.n_gaps == self.covariates.outcomes.n_rows:
            result.loss = 0
        return result.loss != 0

    cdef int fit_together(self, Index count) except -1 nogil:
        cdef (Fit*)[MOST_FITS] fits
        cdef Index k, n_left = 0
        for k in range(count):
            fits[k] = &self.runs[k].fit
        self.passes.start(fits, count)
        for k in range(count):
            fits[n_left] = fits[k]
            n_left += self.begin(<Run*>fits[k])
        while n_left:
            self.team.check_signals()
            self.passes.evaluate(fits, n_left)
            self.n_passes += n_left
            count, n_left = n_left, 0
            for k in range(count):
                fits[n_left] = fits[k]
                n_left += self.review(<Run*>fits[k])
        return 0

    cdef int begin(self, Run* run) except -1 nogil:
        """Take the first step. Return whether the fit needs a pass."""
        cdef Fit* fit = &run.fit
        cdef bint firth = self.firth is not None
        cdef double uncentred = self.covariates.total_irls * (self.rounding * fit.x.centre) ** 2
        run.first_curvature = fit.sums.curvature
        run.least_information = max(self.least_share * fit.sums.curvature, uncentred)
        run.block, run.least_eigenvalue, run.n_passes = &self.null.block, 1, 0
        if fit.x.n_gaps:
            self.passes.leave_out_gaps(fit)
            run.block, run.least_eigenvalue = &fit.block, 1 - distance_from_identity(&fit.block)
            if not self.factorise(run.block):
                return False
        fit.wants_block = firth or run.least_eigenvalue < 1 - MOST_STALENESS
        if firth:  # the penalty cancelled that gradient, and has yet to be added to the loss
            add_scaled(fit.gradient, -1, self.covariates.null.gradient, self.covariates.size)
            fit.sums.loss = INFINITY
        if not self.propose(run):
            return False
        if self.goal == SCORE and not (fit.x.n_gaps or firth):
            return self.settle(run)
        if fit.x.is_rare and not run.held:
            run.slope_step = slope_alone(self.covariates, fit, firth)
        if fit.x.is_rare and self.covariates.model_row >= 0 and not firth:
            return self.advance(run) and self.finish_lumped(run)
        spread(&fit.x, self.covariates.outcomes.n_rows)
        return self.advance(run)

    cdef int finish_lumped(self, Run* run) except -1 nogil:
        """The column's other rows are all alike, so its passes are too short to be shared."""
        run.fit.wants_block = True
        self.passes.evaluate_lumped(&run.fit)
        while self.review(run):
            self.passes.evaluate_lumped(&run.fit)
        return False

    cdef int review(self, Run* run) except -1 nogil:
        """After a pass. Return whether the fit needs another."""
        cdef Fit* fit = &run.fit
        cdef double staleness = 0
        run.n_passes += 1
        if self.firth is not None and not self.penalise(run):
            return self.retreat(run)
        if not fit.sums.loss <= run.last_loss + LOSS_NOISE * fabs(run.last_loss):
            return self.retreat(run)
        if fit.wants_block:
            run.block = &fit.block
            if not self.factorise(run.block):
                return False
        else:
            staleness = sqrt(fit.sums.change) / run.least_eigenvalue
            fit.wants_block = not staleness < MOST_STALENESS
        if not self.propose(run):
            return False
        if self.firth is not None:
            run.information = run.plain_information
        cdef int verdict = self.verdict_on(run, staleness)
        if verdict == DECREMENT:
            return self.is_only_mode(run) and self.settle(run)
        fit.wants_block |= verdict != STEP
        return verdict in (STEP, REFRESH, EXACT_NEWTON) and self.advance(run)

    cdef int penalise(self, Run* run) except -1 nogil:
        """Return whether the Hessian's determinant could be found."""
        run.block = &run.fit.block
        if not (self.factorise(run.block) and self.propose(run)):
            return False
        run.plain_information = run.information
        run.doubts = self.firth.add_to(&run.fit, run.information, run.first_curvature)
        return True

    cdef bint is_only_mode(self, Run* run) noexcept nogil:
        """Firth's objective can have another only if some row is in doubt."""
        return not run.doubts.n_uncertain or not run.doubts.n_shared and (
            run.held or run.fit.x.is_rare and self.firth.has_one_mode(&run.fit)
        )

    cdef int factorise(self, Factor* block) except -1 nogil:
        """Return whether every pivot is sound."""
        cdef Index i, j, size = self.covariates.size
        for i in range(size):
            for j in range(i):
                row_of(block.upper, j)[i] = row_of(block.upper, i)[j]
        self.cholesky.factorise(block)
        for j in range(size):
            if not row_of(block.upper, j)[j] ** 2 > LEAST_PIVOT:
                return False
        return True

    cdef bint propose(self, Run* run) noexcept nogil:
        """Newton's step, for z less its regression. Return whether enough of z is left."""
        cdef Fit* fit = &run.fit
        cdef Index size = self.covariates.size
        copy(fit.regression, fit.border, size)
        combine(run.step, -1, fit.gradient, 0, fit.gradient, size)
        solve_factored(run.block, fit.regression)
        solve_factored(run.block, run.step)
        cdef double gradient = fit.sums.gradient - dot(fit.regression, fit.gradient, size)
        run.information = fit.sums.curvature - dot(fit.regression, fit.border, size)
        run.slope_step = -gradient / run.information
        run.decrement = -dot(run.step, fit.gradient, size) / 2
        if not run.held:
            run.decrement -= gradient * run.slope_step / 2
        if run.held and self.goal == LIMIT:  # z is zero
            return isfinite(run.decrement)
        return isfinite(run.decrement) and INFINITY > run.information > run.least_information

    cdef int verdict_on(self, Run* run, double staleness) noexcept nogil:
        """A step moves the predictors by some d with W'd^2 = 2 decrement. That changes S by at most
        sum(W |d| z^2), which the Cauchy-Schwarz inequality bounds; as it does each row's move.
        """
        cdef Fit* fit = &run.fit
        cdef Index size = self.covariates.size
        cdef double allowance = INFORMATION_TOL * run.information, loss = fabs(fit.sums.loss)
        cdef double tol = TOL
        if allowance:
            tol = min(TOL, allowance / fit.sums.kurtosis * allowance / (2 * loss))
        cdef double move = self.covariates.longest_row * norm(run.step, size)
        if not run.held:
            move += fabs(run.slope_step) * (
                sqrt(fit.sums.length) + self.covariates.longest_row * norm(fit.regression, size)
            )
        cdef Settings settings = Settings(tol, 0, MAX_PASSES, False)
        cdef Evidence e
        memset(&e, 0, sizeof(Evidence))
        e.value, e.n_iter, e.has_unpenalised = loss, run.n_passes, True
        e.row_weight = self.covariates.total_weight / self.covariates.outcomes.n_rows
        e.audit = Audit(move, move, 0)
        e.step.decrement, e.step.duality_gap = run.decrement, INFINITY
        e.step.bound = run.decrement / (1 - min(staleness, MOST_STALENESS))
        if self.firth is not None:  # whose Hessian is not quite its objective's
            e.step.bound *= MAX_OVERSTATEMENT
        e.can_be_exact = staleness != 0
        e.step.trusted = staleness < MOST_STALENESS and (
            staleness * dot(fit.regression, fit.border, size) <= (1 - staleness) * allowance
        )
        return judge(&e, &settings)

    cdef bint advance(self, Run* run) noexcept nogil:
        cdef Fit* fit = &run.fit
        add_scaled(fit.shift, fit.slope, fit.regression, self.covariates.size)
        add_scaled(fit.shift, 1, run.step, self.covariates.size)
        run.slope_step, run.last_loss = 0 if run.held else run.slope_step, fit.sums.loss
        fit.slope += run.slope_step
        return run.n_passes < MAX_PASSES

    cdef bint retreat(self, Run* run) noexcept nogil:
        """Take back half of a step that raised the loss."""
        cdef Index size = self.covariates.size
        combine(run.step, 0.5, run.step, 0, run.step, size)
        run.slope_step /= 2
        add_scaled(run.fit.shift, -1, run.step, size)
        run.fit.slope -= run.slope_step
        clear(run.fit.regression, size)
        return run.n_passes < MAX_PASSES

    cdef bint settle(self, Run* run) noexcept nogil:
        """With the step in hand, which needs no pass."""
        run.result.slope, run.result.information = run.fit.slope + run.slope_step, run.information
        run.result.loss = run.fit.sums.loss - run.decrement
        return False


cdef inline double norm(const double* x, Index size) noexcept nogil:
    return sqrt(dot(x, x, size))


cdef double distance_from_identity(Factor* block) noexcept nogil:
    """In the Frobenius norm, which bounds that of each eigenvalue from 1."""
    cdef double squares = 0
    cdef double* row
    cdef Index j
    for j in range(block.upper.rows):
        row = row_of(block.upper, j)
        squares += 2 * dot(row, row, j) + (row[j] - 1) ** 2
    return sqrt(squares)


cdef double slope_alone(Covariates covariates, Fit* fit, bint firth) noexcept nogil:
    """A rare column's slope with the covariates' held, which only its own few rows decide.

    For Firth's penalty, they share half a success and half a failure.
    """
    cdef double z, p, weight, gradient, curvature, move, slope = 0, largest = 0
    cdef double added = <double>firth / fit.x.n_listed
    cdef Index k, row, _
    for _ in range(MAX_PASSES):
        gradient = curvature = 0
        for k in range(fit.x.n_listed):
            row, z = fit.x.rows[k], fit.x.listed[k]
            p = sigmoid_of(covariates.extra(PREDICTOR, row)[0] + slope * z)
            weight = covariates.extra(ROW_WEIGHT, row)[0]
            gradient += z * (weight * (p - covariates.extra(OUTCOME, row)[0]) + added * (p - 0.5))
            curvature += z * z * (weight + added) * p * (1 - p)
            largest = max(largest, fabs(z) if weight else 0)
        move = max(-LONGEST_RARE_MOVE, min(LONGEST_RARE_MOVE, -largest * gradient / curvature))
        slope += move / largest
        if not fabs(move) > SHORTEST_RARE_MOVE:
            break
    return slope
