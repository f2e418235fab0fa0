# How far to go along a direction.

from libc.math cimport INFINITY, fabs


cdef class LineSearch:
    cdef Objective objective
    cdef Penalty penalty
    cdef Planner planner
    cdef Point* here
    cdef Point* trial
    cdef const double* direction
    cdef double kinks  # the L1 penalty's change over a whole step

    # At `trial`:
    cdef double length, change, slope

    def __cinit__(self, Objective objective, Penalty penalty, Planner planner):
        self.objective, self.penalty, self.planner = objective, penalty, planner

    cdef int evaluate(self, Point* point) except -1 nogil:
        point.value = self.objective.evaluate(point.w, point.gradient)
        point.value += self.penalty.value(point.w)
        if not all_finite(point.gradient, self.objective.size):
            point.value = INFINITY
        self.penalty.add_ridge(point.w, point.gradient)
        self.planner.charge(1)
        return self.objective.team.check_signals()

    cdef int try_length(self, double length) except -1 nogil:
        self.penalty.move(self.here.w, length, self.direction, self.trial.w)
        self.evaluate(self.trial)
        self.length, self.change = length, self.trial.value - self.here.value
        self.slope = dot(self.trial.gradient, self.direction, self.objective.size) + self.kinks
        return 0

    cdef int search(self, double length, bint thorough) except -1 nogil:
        """Backtrack to a sufficient decrease, and return whether `trial` has one.

        If `thorough`, a direction is dear enough to be worth one more try at its length.
        """
        self.kinks = self.penalty.l1_change(self.here.w, self.direction)
        cdef double slope = dot(self.here.gradient, self.direction, self.objective.size) + self.kinks
        cdef double scale = fabs(self.here.value), wall = 0, wall_slope = 0
        while True:
            self.try_length(length)
            if self.change <= 1e-4 * length * slope < 0:
                break
            # Near the minimum a change in value is rounding error, but the slope is not yet.
            if self.change <= 1e-9 * scale and (
                self.slope <= -0.1 * slope or -slope < 1e-20 * scale
            ):
                return True
            wall, wall_slope = self.change - self.slope * length, self.slope  # the tangent there
            length *= max(0.02, min(0.5, slope * length / (2 * (slope * length - self.change))))
            if not -slope * length > 1e-17 * scale:
                return False
        if thorough and wall_slope > 0 and self.slope < 0.6 * slope:
            # The objective falls straight, until a few rows cross to their wrong side.
            self.extend((self.change - self.slope * length - wall) / (wall_slope - self.slope))
        elif thorough and length >= 1 and self.slope < (0.15+KNOB[4]) * slope:
            # Far from the minimum Newton's step falls short.
            self.extend(length * min(3.0, 1.25 * slope / min(slope - self.slope, slope / 3)))
        return True

    cdef int extend(self, double length) except -1 nogil:
        cdef double shorter = self.length, change = self.change
        self.try_length(length)
        if not self.change < change:
            self.try_length(shorter)
        return 0
