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
    bint resume  # keep the curvature from the last run

cdef double ROUNDING_LEVEL = 1e-22  # a relative excess at which coefficients are good to 1e-11
cdef int MAX_FINISHING_STEPS = 4


cdef class Solver(Owner):
    """Minimises an objective plus a penalty. `on_step(bound / target)` is told of each step."""

    cdef Objective objective
    cdef readonly Penalty penalty
    cdef Planner planner
    cdef Step step
    cdef Settings settings
    cdef Index size
    cdef Point here, trial
    cdef double* direction
    cdef double* travelled  # since the curvature was taken; follows `direction` in memory
    cdef double length  # of the step to `trial`, as a multiple of `direction`
    cdef double last_gap
    cdef int finishing_steps
    cdef double leap  # Newton's step moves a drifting score by only 1, and it may need 750
    cdef bint chasing  # only drifting scores are keeping the loop going
    cdef double settled_value  # the objective when its bound was last within the target
    cdef public object on_step
    cdef readonly Status status
    cdef readonly Index n_iter
    cdef readonly double loss

    def __init__(self, Objective objective not None, Penalty penalty not None):
        self.objective, self.penalty, self.size = objective, penalty, objective.size
        self.planner = Planner(objective)
        if not penalty.smooth:
            self.step = ProximalStep(objective, penalty, self.planner)
        elif self.planner.favours_history():
            self.step = QuasiNewtonStep(objective, penalty, self.planner)
        else:
            self.step = ConjugateGradientStep(objective, penalty, self.planner)
        self.direction = self.allocate(6 * self.size)
        self.travelled = self.direction + self.size
        self.here = Point(self.direction + 2 * self.size, self.direction + 3 * self.size, 0)
        self.trial = Point(self.direction + 4 * self.size, self.direction + 5 * self.size, 0)
        clear(self.travelled, self.size)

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
        return result

    @property
    def full_rank(self):
        """Whether the last Hessian proved that no free parameter depends on the others."""
        return self.proved_full_rank()

    @property
    def debug(self):
        return (self.n_iter, type(self.step).__name__[:4], self.size, self.here.value, self.step.gap, self.step.bound, self.planner.request, self.planner.fresh, self.planner.insisting, self.planner.spent/self.objective.costs.gradient, self.objective.costs.gradient, [self.direction[j] for j in range(min(self.size,60))], self.planner.damping, self.length)

    @property
    def bound(self):
        return self.step.bound

    cdef bint proved_full_rank(self) noexcept nogil:
        return self.step.metric is not None and self.step.metric.full_rank

    cdef int run(self, const double* start, double* out) except -1 nogil:
        self.begin(start)
        while self.status == RUNNING:
            self.iterate()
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
        self.n_iter = self.finishing_steps = self.chasing = 0
        self.last_gap, self.settled_value, self.leap = 0, -INFINITY, 70
        self.evaluate(&self.here)
        self.status = RUNNING if isfinite(self.here.value) else NOT_FINITE
        if self.status == RUNNING:
            self.step.begin(self.settings.resume)
        return 0

    cdef int evaluate(self, Point* point) except -1 nogil:
        point.value = self.objective.evaluate(point.w, point.gradient)
        point.value += self.penalty.value(point.w)
        if not all_finite(point.gradient, self.size):
            point.value = INFINITY
        self.penalty.add_ridge(point.w, point.gradient)
        self.planner.charge(1)
        return self.objective.team.check_signals()

    cdef int iterate(self) except -1 nogil:
        cdef double scale = fabs(self.here.value)
        cdef double one_row = self.objective.total_weight / self.objective.costs.n_rows
        cdef double target = max(self.settings.tol * scale, self.settings.slack)
        cdef bint finishing = self.settings.slack == 0 and self.planner.exact_is_cheap()
        self.step.propose(
            &self.here, min(target, 1e-14 * scale) if finishing else target, self.direction
        )
        if self.planner.fresh:
            clear(self.travelled, self.size)
        if self.on_step is not None:
            with gil:
                self.on_step(self.step.bound / target if target else 0)
        # A relative tolerance would chase forever an objective that is heading for zero.
        if scale <= 1e-24 * one_row:
            self.status = CONVERGED
            self.step.sure = False
        elif scale < 1e-4 * one_row and self.penalty.has_unpenalised and not self.settings.persist:
            self.status = DRIFTING
        elif self.step.bound <= target and not (finishing and self.could_finish_better(scale)):
            if self.confirm(max(4 * self.step.bound, sqrt(target * one_row) / 4)):
                return 0
        if self.status != RUNNING:
            return 0
        if self.n_iter >= self.settings.max_iter:
            self.status = CONVERGED if self.step.bound <= target else OUT_OF_ITERATIONS
        elif self.search_line():
            self.last_gap = self.step.gap
            self.step.learn(&self.here, &self.trial)
            add_scaled(self.travelled, self.length, self.direction, self.size)
            self.here, self.trial = self.trial, self.here
            self.planner.stepped(self.length)
            self.n_iter += 1
        else:
            self.recover(target)
        return 0

    cdef bint could_finish_better(self, double scale) noexcept nogil:
        """Whether the last, unchecked step would fall short of rounding level at the present rate."""
        cdef double gap = self.step.gap
        self.finishing_steps += 1
        return self.finishing_steps <= MAX_FINISHING_STEPS and (
            gap * (gap / self.last_gap if self.last_gap > gap else 1) > ROUNDING_LEVEL * scale
        )

    cdef int confirm(self, double faint) except -1 nogil:
        """Set the status, unless the point needs more steps or (return 1) a better Hessian.

        A small decrement proves a small gap only if the curvature holds over the step. It does not
        for a row whose score still moves by about 1: one that is separated, or whose extreme value
        hides the other rows' pull on its column. Nor does it if the curvature is out of date.
        """
        cdef double drift = 0
        self.settled_value = self.here.value
        if self.settings.slack == 0 and not (
            self.step.metric is not None and self.step.metric.rigorous
        ):
            drift = self.objective.drift(self.direction, faint)
        if drift == INFINITY or self.planner.damping:
            clear(self.travelled, self.size)
            self.planner.expire()
            return 1
        if drift < 0.01:
            self.status = CONVERGED
        elif self.planner.insist():
            return 1
        elif drift < 0.3:
            self.status = CONVERGED
        elif not self.settings.persist:
            self.status = DRIFTING
        self.chasing = self.status == RUNNING and self.penalty.smooth
        return 0

    cdef int recover(self, double target) except -1 nogil:
        """No step length helped: try better curvature, or accept that rounding error has won."""
        self.evaluate(&self.here)
        self.step.sure = False
        if self.step.bound <= target or self.here.value <= self.settled_value + target:
            self.status = CONVERGED
        elif not (self.planner.insist() or (self.step.gap > target and self.planner.damp())):
            self.status = CONVERGED if self.step.gap <= target else STALLED
        return 0

    cdef void take_last_step(self) noexcept nogil:
        self.penalty.move(self.here.w, 1, self.direction, self.trial.w)
        self.trial.value = self.here.value - self.step.gap
        self.here, self.trial = self.trial, self.here

    cdef double try_length(self, double length) except? -1 nogil:
        """Evaluate `trial` there, and return the smooth part's slope."""
        self.length = length
        self.penalty.move(self.here.w, length, self.direction, self.trial.w)
        self.evaluate(&self.trial)
        return dot(self.trial.gradient, self.direction, self.size)

    cdef int search_line(self) except -1 nogil:
        """Backtrack to a sufficient decrease; return whether `trial` has one."""
        cdef double kinks = self.penalty.l1_change(self.here.w, self.direction)
        cdef double slope = dot(self.here.gradient, self.direction, self.size) + kinks
        cdef double scale = fabs(self.here.value), length = 1, change, end_slope
        if -slope > 4 * scale:  # a promise of more than there is to gain
            length = -4 * scale / slope
        elif self.chasing and self.length <= 1 and -slope < 1e-20 * scale:
            length = self.leap = max(1.0, 0.92 * self.leap)
        self.chasing = False
        while True:
            end_slope = self.try_length(length) + kinks
            change = self.trial.value - self.here.value
            if change <= 1e-4 * length * slope < 0:
                break
            # Near the minimum a change in value is rounding error, but the slope is not yet.
            if change <= 1e-9 * scale and (end_slope <= -0.1 * slope or -slope < 1e-20 * scale):
                return True
            length *= max(0.02, min(0.5, slope * length / (2 * (slope * length - change))))
            if not -slope * length > 1e-17 * scale:
                return False
        if length == 1 and self.step.costly and end_slope < 0.15 * slope:
            self.extend(min(3.0, 1.25 * slope / min(slope - end_slope, slope / 3)))
        return True

    cdef int extend(self, double length) except -1 nogil:
        """Far from the minimum Newton's step falls short, so try a longer one."""
        cdef double value = self.trial.value
        self.try_length(length)
        if not self.trial.value < value:
            self.try_length(1)
        return 0
