# The one Newton loop: propose a step, judge whether to stop, search along the step.

from libc.math cimport INFINITY, fabs, isfinite, sqrt

cpdef enum Status:
    CONVERGED
    DRIFTING  # the objective has settled but some scores have not, as under separation
    OUT_OF_ITERATIONS
    STALLED
    NOT_FINITE  # at the start
    RUNNING

cdef struct Settings:
    double tol
    double slack  # an absolute excess that will do, for a fit that only starts another
    Index max_iter
    bint persist  # follow drifting scores to the end
    bint resume  # a proximal step keeps its curvature from the last run

cdef double ROUNDING_LEVEL = 1e-19  # a relative excess at which coefficients are good to 1e-9
cdef int MAX_FINISHING_STEPS = 4
cdef double SETTLED_DRIFT = 0.03  # less than a separated row moves, even with aged curvature


cdef class Solver(Owner):
    """Minimises an objective plus a penalty. `on_step(bound / target)` is told of each step."""

    cdef Objective objective
    cdef readonly Penalty penalty
    cdef Planner planner
    cdef Step step
    cdef QuasiNewtonStep history  # the step, if that is its kind, or was
    cdef LineSearch line
    cdef Settings settings
    cdef Index size
    cdef Point here, trial
    cdef double* direction
    cdef double* travelled  # since the curvature was taken; follows `direction` in memory
    cdef double last_gap
    cdef int finishing_steps
    cdef bint steady  # the last step was whole, and the one before it did well
    cdef bint cold  # the start was the null model
    cdef double leap  # Newton's step moves a drifting score by only 1, and it may need 750
    cdef bint chasing  # only drifting scores are keeping the loop going
    cdef double settled_value  # the objective when its bound was last within the target
    cdef public object on_step
    cdef readonly int status  # a Status
    cdef readonly Index n_iter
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
        self.travelled = self.direction + self.size
        self.here = Point(self.direction + 2 * self.size, self.direction + 3 * self.size, 0)
        self.trial = Point(self.direction + 4 * self.size, self.direction + 5 * self.size, 0)
        clear(self.travelled, self.size)
        self.line = LineSearch(objective, penalty, self.planner)
        self.line.here, self.line.trial = &self.here, &self.trial
        self.line.direction = self.direction

    def minimise(
        self, start, double tol, Index max_iter, bint persist=False, bint resume=False,
        double slack=0,
    ):
        """Return the minimiser, a row for each score, with its intercept at zero.

        So is `start`'s; None starts from the model with only intercepts.
        """
        cdef const double* first = doubles_of(start, self.size)
        result = new_array(self.objective.n_scores, self.objective.width)
        cdef double* out = doubles_of(result, self.size)
        self.settings = Settings(tol, slack, max_iter, persist, resume)
        with nogil:
            self.run(first, out)
        if self.status == NOT_FINITE:
            raise OverflowError("the objective is not finite at the start")
        return result

    @property
    def full_rank(self):
        """Whether the last Hessian proved that no free parameter depends on the others."""
        return self.proved_full_rank()

    @property
    def bound(self):
        return self.step.bound

    cdef bint proved_full_rank(self) noexcept nogil:
        return self.step.metric is not None and self.step.metric.full_rank

    cdef int run(self, const double* start, double* out) except -1 nogil:
        self.begin(start)
        while self.status == RUNNING:
            self.iterate()
            if self.status == RUNNING and self.history is not None:
                self.review_step()
        if self.status == CONVERGED and self.step.sure:
            self.take_last_step()
        self.loss = self.here.value - self.penalty.value(self.here.w)
        self.penalty.recentre(self.here.w)
        copy(out, self.here.w, self.size)
        self.objective.shift_intercepts(out, -1)
        self.penalty.recentre(out)
        return 0

    cdef int begin(self, const double* start) except -1 nogil:
        cdef Index k, width = self.objective.width
        clear(self.direction, self.size)
        if start:
            copy(self.trial.w, start, self.size)
            self.objective.shift_intercepts(self.trial.w, 1)
        else:
            clear(self.trial.w, self.size)
            for k in range(self.objective.n_scores):
                if self.penalty.free[k * width]:
                    self.trial.w[k * width] = self.objective.null_score(k)
        self.penalty.recentre(self.trial.w)
        self.penalty.move(self.trial.w, 0, self.direction, self.here.w)
        self.planner.needs_full = (
            self.penalty.smooth and self.penalty.has_unpenalised and self.settings.slack == 0
            and self.planner.can_factor(FULL)
        )
        self.n_iter = self.finishing_steps = self.chasing = self.steady = 0
        self.last_gap, self.settled_value, self.leap = 0, -INFINITY, 70
        if self.history is not None and self.step is not self.history:
            self.change_step(self.history)
        self.cold = not start and self.penalty.free[0]
        self.line.evaluate(&self.here)
        self.status = RUNNING if isfinite(self.here.value) else NOT_FINITE
        if self.status == RUNNING:
            self.step.begin(self.settings.resume)
        return 0

    cdef int review_step(self) except -1 nogil:
        """Near separation, damped steps from Hessian products make headway where L-BFGS cannot.

        They see faint rows poorly, so with a full Hessian L-BFGS still has the last word.
        """
        cdef bint nearly_done = self.step.bound < 1e-6 * fabs(self.here.value)
        if self.step is self.history and self.history.is_struggling():
            with gil:
                self.change_step(ConjugateGradientStep(self.objective, self.penalty, self.planner))
        elif self.step is not self.history and nearly_done and self.planner.request.detail == FULL:
            self.change_step(self.history)
            self.history.trouble, self.planner.expired = -INFINITY, True
        return 0

    cdef int change_step(self, Step step) except -1 with gil:
        step.take_over(self.step)
        self.step = step
        return 0

    cdef int iterate(self) except -1 nogil:
        cdef double scale = fabs(self.here.value)
        cdef double target = max(self.settings.tol * scale, self.settings.slack)
        cdef double aim = min(target, 1e-14 * scale) if self.is_finishing() else target
        self.planner.scale, self.planner.blind = scale, False
        self.step.propose(&self.here, aim, self.direction)
        if not all_finite(self.direction, self.size):
            self.step.gap = self.step.bound = INFINITY
            return self.recover(target)
        if self.objective.guard_against(self.direction):
            return self.line.evaluate(&self.here)
        if self.planner.blind and self.needs_every_pivot(scale) and self.planner.sharpen():
            return 0
        if self.planner.fresh:
            clear(self.travelled, self.size)
        if self.on_step is not None:
            with gil:
                self.on_step(self.step.bound / target if target else 0)
        if self.judge(scale, target) or self.status != RUNNING:
            return 0
        if self.n_iter >= self.settings.max_iter:
            self.status = CONVERGED if self.step.bound <= target else OUT_OF_ITERATIONS
            self.step.sure = False
        elif self.line.search(self.first_length(scale), self.step.costly):
            self.advance(self.line.last.length)
        else:
            self.recover(target)
        return 0

    cdef int advance(self, double length) except -1 nogil:
        self.steady = length == 1 and not 0 < self.last_gap < 10 * self.step.gap
        self.last_gap, self.chasing = self.step.gap, False
        self.step.learn(&self.here, &self.trial, length)
        self.planner.stepped(length)
        add_scaled(self.travelled, length, self.direction, self.size)
        self.here, self.trial = self.trial, self.here
        self.n_iter += 1
        return 0

    cdef inline bint needs_every_pivot(self, double scale) noexcept nogil:
        """Early steps and rough fits have enough to gain in the directions that they can see."""
        return self.settings.slack == 0 and (self.step.gap < 1e-4 * scale or self.n_iter >= 20)

    cdef inline bint is_finishing(self) noexcept nogil:
        """Whether to go on past the target, to rounding level."""
        return self.settings.slack == 0 and self.planner.exact_is_cheap

    cdef int judge(self, double scale, double target) except -1 nogil:
        """Set the status if it is time to stop. Return 1 if the step must be proposed again."""
        cdef double one_row = self.objective.total_weight / self.objective.costs.n_rows
        cdef double faint = sqrt(target * one_row) / 8  # the curvature of a row that could hide it
        cdef bint finishing = self.is_finishing()
        # A relative tolerance would chase forever an objective that is heading for zero.
        if scale <= 1e-24 * one_row:
            self.status, self.step.sure = CONVERGED, False
        elif scale < 1e-4 * one_row and self.penalty.has_unpenalised and not self.settings.persist:
            self.status = DRIFTING
        elif MAX_INFLATION * self.step.gap <= self.settings.slack > 0:
            self.status = CONVERGED
        elif self.step.bound <= target and not (finishing and self.could_finish_better(scale)):
            return self.confirm(max(4 * self.step.bound, faint), target)
        elif not finishing and self.last_step_suffices(target):
            if self.drift(max(8 * self.step.gap, faint)) < SETTLED_DRIFT:
                self.status, self.step.sure = CONVERGED, True
        return 0

    cdef bint could_finish_better(self, double scale) noexcept nogil:
        """Whether a last, unchecked step would fall short of rounding level at this rate."""
        cdef double gap = self.step.gap
        self.finishing_steps += 1
        return self.finishing_steps <= MAX_FINISHING_STEPS and (
            gap * (gap / self.last_gap if self.last_gap > gap else 1) > ROUNDING_LEVEL * scale
        )

    cdef bint last_step_suffices(self, double target) noexcept nogil:
        """Whether this step would meet the bound, even at a sixth of the last one's rate."""
        return (
            self.step.second_order and self.steady and self.step.gap <= 2 * target
            and 6 * self.step.bound * self.step.gap < target * self.last_gap
        )

    cdef double drift(self, double faint) except -1 nogil:
        if self.step.metric is not None and self.step.metric.rigorous:
            return 0
        return self.objective.drift(self.direction, faint)

    cdef int confirm(self, double faint, double target) except -1 nogil:
        """Set the status, unless the point needs more steps or (return 1) a better Hessian.

        A small decrement proves a small gap only if the curvature holds over the step. It does not
        for a row whose score still moves by about 1: one that is separated, or whose extreme value
        hides the other rows' pull on its column. Nor does it if the curvature is out of date.
        """
        if not self.step.vouches():
            return 1
        cdef double proven = self.penalty.ridge_bound(self.here.gradient)
        cdef double drift = self.drift(faint) if proven > target or self.step.second_order else 0
        self.settled_value = self.here.value
        if proven <= target and drift >= SETTLED_DRIFT:  # the point will do, but not the step
            self.status, self.step.sure = CONVERGED, False
            return 0
        if drift == INFINITY and proven < 100 * target:  # a few more steps cost less than a Hessian
            return 0
        if drift == INFINITY:
            clear(self.travelled, self.size)
            self.planner.expired = True
            return 1
        if drift < SETTLED_DRIFT:
            self.status = CONVERGED
            self.step.sure |= (
                self.step.second_order and self.steady and 10 * self.step.gap < self.last_gap
            )
        elif self.planner.insist():
            return 1
        elif drift < 0.3:
            self.status = CONVERGED
        elif not self.settings.persist:
            self.status = DRIFTING
        self.chasing = self.status == RUNNING
        return 0

    cdef int recover(self, double target) except -1 nogil:
        """No step length helped: try better curvature, or accept that rounding error has won."""
        self.line.evaluate(&self.here)
        self.step.sure = False
        if self.step.bound <= target or self.here.value <= self.settled_value + target:
            self.status = CONVERGED
        elif self.planner.insist():
            return 0
        elif self.step.gap <= target:
            self.status = CONVERGED
        elif not self.step.shorten(&self.here):
            self.status = STALLED
        return 0

    cdef void take_last_step(self) noexcept nogil:
        self.penalty.move(self.here.w, 1, self.direction, self.trial.w)
        self.trial.value = self.here.value - self.step.gap
        self.here, self.trial = self.trial, self.here

    cdef double first_length(self, double scale) noexcept nogil:
        cdef double explained
        if self.chasing and self.line.last.length <= 1 and self.step.gap < 1e-20 * scale:
            self.leap = max(1.0, 0.92 * self.leap)
            return self.leap
        if self.step.gap > 2 * scale:  # a promise of more than there is to gain
            return 2 * scale / self.step.gap
        if self.n_iter == 0 and self.cold and self.planner.request.rows >= 40 * self.size * (
            self.planner.request.detail != MOMENTS
        ):
            # From the null model Newton's step is least squares. Discriminant analysis, which is
            # right for normal columns, divides that by the share of variance left unexplained.
            explained = self.step.gap / self.objective.total_weight
            explained *= 2.0 / max(1, self.objective.n_scores - 1)
            return 1 / max(1 - explained, 0.4) if explained < 0.8 else 1
        return 1
