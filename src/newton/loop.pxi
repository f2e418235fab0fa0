# The one Newton loop: propose a step, judge the evidence, and do as the verdict says.

from libc.math cimport INFINITY, NAN, fabs, isfinite, sqrt

cdef double FINISHING_AIM = 1e-14  # relative; how exactly steps are solved for, where that is cheap
cdef double NEARLY_DONE = 1e-6  # a relative bound, from which L-BFGS is given the last word

# Newton's step moves a drifting predictor by only 1, and it may need 750, so the step is stretched.
cdef double FIRST_LEAP = 70
cdef double LEAP_DECAY = 0.92  # so that the leaps add up to under 900

cdef double DISCRIMINANT_ROWS = 40  # for each parameter, in the Hessian behind a first step
cdef double MOST_EXPLAINED = 0.8  # a share of variance that only columns far from normal give
cdef double LEAST_UNEXPLAINED = 0.4


cdef class Solver(Owner):
    """Minimises an objective plus a penalty. `on_step(bound / target)` is told of each step."""

    cdef Objective objective
    cdef readonly Penalty penalty
    cdef Planner planner
    cdef Step step
    cdef QuasiNewtonStep history  # the step, if that is its kind, or was
    cdef LineSearch line
    cdef Damper damper
    cdef Settings settings
    cdef Evidence evidence
    cdef Index size
    cdef Point here, trial
    cdef double* direction
    cdef double* anchor  # where the curvature was taken
    cdef Buffer audited
    cdef bint cold  # the start was the null model
    cdef double leap
    cdef public object on_step
    cdef readonly int verdict
    cdef readonly double loss

    def __init__(self, Objective objective not None, Penalty penalty not None):
        self.objective, self.penalty, self.size = objective, penalty, objective.size
        self.planner = Planner(objective, penalty)
        if not penalty.smooth:
            self.step = ProximalStep(objective, penalty, self.planner)
        elif self.planner.favours_history():
            self.step = self.history = QuasiNewtonStep(objective, penalty, self.planner)
        else:
            self.step = ConjugateGradientStep(objective, penalty, self.planner)
        self.direction = self.allocate(6 * self.size)
        self.anchor = self.direction + self.size
        self.here = Point(self.direction + 2 * self.size, self.direction + 3 * self.size, 0)
        self.trial = Point(self.direction + 4 * self.size, self.direction + 5 * self.size, 0)
        self.line = LineSearch(objective, penalty)
        self.loss = INFINITY

    def minimise(
        self, start, double tol, Index max_iter, bint persist=False, bint resume=False,
        double absolute_tol=0,
    ):
        """Return the minimiser, a row for each score, with its intercept at zero.

        So is `start`'s. It is used unless the model with only intercepts is better or, if `resume`,
        the last minimiser is. `resume` also lets a proximal step keep its curvature.
        """
        cdef const double* first = doubles_of(start, self.size)
        result = new_array(self.objective.n_scores, self.objective.width)
        cdef double* out = doubles_of(result, self.size)
        self.settings = Settings(tol, absolute_tol, max_iter, persist)
        with nogil:
            self.run(first, resume, out)
        if self.verdict == NOT_FINITE:
            raise OverflowError("the objective is not finite at the start")
        return result

    @property
    def full_rank(self):
        """Whether the last Hessian proved that no free parameter depends on the others."""
        return self.step.proved_full_rank()

    @property
    def bound(self):
        return self.evidence.step.bound

    @property
    def n_iter(self):
        return self.evidence.n_iter

    @property
    def work(self):
        """The passes, Hessian products and Hessians of the last run."""
        cdef Work work = self.objective.work
        return work.passes, work.products, work.hessians

    cdef int run(self, const double* start, bint resume, double* out) except -1 nogil:
        cdef Verdict verdict = STEP if self.begin(start, resume) else NOT_FINITE
        while verdict >= STEP:
            verdict = self.iterate()
        if takes_last_step(&self.evidence, verdict):
            self.penalty.move(self.here.w, 1, self.direction, self.trial.w)
            self.trial.value = self.here.value - self.evidence.step.decrement
            self.here, self.trial = self.trial, self.here
        self.verdict = verdict
        self.loss = self.here.value - self.penalty.value(self.here.w)
        self.penalty.recentre(self.here.w)
        copy(out, self.here.w, self.size)
        self.objective.shift_intercepts(out, -1)
        self.penalty.recentre(out)
        return 0

    cdef int begin(self, const double* start, bint resume) except -1 nogil:
        """Return whether the objective is finite at the start."""
        self.objective.work = Work(0, 0, 0)
        self.objective.damping, self.damper, self.leap = 0, Damper(0, 0), FIRST_LEAP
        self.choose_start(start, resume)
        if not isfinite(self.here.value):
            return False
        if self.history is not None and self.step is not self.history:
            self.change_step(self.history)
        self.step.begin(&self.here, resume, self.settings.absolute_tol == 0)
        self.evidence.row_weight = self.objective.total_weight / self.objective.costs.n_rows
        self.evidence.has_unpenalised = self.penalty.has_unpenalised
        self.evidence.steps_are_cheap = self.planner.exact_is_cheap()
        self.evidence.n_iter = self.evidence.n_finishing = self.evidence.steady = 0
        self.evidence.last_decrement, self.evidence.settled_value = 0, -INFINITY
        return True

    cdef int choose_start(self, const double* start, bint resume) except -1 nogil:
        """Evaluate `start`, and go to its rival instead if that is lower."""
        cdef double rival = INFINITY
        self.cold = not start and self.penalty.free[0]
        if not start:
            self.write_null_model(self.here.w)
            return self.line.evaluate(&self.here)
        if resume and self.loss < INFINITY:  # no worse than the null model was, at its strength
            copy(self.trial.w, self.here.w, self.size)
            rival = self.loss + self.penalty.value(self.here.w)
        if not self.penalty.holds_nonzero(start) and self.objective.is_convex():
            self.write_null_model(self.here.w)
            self.here.value = self.objective.null_loss() if self.penalty.has_null_model() else NAN
            if not isfinite(self.here.value):
                self.line.evaluate(&self.here)
            if self.here.value < rival:
                copy(self.trial.w, self.here.w, self.size)
                rival = self.here.value
        copy(self.here.w, start, self.size)
        self.objective.shift_intercepts(self.here.w, 1)
        self.penalty.make_feasible(self.here.w)
        self.line.evaluate(&self.here)
        if rival < INFINITY and not self.here.value <= rival:
            self.here, self.trial = self.trial, self.here
            self.line.evaluate(&self.here)
        return 0

    cdef void write_null_model(self, double* w) noexcept nogil:
        cdef Index k, width = self.objective.width
        clear(w, self.size)
        for k in range(self.objective.n_scores):
            if self.penalty.free[k * width]:
                w[k * width] = self.objective.null_score(k)
        self.penalty.make_feasible(w)

    cdef Verdict iterate(self) except NOT_FINITE nogil:
        cdef Evidence* e = &self.evidence
        self.propose()
        if not e.stuck and self.objective.guard_against(self.direction):
            self.line.evaluate(&self.here)
            return STEP
        cdef Verdict verdict = judge(e, &self.settings)
        if verdict == AUDIT:
            self.audit()
            verdict = judge(e, &self.settings)
        if verdict == CHASE:
            e.settled_value = e.value
        if verdict in (STEP, FINISH, CHASE) and not self.advance(verdict):
            e.stuck = True
            verdict = judge(e, &self.settings)
        self.improve_curvature(verdict)
        return verdict

    cdef int propose(self) except -1 nogil:
        """Find a direction, and gather the evidence."""
        cdef Evidence* e = &self.evidence
        e.value = self.here.value
        cdef double target = target_of(e, &self.settings), aim = target
        if finishes(e, &self.settings):
            aim = min(target, FINISHING_AIM * fabs(e.value))
        self.step.propose(&self.here, target, aim, self.direction, &e.step)
        e.audit, e.stuck = Audit(NAN, NAN, NAN), not all_finite(self.direction, self.size)
        if e.stuck:
            e.step.decrement = e.step.bound = INFINITY
        if e.step.fresh:
            copy(self.anchor, self.here.w, self.size)
        e.can_insist, e.can_refine = self.planner.can_insist(), self.planner.can_refine()
        e.can_damp = self.damper.strength < fabs(e.value)
        if self.on_step is not None:
            with gil:
                self.on_step(e.step.bound / target if target else 0)
        return 0

    cdef int audit(self) except -1 nogil:
        cdef Evidence* e = &self.evidence
        cdef double faint = faint_weight(e, &self.settings)
        if e.step.fresh or e.step.duality_gap <= target_of(e, &self.settings):
            return self.objective.audit(self.direction, False, faint, &e.audit)
        cdef double* moves = reserve(self, &self.audited, 3 * self.size)
        copy(moves, self.direction, self.size)
        combine(moves + self.size, 1, self.here.w, -1, self.anchor, self.size)
        self.step.write_probe(moves + 2 * self.size)
        return self.objective.audit(moves, True, faint, &e.audit)

    cdef int advance(self, Verdict verdict) except -1 nogil:
        """Search along the direction, and return whether that found a better point."""
        cdef Evidence* e = &self.evidence
        cdef double decrement = e.step.decrement
        if verdict == CHASE:
            self.planner.insist()
        self.objective.damping = relaxed(self.damper, decrement, target_of(e, &self.settings))
        cdef double length = self.line.search(
            &self.here, self.direction, self.first_length(verdict), &self.trial,
            e.step.rounding * sqrt(e.row_weight), self.step.is_costly(), self.damper.strength > 0,
        )
        if length == 0:
            self.objective.damping = self.damper.strength
            self.line.evaluate(&self.here)
            return False
        e.steady = length == 1 and not 0 < e.last_decrement < STEADY_FALL * decrement
        e.last_decrement = decrement
        e.n_iter += 1
        e.n_finishing += verdict == FINISH
        self.step.learn(&self.here, &self.trial, length)
        self.planner.stepped(length)
        self.here, self.trial = self.trial, self.here
        self.damper.strength, self.damper.last_length = self.objective.damping, length
        if self.history is not None:
            self.review_step()
        if length < CUT_SHORT and self.step.takes_damping():
            self.damp(raised(self.damper, decrement, self.here.value))
        return True

    cdef int improve_curvature(self, Verdict verdict) except -1 nogil:
        if verdict == DAMP:
            self.damp(raised(self.damper, INFINITY, self.here.value))
        elif verdict == REFRESH and self.damper.strength:
            self.damp(0)
        if verdict == DAMP or verdict == REFRESH:
            self.planner.expire()
        elif verdict == INSIST:
            self.planner.insist()
        elif verdict == REFINE:
            self.planner.refine()
        return 0

    cdef int damp(self, double strength) except -1 nogil:
        self.damper.strength = self.objective.damping = strength
        return self.line.evaluate(&self.here)

    cdef int review_step(self) except -1 nogil:
        """Where L-BFGS keeps being cut short, damped Newton steps make headway.

        If a Hessian for each is too dear, they come from Hessian products. Those see rows of little
        weight poorly, so with a full Hessian L-BFGS still has the last word.
        """
        cdef bint nearly_done = self.evidence.step.bound < NEARLY_DONE * fabs(self.here.value)
        if self.step is not self.history:
            if nearly_done and self.planner.current().detail == FULL:
                self.change_step(self.history)
                self.planner.insist()
        elif self.history.is_struggling() and not self.planner.is_insisting():
            with gil:
                self.change_step(ConjugateGradientStep(self.objective, self.penalty, self.planner))
        return 0

    cdef int change_step(self, Step step) except -1 with gil:
        step.take_over(self.step)
        self.step = step
        return 0

    cdef double first_length(self, Verdict verdict) noexcept nogil:
        cdef double decrement = self.evidence.step.decrement, scale = fabs(self.here.value)
        cdef Request curvature = self.planner.current()
        cdef double explained
        if verdict == CHASE and self.damper.last_length <= 1 and decrement < FLAT_SLOPE * scale:
            self.leap = max(1.0, LEAP_DECAY * self.leap)
            return self.leap
        if decrement > 2 * scale:  # a promise of more than there is to gain
            return 2 * scale / decrement
        if self.evidence.n_iter == 0 and self.cold and (
            curvature.detail == MOMENTS or curvature.rows >= DISCRIMINANT_ROWS * self.size
        ):
            # From the null model Newton's step is least squares. Discriminant analysis, which is
            # right for normal columns, divides that by the share of variance left unexplained.
            explained = 2 * decrement / self.objective.total_weight
            explained /= max(1, self.objective.n_scores - 1)
            if explained < MOST_EXPLAINED:
                return 1 / max(1 - explained, LEAST_UNEXPLAINED)
        return 1
