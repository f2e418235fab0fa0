# How far to go along a direction.

from libc.math cimport INFINITY, fabs, sqrt

cdef struct Probe:
    double length
    double change  # in the objective
    double slope


cdef double FLAT_SLOPE = 1e-20  # relative to the objective; no change in value can confirm it


cdef class LineSearch:
    cdef Objective objective
    cdef Penalty penalty
    cdef Point* here
    cdef Point* trial
    cdef const double* direction
    cdef double kinks  # the L1 penalty's change over a whole step
    cdef Probe last  # at `trial`

    def __cinit__(self, Objective objective, Penalty penalty):
        self.objective, self.penalty = objective, penalty

    cdef int evaluate(self, Point* point) except -1 nogil:
        point.value = self.objective.evaluate(point.w, point.gradient)
        point.value += self.penalty.value(point.w)
        if not all_finite(point.gradient, self.objective.size):
            point.value = INFINITY
        self.penalty.add_ridge(point.w, point.gradient)
        return self.objective.team.check_signals() if self.objective.costs.gradient > 1e4 else 0

    cdef inline double slope_at(self, Point* point) noexcept nogil:
        return dot(point.gradient, self.direction, self.objective.size) + self.kinks

    cdef Probe* try_length(self, double length) except NULL nogil:
        self.penalty.move(self.here.w, length, self.direction, self.trial.w)
        self.evaluate(self.trial)
        self.last = Probe(length, self.trial.value - self.here.value, self.slope_at(self.trial))
        return &self.last

    cdef double search(
        self, Point* here, const double* direction, double length, Point* trial, double noise,
        bint thorough, bint damped,
    ) except -1 nogil:
        """Backtrack to a sufficient decrease at `trial`, and return its length; 0 if there is none.

        `noise` is the objective's rounding error, beyond the usual. If `thorough`, the direction
        was dear enough to be worth more tries at its length. If `damped`, it keeps clear of walls.
        """
        self.here, self.direction, self.trial = here, direction, trial
        self.kinks = self.penalty.l1_change(self.here.w, self.direction)
        cdef double slope = self.slope_at(self.here)
        cdef double scale = fabs(self.here.value)
        cdef Probe near, far = Probe(0, 0, 0)
        while True:
            near = self.try_length(length)[0]
            if near.change <= 1e-4 * length * slope < 0:
                break
            # Near the minimum a change in value is rounding error, but the slope is not yet.
            if near.change <= 1e-9 * scale + 4 * noise and (
                near.slope <= -0.1 * slope or -slope < FLAT_SLOPE * scale
            ):
                return length
            far = near
            length *= max(0.02, min(0.5, slope * length / (2 * (slope * length - near.change))))
            if not -slope * length > 1e-17 * scale:
                return 0
        if 0 < far.slope < INFINITY and not damped and near.slope < 0.6 * slope:
            self.find_wall(near, far, 0.6 * slope)
        elif length >= 1 and near.slope < (0.2 if thorough else 0.9) * slope:
            # Newton's step falls short far from the minimum, or where the curvature is too faint
            # to be computed.
            length *= 1.25 * slope / min(slope - near.slope, slope / 1000)
            if not self.try_length(length).change < near.change:
                self.try_length(near.length)
        return self.last.length

    cdef int find_wall(self, Probe near, Probe far, double steep) except -1 nogil:
        """The objective falls straight until a few rows cross over, about where tangents meet."""
        cdef Probe probe
        cdef double meeting
        cdef int _
        for _ in range(6):
            meeting = near.change - near.slope * near.length - far.change + far.slope * far.length
            meeting /= far.slope - near.slope
            probe = self.try_length(min(meeting, 1.5 * sqrt(near.length * far.length)))[0]
            if not probe.change < near.change:
                far = probe
            elif probe.slope < steep:
                near = probe
            else:
                return 0
        if self.last.length != near.length:
            self.try_length(near.length)
        return 0
