"""The one Newton loop: propose a step, judge the evidence, and do as the verdict says."""

from libc.math cimport INFINITY, NAN, ceil, exp, fabs, isfinite, log, sqrt

from ..family.family cimport Tails
from ..linalg.vectors cimport all_finite, combine, copy
from ..objective.objective cimport DIAGONAL, Audit, Request, Work
from ..objective.surrogate cimport surrogate_for
from ..platform cimport Index
from ..runtime.memory cimport doubles_of, new_array
from .line_search cimport FLAT_SLOPE
from .start cimport choose_start, discriminant_length
from .stopping cimport (
    AUDIT, DAMP, DRIFTING, EXACT_NEWTON, FINISH, NOT_FINITE, RECEDE, REFINE, REFRESH, RELAX,
    RELAXATION, RESTORE, STEADY_FALL, STEP, Verdict, cutoff_of, finishes, judge, light_weight,
    takes_last_step, target_of,
)

from .lbfgs import LBFGSStep
from .newton_cg import NewtonCGStep
from .prox_newton import ProxNewtonStep

# Speed: none of these decides where a fit stops.
cdef const double FINISHING_AIM = 1e-14  # relative; how exactly cheap steps are solved for
cdef const double DISCRIMINANT_ROWS = 40  # for each parameter, in the Hessian behind a first step

# Newton's step moves a drifting predictor by only 1, and it may need 750, so it is extrapolated.
cdef const double FIRST_EXTRAPOLATION = 70
cdef const double EXTRAPOLATION_DECAY = 0.92  # so that they add up to under 900

# A row far on its right side has no curvature, so the quadratic model cannot see that a step will
# carry it across. Damping gives each such row the curvature damping / margin^2 of a logarithmic
# barrier, under which a step that gains less than `damping` carries none across (Dikin 1967). It
# rises after a step that was cut short, and otherwise falls, as in Marquardt (1963).
cdef const double CUT_SHORT = 0.2
cdef const double DAMPING_RISE = 16, DAMPING_FALL = 4
cdef const int STEPS_PER_RELAXATION = 4

# A surrogate's errors take over once the bound has fallen by about the square of its precision.
cdef const double DEEPEST_FALL = 1e-5
cdef const double LEAST_FALL = 1e-30  # that is planned for
cdef const int STEPS_TO_REPAY = 6  # a surrogate, at the pace of the last step


cdef class Solver(Owner):
    """Minimises an objective plus a penalty. `on_step(bound / target)` is told of each step."""

    def __init__(self, Objective objective not None, Penalty penalty not None):
        cdef Index size = objective.layout.size
        self.objective, self.penalty, self.problem = objective, penalty, Problem(objective, penalty)
        self.schedule, self.line = Schedule(objective, penalty), LineSearch(self.problem)
        kind = ProxNewtonStep
        if penalty.smooth:
            kind = LBFGSStep if self.schedule.favours_history() else NewtonCGStep
        self.step = self.first_step = kind(self.problem, self.schedule)
        self.direction = self.allocate(6 * size)
        self.anchor = self.direction + size
        self.here = Point(self.direction + 2 * size, self.direction + 3 * size, 0)
        self.trial = Point(self.direction + 4 * size, self.direction + 5 * size, 0)
        self.loss = INFINITY

    def minimise(
        self, start, double tol, Index max_iter, bint follow_recession=False, bint resume=False,
        double absolute_tol=0,
    ):
        """Return the minimiser, a row for each linear predictor, with its intercept at zero.

        So is `start`'s. It is used unless the model with only intercepts is better or, if `resume`,
        the last minimiser is. `resume` also lets a proximal step keep its curvature.
        """
        cdef const double* first = doubles_of(start, self.problem.size)
        result = new_array(self.problem.layout.n_predictors, self.problem.layout.width)
        cdef double* out = doubles_of(result, self.problem.size)
        self.settings = Settings(tol, absolute_tol, max_iter, follow_recession)
        with nogil:
            self.run(first, resume, out)
        if self.verdict == NOT_FINITE:
            raise OverflowError("the objective is not finite at the start")
        return result

    @property
    def full_rank(self):
        """Whether the last Hessian proved that no free parameter depends on the others."""
        return self.step.proved_full_rank()

    @property
    def settled(self):
        return self.is_settled()

    @property
    def bound(self):
        return self.evidence.step.bound

    @property
    def n_iter(self):
        return self.evidence.n_iter

    @property
    def work(self):
        """The passes, Hessian products and Hessians of the last run."""
        cdef Work work = self.objective.work
        return work.passes, work.products, work.hessians

    cdef bint is_settled(self) noexcept nogil:
        """Whether the last run ended at a minimum with nothing to diagnose."""
        return self.verdict < DRIFTING and (
            not self.penalty.has_unpenalised or self.step.proved_full_rank()
        )

    cdef int run(self, const double* start, bint resume, double* out) except -1 nogil:
        cdef Verdict verdict = STEP if begin(self, start, resume) else NOT_FINITE
        while verdict >= STEP:
            verdict = iterate(self)
        self.problem.forgo_surrogate()
        if takes_last_step(&self.evidence, verdict):
            self.penalty.move(self.here.w, 1, self.direction, self.trial.w)
            self.trial.value = self.here.value - self.evidence.step.decrement
            self.here, self.trial = self.trial, self.here
        self.verdict, self.objective.tails = verdict, Tails(0, 0)
        if verdict == RELAXATION:  # the loss is to be that of every outcome
            self.problem.evaluate(&self.here)
        self.loss = self.here.value - self.penalty.value(self.here.w)
        self.problem.symmetry.least_ridge(self.here.w)
        copy(out, self.here.w, self.problem.size)
        self.problem.layout.to_origin(out)
        self.problem.symmetry.least_ridge(out)
        return 0


cdef int begin(Solver s, const double* start, bint resume) except -1 nogil:
    """Return whether the objective is finite at the start."""
    cdef Evidence* e = &s.evidence
    s.objective.work = Work(0, 0, 0)
    s.objective.tails, s.damping, s.last_length = Tails(0, 0), 0, 0
    s.extrapolation = FIRST_EXTRAPOLATION
    s.cold = not start and s.penalty.free[s.problem.layout.intercept(0)]
    s.problem.symmetry.adapt()
    s.problem.forgo_surrogate()
    s.may_make_surrogate = s.penalty.smooth and s.settings.absolute_tol == 0
    if not start:
        make_surrogate(s)
    choose_start(s.problem, start, s.loss if resume else INFINITY, &s.here, &s.trial)
    if not isfinite(s.here.value):
        return False
    if s.step is not s.first_step:
        with gil:
            s.step = s.first_step
    s.step.begin(&s.here, resume, s.settings.absolute_tol == 0)
    e.row_weight = s.objective.total_weight / s.objective.costs.n_rows
    e.has_unpenalised, e.steps_are_cheap = s.penalty.has_unpenalised, s.schedule.exact_is_cheap()
    e.n_outcomes = s.objective.costs.n_rows * s.objective.family.n_classes
    e.n_iter = e.n_finishing = e.n_idle = e.next_relaxation = e.relaxed = e.steady = 0
    e.last_decrement, e.settled_value = 0, -INFINITY
    return True


cdef Verdict iterate(Solver s) except NOT_FINITE nogil:
    cdef Evidence* e = &s.evidence
    propose(s)
    if not e.stuck and s.objective.guard_against(s.direction):
        s.problem.evaluate(&s.here)
        return STEP
    cdef Verdict verdict = judge(e, &s.settings)
    if s.problem.is_estimate and (verdict != STEP or needs_anchor(s)):
        if s.problem.confirm(&s.here):
            s.schedule.expire()
        s.schedule.note(0)  # the change in the decrement says nothing of the pace
        return STEP
    if verdict == AUDIT:
        audit(s)
        verdict = judge(e, &s.settings)
    if verdict == RECEDE:
        e.settled_value = e.value
    e.n_idle += 1
    if verdict in (STEP, FINISH, RECEDE) and not advance(s, verdict):
        if s.problem.surrogate is not None:  # it may be to blame
            s.problem.forgo_surrogate()
            return STEP
        e.stuck = True
        verdict = judge(e, &s.settings)
    improve_curvature(s, verdict)
    return verdict


cdef int make_surrogate(Solver s) except -1 nogil:
    if s.may_make_surrogate and not s.schedule.exact_is_cheap():
        s.may_make_surrogate = False
        with gil:
            s.problem.surrogate = surrogate_for(s.objective)
    return 0


cdef bint is_far_from_done(Solver s) noexcept nogil:
    cdef Evidence* e = &s.evidence
    if e.n_iter < 2:
        return False
    cdef double rate = e.step.decrement / e.last_decrement
    return e.step.bound * rate ** STEPS_TO_REPAY > target_of(e, &s.settings)


cdef bint needs_anchor(Solver s) noexcept nogil:
    """Whether to go on from an estimate might be in vain."""
    return (
        s.evidence.step.bound < s.next_anchor or s.last_length < CUT_SHORT
        or not s.step.takes_estimates()
    )


cdef double plan_anchor(double bound, double target) noexcept nogil:
    """Split the way to the target into as few equal falls as will do."""
    cdef double way = log(max(target / bound, LEAST_FALL))
    return bound * exp(way / max(1.0, ceil(way / log(DEEPEST_FALL))))


cdef int propose(Solver s) except -1 nogil:
    """Find a direction, and gather the evidence."""
    cdef Evidence* e = &s.evidence
    e.value = s.here.value
    cdef double target = target_of(e, &s.settings), aim = target
    if finishes(e, &s.settings):
        aim = min(target, FINISHING_AIM * fabs(e.value))
    s.step.propose(&s.here, target, aim, s.direction, &e.step)
    e.value = s.here.value  # new curvature makes it exact
    if not s.problem.is_estimate:
        s.next_anchor = plan_anchor(e.step.bound, target) if s.problem.surrogate is not None else 0
    e.audit, e.stuck = Audit(NAN, NAN, NAN), not all_finite(s.direction, s.problem.size)
    if e.stuck:
        e.step.decrement = e.step.bound = INFINITY
    if e.step.fresh:
        copy(s.anchor, s.here.w, s.problem.size)
    e.can_be_exact, e.can_refine = s.schedule.can_be_exact(), not s.schedule.current().refined
    e.can_damp = s.damping < fabs(e.value)
    if s.on_step is not None:
        with gil:
            s.on_step(e.step.bound / target if target else 0)
    return 0


cdef int audit(Solver s) except -1 nogil:
    cdef Evidence* e = &s.evidence
    cdef Index size = s.problem.size
    cdef double light = light_weight(e, &s.settings)
    if e.step.fresh or e.step.duality_gap <= target_of(e, &s.settings):
        return s.objective.audit(s.direction, False, light, &e.audit)
    cdef double* moves = s.reserve(&s.audited, 3 * size)
    copy(moves, s.direction, size)
    combine(moves + size, 1, s.here.w, -1, s.anchor, size)
    s.step.write_probe(moves + 2 * size)
    return s.objective.audit(moves, True, light, &e.audit)


cdef int advance(Solver s, Verdict verdict) except -1 nogil:
    """Search along the direction, and return whether that found a better point."""
    cdef Evidence* e = &s.evidence
    cdef double decrement = e.step.decrement
    if verdict == RECEDE:
        s.schedule.use_exact_newton()
    s.objective.tails.damping = min(s.damping / DAMPING_FALL, decrement)
    if decrement <= target_of(e, &s.settings):  # damped curvature cannot end a fit
        s.objective.tails.damping = 0
    if s.may_make_surrogate and is_far_from_done(s):
        make_surrogate(s)
    s.problem.estimates = (
        s.problem.surrogate is not None and verdict == STEP and s.step.takes_estimates()
    )
    cdef double length = s.line.search(
        &s.here, s.direction, first_length(s, verdict), &s.trial,
        e.step.rounding * sqrt(e.row_weight), s.step.is_costly(), s.damping > 0,
    )
    s.problem.estimates = False
    if length == 0:
        damp(s, s.damping)
        return False
    e.steady = length == 1 and not 0 < e.last_decrement < STEADY_FALL * decrement
    e.steady &= not s.problem.is_estimate
    e.last_decrement, e.n_idle = decrement, 0
    e.n_iter += 1
    e.n_finishing += verdict == FINISH
    s.step.learn(&s.here, &s.trial, length)
    s.schedule.stepped(length)
    s.here, s.trial = s.trial, s.here
    s.damping, s.last_length = s.objective.tails.damping, length
    if s.step.gives_way(e.step.bound / fabs(s.here.value)):
        with gil:
            s.step = s.step.hand_over()
    if length < CUT_SHORT and s.step.takes_damping():
        damp_more(s, decrement)
    return True


cdef double first_length(Solver s, Verdict verdict) noexcept nogil:
    cdef double decrement = s.evidence.step.decrement, scale = fabs(s.here.value)
    cdef Request curvature = s.schedule.current()
    if verdict == RECEDE and s.last_length <= 1 and decrement < FLAT_SLOPE * scale:
        s.extrapolation = max(1.0, EXTRAPOLATION_DECAY * s.extrapolation)
        return s.extrapolation
    if decrement > 2 * scale:  # a promise of more than there is to gain
        return 2 * scale / decrement
    if s.evidence.n_iter == 0 and s.cold and (
        curvature.structure == DIAGONAL or curvature.rows >= DISCRIMINANT_ROWS * s.problem.size
    ):
        return discriminant_length(s.problem, decrement)
    return 1


cdef int improve_curvature(Solver s, Verdict verdict) except -1 nogil:
    if verdict == DAMP:
        damp_more(s, INFINITY)
    elif verdict == REFRESH and s.damping:
        damp(s, 0)
    elif verdict == RELAX or verdict == RESTORE:
        relax(s, verdict == RELAX)
    if verdict in (DAMP, REFRESH, RELAX, RESTORE):
        s.schedule.expire()
    elif verdict == EXACT_NEWTON:
        s.schedule.use_exact_newton()
    elif verdict == REFINE:
        s.schedule.refine()
    return 0


cdef int relax(Solver s, bint relaxed) except -1 nogil:
    s.objective.tails.cutoff = cutoff_of(&s.evidence, &s.settings) if relaxed else 0
    s.evidence.relaxed = relaxed
    s.evidence.next_relaxation = s.evidence.n_iter + STEPS_PER_RELAXATION
    return s.problem.evaluate(&s.here)


cdef int damp_more(Solver s, double decrement) except -1 nogil:
    return damp(s, max(DAMPING_RISE * s.damping, min(decrement, fabs(s.here.value))))


cdef int damp(Solver s, double damping) except -1 nogil:
    s.damping = s.objective.tails.damping = damping
    return s.problem.evaluate(&s.here)
