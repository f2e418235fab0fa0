"""How far to go along a direction.

Backtracking to Armijo's (1966) condition by quadratic interpolation, with the nonsmooth penalty's
change counted in the slope (Tseng and Yun 2009). Near the minimum a change in value is rounding
error but the slope is not yet, so approximate Wolfe conditions do (Hager and Zhang 2005).
"""

from libc.math cimport INFINITY, fabs, sqrt

from ..linalg.vectors cimport dot

# Correctness
cdef const double ARMIJO = 1e-4
cdef const double VALUE_NOISE = 1e-9  # a relative rise that the slope may overrule
cdef const double NOISE_MARGIN = 4
cdef const double MOST_OVERSHOOT = 0.1  # of the first slope
cdef const double UNSEEN = 1e-17  # a relative change that float64 cannot show

# Speed
cdef const double LEAST_CUT = 0.5, MOST_CUT = 0.02
cdef const double MOST_DAMPED_CUT = 0.3, MOST_DAMPED_GROWTH = 3  # kinks are then a few steps off
cdef const double STEEP = 0.6  # of the first slope: after a cut, a longer step is worth bracketing
cdef const double SHORT = 0.9, THOROUGHLY_SHORT = 0.2  # the same, for extrapolating a whole step
cdef const double OVERSHOOT = 1.25  # times the secant's guess
cdef const double MOST_EXTRAPOLATION = 1000
cdef const double MOST_BISECTION = 1.5  # times the bracket's geometric mean
cdef const int MAX_BRACKETINGS = 6


cdef class LineSearch:
    def __cinit__(self, Problem problem not None):
        self.problem = problem

    cdef double search(
        self, Point* here, const double* direction, double length, Point* trial, double noise,
        bint thorough, bint damped,
    ) except -1 nogil:
        """Find a sufficient decrease at `trial`, and return its length; 0 if there is none.

        `noise` is the objective's rounding error, beyond the usual. If `thorough`, the direction
        was dear enough to be worth more tries. If `damped`, it keeps clear of kinks by itself.
        """
        self.here, self.direction, self.trial = here, direction, trial
        self.nonsmooth_change = self.problem.penalty.nonsmooth_change(here.w, direction)
        cdef double cut, slope = slope_at(self, here), scale = fabs(here.value)
        cdef Trial near, far = Trial(0, 0, 0)
        while True:
            near = try_length(self, length)[0]
            if near.change <= ARMIJO * length * slope < 0:
                break
            if near.change <= VALUE_NOISE * scale + NOISE_MARGIN * noise and (
                near.slope <= -MOST_OVERSHOOT * slope or -slope < FLAT_SLOPE * scale
            ):
                return length
            far, cut = near, slope * length / (2 * (slope * length - near.change))
            length *= max(MOST_DAMPED_CUT if damped else MOST_CUT, min(LEAST_CUT, cut))
            if not -slope * length > UNSEEN * scale:
                return 0
        if 0 < far.slope < INFINITY and not damped and near.slope < STEEP * slope:
            bracket_kink(self, near, far, STEEP * slope)
        elif damped and far.length == 0:
            extrapolate(self, near, slope)
        elif length >= 1 and near.slope < (THOROUGHLY_SHORT if thorough else SHORT) * slope:
            # Newton's step falls short far from the minimum, or where the curvature is too small
            # to be computed.
            if not try_length(self, length * secant(near, slope)).change < near.change:
                try_length(self, near.length)
        return self.last.length


cdef inline double slope_at(LineSearch line, Point* point) noexcept nogil:
    return dot(point.gradient, line.direction, line.problem.size) + line.nonsmooth_change


cdef Trial* try_length(LineSearch line, double length) except NULL nogil:
    line.problem.penalty.move(line.here.w, length, line.direction, line.trial.w)
    line.problem.evaluate(line.trial)
    line.last = Trial(length, line.trial.value - line.here.value, slope_at(line, line.trial))
    return &line.last


cdef inline double secant(Trial near, double slope) noexcept nogil:
    """How many times longer a step should be, to go a little past where the slope would vanish."""
    return OVERSHOOT * slope / min(slope - near.slope, slope / MOST_EXTRAPOLATION)


cdef int extrapolate(LineSearch line, Trial near, double slope) except -1 nogil:
    """Go most of the way to the first kink, as in long-step affine scaling."""
    cdef double length
    while near.slope < THOROUGHLY_SHORT * slope and near.length < MOST_EXTRAPOLATION:
        length = near.length * min(MOST_DAMPED_GROWTH, secant(near, slope))
        if not try_length(line, length).change < near.change:
            try_length(line, near.length)
            break
        near = line.last
    return 0


cdef int bracket_kink(LineSearch line, Trial near, Trial far, double steep) except -1 nogil:
    """The objective falls straight until a few rows cross over, about where the tangents meet."""
    cdef Trial middle
    cdef double meeting
    cdef int _
    for _ in range(MAX_BRACKETINGS):
        meeting = near.change - near.slope * near.length - far.change + far.slope * far.length
        meeting /= far.slope - near.slope
        middle = try_length(line, min(meeting, MOST_BISECTION * sqrt(near.length * far.length)))[0]
        if not middle.change < near.change:
            far = middle
        elif middle.slope < steep:
            near = middle
        else:
            return 0
    if line.last.length != near.length:
        try_length(line, near.length)
    return 0
