"""The stopping rule: `judge` reads the evidence at a point, says what to do, and changes nothing.

With gradient g and Hessian H, Newton's step d = -H^-1 g predicts a decrease of g'H^-1 g / 2, here
called the decrement (Boyd and Vandenberghe 2004, Convex Optimization, 9.5). A matrix that is at
most c H in every direction gives at least 1 / c of that. The decrement is the suboptimality only
if H holds over the step, and a row's IRLS weight changes by up to a factor of e for each unit that
its linear predictor moves (Bach 2010, Self-concordant analysis for logistic regression). So a fit
stops on a duality gap, which needs no more, or on a decrement that has passed an audit.
"""

from libc.math cimport isnan, log, sqrt

from ..objective.objective cimport MAX_OVERSTATEMENT

# Margins that are not proved. tests/core/test_stopping.py fails if one is cut.

# A separated row moves by about 1 in each Newton step, and by 1 / MAX_OVERSTATEMENT of that or more
# under curvature that passes the audit. So less than this is no such row.
cdef const double SETTLED_DRIFT = 0.03
cdef const double EXACT_SETTLED_DRIFT = 0.3  # the same, under a fresh and exact Hessian
# Rows that held a column's curvature alone, and have lost it, show in the audit as a share of about
# 1. Held along a combination of columns, it is a chi-squared draw, below this one time in 125.
cdef const double HARMLESS_LOSS = 1e-4
# An unchecked step is expected to shrink the decrement as the last one did; this allows for less.
cdef const double SLOWDOWN = 6

# The audit follows rows whose IRLS weight w is small. The step moves no other by more than
# sqrt(2 decrement / w), and the second limit is the weight of one that could hide the target.
cdef const double LIGHT_PER_DECREMENT = 64
cdef const double LIGHT_DIVISOR = 8

# Limits of float64.
cdef const double ZERO_LOSS = 1e-24  # in rows; a relative tolerance would chase a loss of 0 forever
cdef const double NOISE = 1e-26  # a relative decrement that the gradient's rounding error can give
cdef const double MAX_UNSEEN_MOVE = 700  # exp(-745) underflows: a row with no weight is that far

# These only decide how soon something is done.
cdef const double ALL_FITTED = 1e-4  # in rows; with so small a loss every row is on its right side
cdef const double ROUNDING_LEVEL = 1e-19  # a relative suboptimality that leaves 9 digits
cdef const int MAX_FINISHING_STEPS = 4
cdef const double NEARLY_PROVED = 100  # times the target; a few steps more cost less than a Hessian
cdef const double LATE_DECREMENT = 1e-4  # relative; until then other directions gain enough
cdef const int LATE_STEPS = 20, LONG_STEPS = 60
cdef const int MAX_IDLE = 10  # verdicts in a row with no step; by then every remedy has been tried


cdef double light_weight(Evidence* e, Settings* settings) noexcept nogil:
    """The IRLS weight below which the audit follows a row."""
    cdef double hiding = sqrt(target_of(e, settings) * e.row_weight) / LIGHT_DIVISOR
    return max(LIGHT_PER_DECREMENT * e.step.decrement, hiding)


cdef double cutoff_of(Evidence* e, Settings* settings) noexcept nogil:
    """A probability such that all the outcomes with less cost at most half of the target."""
    return target_of(e, settings) / (2 * e.n_outcomes * e.row_weight)


cdef inline double rounding_floor(Evidence* e) noexcept nogil:
    """The parameters' rounding costs its square. It blurs the objective's value by far more, and
    a fit that has needed a line search for so long cannot go on below that."""
    cdef double blur = e.step.rounding * sqrt(e.row_weight) if e.n_iter >= LONG_STEPS else 0
    return max(MAX_OVERSTATEMENT * e.step.rounding ** 2, blur)


cdef Verdict judge(Evidence* e, Settings* settings) noexcept nogil:
    cdef double scale = fabs(e.value), decrement = e.step.decrement
    cdef double target = max(target_of(e, settings), rounding_floor(e))
    cdef bint within = e.step.bound <= target
    cdef Verdict verdict = STEP
    if e.n_idle > MAX_IDLE:
        return STALLED
    if e.relaxed:
        return judge_relaxation(e, target)
    if e.step.unreliable_pivot and e.can_refine and settings.absolute_tol == 0 and (
        e.stuck or decrement < LATE_DECREMENT * scale or e.n_iter >= LATE_STEPS
    ) and not (within and e.step.duality_gap <= target):
        return REFINE
    if scale <= ZERO_LOSS * e.row_weight:
        return NO_LOSS
    if scale < ALL_FITTED * e.row_weight and e.has_unpenalised and not settings.follow_recession:
        return DRIFTING
    if MAX_OVERSTATEMENT * decrement <= settings.absolute_tol > 0:
        return ROUGH_ENOUGH
    if e.stuck or (decrement < NOISE * scale and not within):
        return judge_dead_end(e, target)
    if within and finishes(e, settings) and e.n_iter < settings.max_iter and could_finish(e):
        return FINISH
    if within:
        verdict = judge_bound(e, settings, target)
    elif not finishes(e, settings) and last_step_suffices(e, target):
        verdict = AUDIT if isnan(e.audit.drift) else LAST_STEP if passes(e.audit) else STEP
    if e.n_iter < settings.max_iter or verdict not in (STEP, RECEDE):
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
    if e.can_be_exact:
        return EXACT_NEWTON
    if e.audit.drift < EXACT_SETTLED_DRIFT:
        return DECREMENT
    if not settings.follow_recession:
        return DRIFTING
    # Such a row's IRLS weight is about twice the decrement.
    cdef bint negligible = 2 * e.step.decrement < cutoff_of(e, settings) * e.row_weight
    return RELAX if negligible and e.n_iter >= e.next_relaxation else RECEDE


cdef Verdict judge_relaxation(Evidence* e, double target) noexcept nogil:
    """To leave outcomes out only lowers the objective, so a bound on what remains holds for all."""
    if e.stuck or e.step.unreliable_pivot or not (e.step.trusted and 2 * e.step.bound <= target):
        return RESTORE
    if isnan(e.audit.drift):
        return AUDIT
    return RELAXATION if e.audit.drift < EXACT_SETTLED_DRIFT else RESTORE


cdef Verdict judge_dead_end(Evidence* e, double target) noexcept nogil:
    """Steps no longer help. Try better curvature, and only then accept that rounding has won."""
    if e.step.bound <= target and e.step.duality_gap <= target:
        return DUALITY_GAP
    if e.can_be_exact:
        return EXACT_NEWTON
    if e.step.decrement <= target or e.value <= e.settled_value + target:
        return ROUNDING
    if e.can_refine and e.step.exact and e.step.second_order:
        return REFINE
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
    """Old curvature may be too small, so that the step overshoots: two must have gone well."""
    return (
        e.step.second_order and e.step.trusted and e.steady and e.step.decrement <= 2 * target
        and (e.step.exact or e.n_iter >= 2)
        and SLOWDOWN * e.step.bound * e.step.decrement < target * e.last_decrement
    )


cdef inline bint is_worth_taking(Evidence* e) noexcept nogil:
    """Whether the step in hand is known to be near enough to Newton's to need no line search."""
    return e.step.exact or (
        e.step.second_order and e.steady and STEADY_FALL * e.step.decrement < e.last_decrement
    )


cdef bint takes_last_step(Evidence* e, Verdict verdict) noexcept nogil:
    """Whether to end with the step in hand, without a pass to check it."""
    if verdict == DUALITY_GAP or verdict == DECREMENT:
        return is_worth_taking(e) and not e.stuck and passes(e.audit)
    return verdict == LAST_STEP or (verdict == ROUGH_ENOUGH and e.step.exact and not e.stuck)


def is_beneath_audit(double step, double displacement=0):
    """Whether moves that change no predictor by more than these would pass any audit."""
    return step < SETTLED_DRIFT and displacement < log(MAX_OVERSTATEMENT)


def verdict_on(Evidence evidence, Settings settings):
    """`judge`, and whether the last step is taken, for evidence and settings given as dicts."""
    cdef Verdict verdict = judge(&evidence, &settings)
    return verdict, takes_last_step(&evidence, verdict)
