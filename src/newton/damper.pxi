# Levenberg and Marquardt's damping. A column whose rows are all well fitted has little curvature,
# so a quadratic model would move it until some of them were badly wrong.


cdef class Damper(Owner):
    """Adds to the penalty's stiffness a share of each column's variance."""

    cdef Objective objective
    cdef Penalty penalty
    cdef double* variances  # as the curvature weighs them when every parameter is zero
    cdef double* stiffness
    cdef bint measured
    cdef double strength, first_strength

    def __cinit__(self, Objective objective, Penalty penalty):
        self.objective, self.penalty = objective, penalty

    cdef int stiffen(
        self, const double* to, const double* start, double cost, const double* w
    ) except -1 nogil:
        """Make the move from `start` cost that much more. The objective is at `w`."""
        cdef double norm = 0, move
        cdef Index j
        if not self.measured:
            self.measure_columns(w)
        for j in range(self.objective.size):
            move = to[j] - start[j]
            norm += self.variances[j] * move * move
        self.set_strength(min(1.0, self.strength + 2 * cost / norm) if norm > 0 else 1)
        self.first_strength = self.strength
        return 0

    cdef void reset(self) noexcept nogil:
        self.set_strength(0)
        self.measured = False

    cdef void relax(self) noexcept nogil:
        self.set_strength(self.strength / 4 if self.strength > 1e-3 * self.first_strength else 0)

    cdef void set_strength(self, double strength) noexcept nogil:
        self.strength, self.penalty.stiffness = strength, self.penalty.l2
        if strength:
            combine(
                self.stiffness, 1, self.penalty.l2, strength, self.variances, self.objective.size
            )
            self.penalty.stiffness = self.stiffness

    cdef int measure_columns(self, const double* w) except -1 nogil:
        cdef Index k, size = self.objective.size, width = self.objective.width
        if not self.variances:
            self.variances, self.stiffness = self.allocate(size), self.allocate(size)
        self.measured = True
        clear(self.variances, size)
        self.objective.evaluate(self.variances, self.stiffness)
        with gil:
            metric = DiagonalMetric(self.objective, self.penalty, None)
            metric.renew(Request(MOMENTS, INFINITY, False))
            # Like the L2 penalty, the damping must be the same for every class.
            for k from 0 <= k < size by width:
                add_scaled(self.variances, <double>width / size, metric.variances + k, width)
        self.variances[0] = 0
        for k from width <= k < size by width:
            copy(self.variances + k, self.variances, width)
        self.objective.evaluate(w, self.stiffness)
        return 0
