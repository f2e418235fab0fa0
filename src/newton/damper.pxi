# How much to damp. A row far on its right side has no curvature, so the quadratic model cannot see
# that a step will carry it across. To one with an extreme value, that crossing is a wall. Damping
# gives each such row the curvature strength / margin^2 of a logarithmic barrier (see Family), under
# which a step that gains less than `strength` stays short of every wall (Dikin 1967). The strength
# rises after a step that was cut short, and otherwise falls, as in Levenberg-Marquardt.

cdef double CUT_SHORT = 0.5
cdef double DAMPING_RATE = 4
cdef double UNDAMPED_END = 1e3  # times the target; damped curvature cannot end a fit

cdef struct Damper:
    double strength
    double last_length


cdef inline double raised(Damper damper, double decrement, double value) noexcept nogil:
    return max(DAMPING_RATE * DAMPING_RATE * damper.strength, min(decrement, fabs(value)))


cdef inline double relaxed(Damper damper, double decrement, double target) noexcept nogil:
    if decrement <= UNDAMPED_END * target:
        return 0
    return min(damper.strength / DAMPING_RATE, decrement)
