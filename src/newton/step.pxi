# A step proposes where to go next, and says how far from the minimum the current point is.

cdef struct Point:
    double* w
    double* gradient  # of the loss and the L2 penalty; 0 where frozen
    double value  # of the loss and every penalty


cdef class Step(Owner):
    cdef Objective objective
    cdef Penalty penalty
    cdef Planner planner
    cdef Damper damper
    cdef Index size
    cdef Metric metric
    cdef Detail detail  # what `metric` was chosen for
    cdef dict metrics  # each kind that has been used

    cdef double gap  # the best estimate of the excess over the minimum
    cdef double bound  # a safe one
    cdef bint sure  # the direction can be taken unchecked, once `bound` is small
    cdef bint second_order  # it knows the whole Hessian, so the gap falls at a steady rate
    cdef bint damped_metric
    cdef bint costly  # finding a direction takes several passes

    def __cinit__(self, Objective objective, Penalty penalty, Planner planner):
        self.objective, self.penalty, self.planner = objective, penalty, planner
        self.size, self.metrics = objective.size, {}
        self.damper = Damper(objective, penalty)

    cdef int begin(self, bint resume) except -1 nogil:
        """Start at the objective's point. If `resume`, the last run was on a problem nearby."""
        self.damper.reset()
        self.planner.reset()
        return self.renew()

    cdef int propose(self, Point* here, double target, double* direction) except -1 nogil:
        """Write a direction and set the estimates; `target` is the bound that would do."""
        return 0

    cdef int learn(self, Point* old, Point* new, double length) except -1 nogil:
        """Hear of a step along the direction. The objective must be left at `new`."""
        if length < 0.5:
            self.damper.stiffen(new.w, old.w, 2 * self.gap * (1 - length) * length, new.w)
        elif length >= 1:
            self.damper.relax()
        return 0

    cdef int shorten(self, Point* here) except -1 nogil:
        """No length of the direction helped. Return whether the next will be more cautious."""
        return False

    cdef void take_over(self, Step old):
        old.damper.set_strength(0)
        self.metric, self.detail, self.metrics = old.metric, old.detail, old.metrics
        self.damped_metric = old.damped_metric

    cdef bint is_reliable(self) noexcept nogil:
        return not (self.damper.strength or self.damped_metric)

    cdef bint vouches(self) noexcept nogil:
        """Whether `bound` holds. If not, that of the next proposal will."""
        if self.is_reliable():
            return True
        self.damper.set_strength(0)
        self.planner.expired = True
        return False

    cdef int renew(self) except -1 nogil:
        if self.metric is None or self.detail != self.planner.request.detail:
            self.choose_metric(self.planner.request.detail)
        while self.planner.remedy(<Flaw>self.metric.renew(self.planner.request)):
            pass
        self.planner.renewed()
        self.damped_metric = self.damper.strength > 0
        return 0

    cdef int choose_metric(self, Detail detail) except -1 with gil:
        kind = CholeskyMetric if detail >= BLOCKS else PooledMetric if detail else DiagonalMetric
        if kind not in self.metrics:
            self.metrics[kind] = kind(self.objective, self.penalty, self.planner)
        self.metric, self.detail = self.metrics[kind], detail
        return 0

    cdef void measure(self, const double* gradient, double* scaled) noexcept nogil:
        """Apply the metric to the gradient, and estimate from that."""
        self.metric.apply(gradient, scaled)
        self.planner.charge(self.metric.passes_to_apply)
        self.gap = max(0.0, dot(gradient, scaled, self.size) / 2)
        self.bound = self.metric.bound(gradient, self.gap)

    cdef int measure_and_review(
        self, const double* gradient, double target, double* scaled
    ) except -1 nogil:
        """Measure, with a new metric if the planner wants one; return whether it did."""
        self.measure(gradient, scaled)
        cdef bint renewing = self.planner.review(self.gap, self.bound, target)
        if renewing:
            self.renew()
            self.measure(gradient, scaled)
        self.planner.last_gap = self.gap
        return renewing
