# A step proposes where to go next, and says what it knows of the way left to the minimum.

cdef struct Point:
    double* w
    double* gradient  # of the loss and the L2 penalty; 0 where frozen
    double value  # of the loss and every penalty


cdef class Step(Owner):
    cdef Objective objective
    cdef Penalty penalty
    cdef Planner planner
    cdef Index size
    cdef Metric metric
    cdef Detail detail  # what `metric` was chosen for
    cdef dict metrics  # each kind that has been used
    cdef bint damped  # the curvature in hand

    def __cinit__(self, Objective objective, Penalty penalty, Planner planner):
        self.objective, self.penalty, self.planner = objective, penalty, planner
        self.size, self.metrics = objective.size, {}

    cdef Habits habits(self) noexcept nogil:
        return Habits(0, 0, 0, False, False)

    cdef int begin(self, Point* here, bint resume, bint precise) except -1 nogil:
        """Start at the objective's point. If `resume`, the last run was on a problem nearby."""
        self.planner.reset(self.habits(), precise)
        return self.renew(here)

    cdef int propose(
        self, Point* here, double target, double aim, double* direction, Proposal* known
    ) except -1 nogil:
        """Write a direction, and what is `known`. A bound of `target` would do; `aim` is better."""

    cdef int learn(self, Point* old, Point* new, double length) except -1 nogil:
        """Hear of a step along the direction. The objective is at `new`."""
        return 0

    cdef bint is_costly(self) noexcept nogil:
        """Whether the last direction took several passes to find."""
        return False

    cdef bint takes_damping(self) noexcept nogil:
        """Whether the next direction will come from the curvature at the next point."""
        return True

    cdef void write_probe(self, double* out) noexcept nogil:
        self.metric.write_probe(out)

    cdef bint proved_full_rank(self) noexcept nogil:
        return self.metric is not None and self.metric.full_rank and not self.damped

    cdef void take_over(self, Step old):
        self.metric, self.detail, self.metrics = old.metric, old.detail, old.metrics
        self.damped = old.damped
        self.planner.adopt(self.habits())

    cdef int renew(self, Point* here) except -1 nogil:
        if self.metric is None or self.detail != self.planner.current().detail:
            self.choose_metric(self.planner.current().detail)
        while self.planner.remedy(<Flaw>self.metric.renew(self.planner.current(), here.value)):
            pass
        self.planner.renewed()
        self.damped = self.objective.damping > 0
        return 0

    cdef int choose_metric(self, Detail detail) except -1 with gil:
        kind = CholeskyMetric if detail >= BLOCKS else PooledMetric if detail else DiagonalMetric
        if kind not in self.metrics:
            self.metrics[kind] = kind(self.objective, self.penalty)
        self.metric, self.detail = self.metrics[kind], detail
        return 0

    cdef Proposal measure(self, Point* here, double* scaled) noexcept nogil:
        """Apply the metric to the gradient, and say what follows from that alone."""
        cdef Proposal known
        known.blind = self.metric.apply(here.gradient, scaled)
        self.planner.charge(self.metric.passes_to_apply * self.objective.costs.gradient)
        known.decrement = max(0.0, dot(here.gradient, scaled, self.size) / 2)
        known.bound = self.metric.bound(here.gradient, known.decrement)
        known.duality_gap = self.metric.duality_gap(here.gradient, known.bound)
        known.rounding = self.metric.rounding(here.w)
        known.fresh, known.trusted = self.planner.is_fresh(), not self.damped
        known.exact = known.second_order = False
        return known

    cdef int measure_and_review(
        self, Point* here, double aim, double* scaled, Proposal* known
    ) except -1 nogil:
        """Measure, with a new metric if the planner wants one."""
        known[0] = self.measure(here, scaled)
        if self.planner.review(known.decrement, known.bound, aim):
            self.renew(here)
            known[0] = self.measure(here, scaled)
        self.planner.note(known.decrement)
        return 0
