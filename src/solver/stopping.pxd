from libc.math cimport fabs

from ..objective.objective cimport Audit
from ..platform cimport Index

cdef const double STEADY_FALL = 10  # of the decrement in one step

cpdef enum Verdict:
    # Stop: the optimum is reached, as shown by
    DUALITY_GAP
    DECREMENT
    RELAXATION  # the decrement without the outcomes that have next to no probability
    LAST_STEP  # the decrement that is to be expected after one more step
    ROUGH_ENOUGH  # `absolute_tol`
    NO_LOSS
    ROUNDING  # that float64 can show no better point
    # Stop short of it.
    DRIFTING  # the objective has settled but some predictors have not, as under separation
    OUT_OF_ITERATIONS
    STALLED
    NOT_FINITE  # at the start
    # Go on.
    STEP
    FINISH  # step, past the target, towards rounding level
    RECEDE  # step along a recession direction, only for the sake of drifting predictors
    AUDIT  # and judge again
    REFRESH  # take the curvature at this point, undamped
    EXACT_NEWTON  # take it at every point from now on, in full and from every row
    REFINE  # and also measure from the rows the pivots that are lost in rounding error
    DAMP
    RELAX  # leave those outcomes out, and take the curvature again
    RESTORE  # put them back

cdef struct Settings:
    double tol
    double absolute_tol  # will do for a fit that only starts another
    Index max_iter
    bint follow_recession  # to the end, rather than stop as DRIFTING

cdef struct Proposal:  # what a step knows
    double decrement
    double bound  # on the suboptimality, if the curvature passes an audit
    double duality_gap  # infinite if there is none
    double rounding  # the length, under the Hessian, of the parameters' own rounding error
    bint fresh  # the curvature is that of this point
    bint exact  # it is the whole Hessian, from every row
    bint second_order  # it is near enough to that for the decrement to fall at a steady rate
    bint trusted  # it is not damped, nor otherwise unfit for an audit
    bint unreliable_pivot  # there is a real slope at a pivot that is lost in rounding error

cdef struct Evidence:
    Proposal step
    Audit audit  # its `drift` is NaN until it is made
    double value  # of the objective
    double row_weight  # the mean
    double n_outcomes  # rows times classes
    double last_decrement
    double settled_value  # the objective when its bound was last within the target
    Index n_iter, n_finishing
    Index next_relaxation  # the first step at which one may be tried
    Index n_idle  # verdicts since the last step
    bint relaxed
    bint steady  # the last step was whole, and the one before it did well
    bint stuck  # no length of this step lowered the objective
    bint has_unpenalised
    bint steps_are_cheap, can_be_exact, can_refine, can_damp


cdef Verdict judge(Evidence* e, Settings* settings) noexcept nogil
cdef bint takes_last_step(Evidence* e, Verdict verdict) noexcept nogil
cdef double cutoff_of(Evidence* e, Settings* settings) noexcept nogil
cdef double light_weight(Evidence* e, Settings* settings) noexcept nogil


cdef inline double target_of(Evidence* e, Settings* settings) noexcept nogil:
    """The suboptimality that will do."""
    return max(settings.tol * fabs(e.value), settings.absolute_tol)


cdef inline bint finishes(Evidence* e, Settings* settings) noexcept nogil:
    """Whether to go on past the target, to rounding level."""
    return e.steps_are_cheap and settings.absolute_tol == 0
