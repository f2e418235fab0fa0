# The stopping rule: `judge` reads the evidence at a point, and says what to do. It changes nothing.
#
# With gradient g and Hessian H, Newton's step d = -H^-1 g predicts a decrease of g'H^-1 g / 2, here
# called the decrement (Boyd and Vandenberghe 2004, Convex Optimization, 9.5). A matrix that is at
# most c H in every direction gives at least 1 / c of that. The decrement is the suboptimality only
# if H holds over the step, and a row's IRLS weight changes by up to a factor of e for each unit
# that its linear predictor moves (Bach 2010, Self-concordant analysis for logistic regression). So
# a fit stops on a duality gap, which needs no more, or on a decrement that has passed an audit.

from libc.math cimport INFINITY, fabs, isnan, log, sqrt

# Margins that are not proved. tests/test_stopping.py fails if one is cut.

# A separated row moves by about 1 in each Newton step, and by 1 / MAX_INFLATION of that or more
# under curvature that passes the audit. So less than this is no such row.
cdef double SETTLED_DRIFT = 0.03
cdef double EXACT_SETTLED_DRIFT = 0.3  # the same, under a fresh and exact Hessian
# Rows that held a column's curvature alone, and have lost it, show in the audit as a share of about
# 1. Held along a combination of columns, it is a chi-squared draw, below this one time in 125.
cdef double HARMLESS_LOSS = 1e-4
# An unchecked step is expected to shrink the decrement as the last one did; this allows for less.
cdef double SLOWDOWN = 6

# The audit follows rows whose IRLS weight w is small. The step moves no other by more than
# sqrt(2 decrement / w), and the second limit is the weight of one that could hide the target.
cdef double FAINT_PER_DECREMENT = 64
cdef double FAINT_DIVISOR = 8

# Limits of float64.
cdef double ZERO_LOSS = 1e-24  # in rows; a relative tolerance would chase a loss of 0 forever
cdef double NOISE = 1e-26  # a relative decrement that the gradient's rounding error can give
cdef double MAX_UNSEEN_MOVE = 700  # exp(-745) underflows, so a row with no weight is that far off

# These only decide how soon something is done.
cdef double ALL_FITTED = 1e-4  # in rows; with so small a loss every row is on its right side
cdef double ROUNDING_LEVEL = 1e-19  # a relative suboptimality at which coefficients have 9 digits
cdef int MAX_FINISHING_STEPS = 4
cdef double STEADY_FALL = 10  # of the decrement in one step
cdef double NEARLY_PROVED = 100  # times the target; a few steps more cost less than a Hessian
cdef double LATE_DECREMENT = 1e-4  # relative; until then the visible directions have enough to gain
cdef int LATE_STEPS = 20

cpdef enum Verdict:
    # Stop: the optimum is reached, as shown by
    DUALITY_GAP
    DECREMENT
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
    CHASE  # step, only for the sake of drifting predictors
    AUDIT  # and judge again
    REFRESH  # take the curvature at this point, undamped
    INSIST  # take it at every point from now on, in full and from every row
    REFINE  # and also measure from the rows the pivots that are lost in rounding error
    DAMP

cdef struct Settings:
    double tol
    double absolute_tol  # will do for a fit that only starts another
    Index max_iter
    bint persist  # follow drifting predictors to the end

cdef struct Proposal:  # what a step knows
    double decrement
    double bound  # on the suboptimality, if the curvature passes an audit
    double duality_gap  # infinite if there is none
    double rounding  # the length, under the Hessian, of the parameters' own rounding error
    bint fresh  # the curvature is that of this point
    bint exact  # it is the whole Hessian, from every row
    bint second_order  # it is near enough to that for the decrement to fall at a steady rate
    bint trusted  # it is not damped, nor otherwise unfit for an audit
    bint blind  # there is a real slope at a pivot that is lost in rounding error

cdef struct Evidence:
    Proposal step
    Audit audit  # its `drift` is NaN until it is made
    double value  # of the objective
    double row_weight  # the mean
    double last_decrement
    double settled_value  # the objective when its bound was last within the target
    Index n_iter, n_finishing
    bint steady  # the last step was whole, and the one before it did well
    bint stuck  # no length of this step lowered the objective
    bint has_unpenalised
    bint steps_are_cheap, can_insist, can_refine, can_damp


cdef inline double target_of(Evidence* e, Settings* settings) noexcept nogil:
    """The suboptimality that will do."""
    return max(settings.tol * fabs(e.value), settings.absolute_tol)


cdef inline bint finishes(Evidence* e, Settings* settings) noexcept nogil:
    """Whether to go on past the target, to rounding level."""
    return e.steps_are_cheap and settings.absolute_tol == 0


cdef inline double faint_weight(Evidence* e, Settings* settings) noexcept nogil:
    cdef double hiding = sqrt(target_of(e, settings) * e.row_weight) / FAINT_DIVISOR
    return max(FAINT_PER_DECREMENT * e.step.decrement, hiding)


cdef Verdict judge(Evidence* e, Settings* settings) noexcept nogil:
    cdef double scale = fabs(e.value), decrement = e.step.decrement
    cdef double target = max(target_of(e, settings), MAX_INFLATION * e.step.rounding ** 2)
    cdef bint within = e.step.bound <= target
    cdef Verdict verdict = STEP
    if e.step.blind and e.can_refine and settings.absolute_tol == 0 and (
        e.stuck or decrement < LATE_DECREMENT * scale or e.n_iter >= LATE_STEPS
    ) and not (within and e.step.duality_gap <= target):
        return REFINE
    if scale <= ZERO_LOSS * e.row_weight:
        return NO_LOSS
    if scale < ALL_FITTED * e.row_weight and e.has_unpenalised and not settings.persist:
        return DRIFTING
    if MAX_INFLATION * decrement <= settings.absolute_tol > 0:
        return ROUGH_ENOUGH
    if e.stuck or (decrement < NOISE * scale and not within):
        return judge_dead_end(e, target)
    if within and finishes(e, settings) and e.n_iter < settings.max_iter and could_finish(e):
        return FINISH
    if within:
        verdict = judge_bound(e, settings, target)
    elif not finishes(e, settings) and last_step_suffices(e, target):
        verdict = AUDIT if isnan(e.audit.drift) else LAST_STEP if passes(e.audit) else STEP
    if e.n_iter < settings.max_iter or verdict not in (STEP, CHASE):
        return verdict
    return OUT_OF_ITERATIONS


cdef Verdict judge_bound(Evidence* e, Settings* settings, double target) noexcept nogil:
    """The bound is within the target. Does it hold?"""
    if e.step.duality_gap <= target:
        return AUDIT if isnan(e.audit.drift) and is_worth_taking(e) else DUALITY_GAP
    if not e.step.trusted:
        return REFRESH
    if isnan(e.audit.drift):
        return AUDIT
    if not e.audit.lost <= HARMLESS_LOSS:
        return STEP if e.step.duality_gap < NEARLY_PROVED * target else REFRESH
    if e.audit.drift < SETTLED_DRIFT:
        return DECREMENT
    # A row still moves: it is separated, or its extreme value hides the others' pull on its column.
    if e.can_insist:
        return INSIST
    if e.audit.drift < EXACT_SETTLED_DRIFT:
        return DECREMENT
    return CHASE if settings.persist else DRIFTING


cdef Verdict judge_dead_end(Evidence* e, double target) noexcept nogil:
    """Steps no longer help. Try better curvature, and only then accept that rounding has won."""
    if e.step.bound <= target and e.step.duality_gap <= target:
        return DUALITY_GAP
    if e.can_insist:
        return INSIST
    if e.step.decrement <= target or e.value <= e.settled_value + target:
        return ROUNDING
    return DAMP if e.can_damp else STALLED


cdef inline bint passes(Audit audit) noexcept nogil:
    return (
        audit.drift < SETTLED_DRIFT and audit.reach < MAX_UNSEEN_MOVE
        and audit.lost <= HARMLESS_LOSS
    )


cdef inline bint could_finish(Evidence* e) noexcept nogil:
    """Whether a last, unchecked step would fall short of rounding level at the present rate."""
    cdef double now = e.step.decrement
    cdef double rate = now / e.last_decrement if e.last_decrement > now else 1
    return e.n_finishing < MAX_FINISHING_STEPS and now * rate > ROUNDING_LEVEL * fabs(e.value)


cdef inline bint last_step_suffices(Evidence* e, double target) noexcept nogil:
    return (
        e.step.second_order and e.step.trusted and e.steady and e.step.decrement <= 2 * target
        and SLOWDOWN * e.step.bound * e.step.decrement < target * e.last_decrement
    )


cdef inline bint is_worth_taking(Evidence* e) noexcept nogil:
    """Whether the step in hand is known to be near enough to Newton's to need no line search."""
    return e.step.exact or (
        e.step.second_order and e.steady and STEADY_FALL * e.step.decrement < e.last_decrement
    )


cdef inline bint takes_last_step(Evidence* e, Verdict verdict) noexcept nogil:
    """Whether to end with the step in hand, without a pass to check it."""
    if verdict == DUALITY_GAP or verdict == DECREMENT:
        return is_worth_taking(e) and not e.stuck and passes(e.audit)
    return verdict == LAST_STEP or (verdict == ROUGH_ENOUGH and e.step.exact and not e.stuck)


def is_beneath_audit(double step, double displacement=0):
    """Whether moves that change no predictor by more than these would pass any audit."""
    return step < SETTLED_DRIFT and displacement < log(MAX_INFLATION)


def verdict_on(Evidence evidence, Settings settings):
    """`judge`, and whether the last step is taken, for evidence and settings given as dicts."""
    cdef Verdict verdict = judge(&evidence, &settings)
    return verdict, takes_last_step(&evidence, verdict)
