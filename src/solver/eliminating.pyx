"""Newton's step, with absorbed effects eliminated from the exact Hessian at every point.

With the blocks of hessian/elimination, and a gradient g in the slopes and h in the effects, the
slopes move by the d that minimises (g - M'h)'d + d'Sd / 2 and the penalty. The effects then move
by -E^-1 h - M d.
"""

cimport cython
from libc.math cimport INFINITY, fabs, sqrt

from ..design.design cimport RowCosts
from ..hessian.elimination cimport Elimination
from ..hessian.hessian cimport DIAGONAL_DISTRUST, EPSILON, SOUND
from ..layout cimport Layout
from ..linalg.cholesky cimport (
    Cholesky, Factor, factor_workspace, least_eigenvalue, place_factor, solve_factored,
)
from ..linalg.products cimport row_of
from ..linalg.vectors cimport add_scaled, clear, combine, copy, dot
from ..objective.objective cimport FULL, MAX_OVERSTATEMENT, Audit, Objective, Request
from ..objective.problem cimport Point, Problem
from ..penalty.penalty cimport Penalty
from ..platform cimport Index
from .loop cimport Solver
from .schedule cimport Habits, Schedule
from .step cimport Step
from .stopping cimport DRIFTING, Proposal, Settings

# Correctness
cdef const double SAFE_RIDGE = 1e-13  # of a column's own curvature; it outweighs the cancellation
cdef const double LEAST_EIGENVALUE = 1e-8  # of S, on the scale of A, that proves full rank
# A solve's error may be its residual times the levels' condition number, here up to 1e6.
cdef const double TRUSTED_TOLERANCE = 1e-9, WELL_APART = 0.05
cdef const double MODEL_TOL = 1e-15  # the objective's own rounding error
cdef const Index MODEL_STEPS = 100  # each minimises it, but for rounding

# Speed. The solves are more exact as the quadratic model is (Eisenstat and Walker 1996): each
# leaves FORCING * (last decrement / objective)^2 of its own.
cdef const double FORCING = 0.03, LOOSEST = 1e-3
cdef const double TIGHTER = 10  # than is needed, since the need grows as the error goes
cdef const double FINISHING = 1e-12  # a run with a less tol starts where another has converged
cdef const double NO_COST = 1e-9  # nanoseconds for a row, which a model does not read


@cython.final
cdef class ReducedModel(Objective):
    """The quadratic model of the loss and the ridge in X's slopes, with the effects at their best.

    Its intercept has no curvature, and must be frozen.
    """

    cdef double value
    cdef double* point  # about which it is taken
    cdef double* gradient
    cdef double* matrix
    cdef double* move

    def __init__(self, Objective whole not None, Index n_columns):
        cdef Index width = n_columns + 1
        self.family, self.team, self.total_weight = whole.family, whole.team, whole.total_weight
        self.layout, self.costs = Layout(1, 0 * whole.layout.centre[:n_columns]), whole.costs
        self.costs.row = RowCosts(NO_COST, NO_COST, NO_COST, NO_COST, 1, NO_COST)
        self.costs.gradient, self.costs.bytes = width * width, INFINITY
        self.point = self.allocate((3 + width) * width)
        self.gradient, self.move = self.point + width, self.point + 2 * width
        self.matrix = self.point + 3 * width
        clear(self.point, (3 + width) * width)

    cdef double evaluate(self, const double* w, double* gradient) except? -1 nogil:
        cdef Index width = self.layout.size
        combine(self.move, 1, w, -1, self.point, width)
        self.multiply(self.move, gradient)
        cdef double change = dot(self.move, self.gradient, width)
        change += dot(self.move, gradient, width) / 2
        add_scaled(gradient, 1, self.gradient, width)
        return self.value + change

    cdef int multiply(self, const double* v, double* out) except -1 nogil:
        cdef Index j, width = self.layout.size
        self.work.products += 1
        for j in range(width):
            out[j] = dot(self.matrix + j * width, v, width)
        return 0

    cdef int curvature(self, Request request, double* out) except -1 nogil:
        if request.structure != FULL:
            with gil:
                raise NotImplementedError("a reduced model has only its full Hessian")
        copy(out, self.matrix, self.curvature_size(FULL))
        return 0

    cdef int audit(self, const double* moves, bint aged, double light, Audit* out) except -1 nogil:
        out[0] = Audit(0, 0, 0)
        return 0

    cdef int guard_against(self, const double* step) except -1 nogil:
        return 0

    cdef bint is_convex(self) noexcept nogil:
        """It is, but the family's null model is no point of it."""
        return False


@cython.final
cdef class EliminatingStep(Step):
    """The parameters are an intercept, which it leaves alone, X's slopes, and then the effects."""

    cdef Elimination elimination
    cdef ReducedModel model
    cdef Solver inner  # of the model and the penalty less its ridge, if that leaves any
    cdef Cholesky cholesky
    cdef Factor factor
    cdef double* move  # of the slopes, in the order of the elimination
    cdef double tolerance
    cdef double least  # eigenvalue of the model's matrix, scaled to a unit diagonal
    cdef bint full_rank

    def __cinit__(
        self, Problem problem, Schedule schedule, Elimination elimination not None,
        ReducedModel model not None, Penalty nonsmooth,
    ):
        cdef Index width = elimination.width
        if model.layout.size != width or (nonsmooth is None) != problem.penalty.smooth:
            raise ValueError("the model and its penalty must be those of the problem's slopes")
        self.elimination, self.model, self.move = elimination, model, self.allocate(width)
        self.cholesky = Cholesky(problem.objective.team)
        self.factor = place_factor(self.allocate(factor_workspace(width - 1)), width - 1)
        if nonsmooth is not None:
            self.inner = Solver(model, nonsmooth)
            self.inner.settings = Settings(MODEL_TOL, 0, MODEL_STEPS, True)

    cdef Habits habits(self) noexcept nogil:
        return Habits(0, 0, 0, False, False)

    cdef int begin(self, Point* here, bint resume, bint precise) except -1 nogil:
        self.schedule.reset(self.habits(), False)
        self.schedule.use_exact_newton()
        self.tolerance, self.least = LOOSEST, 1
        return 0

    cdef int take_curvature(self, Request request, double scale) except -1 nogil:
        return SOUND  # `propose` takes it, in one solve with the gradient

    cdef bint proved_full_rank(self) noexcept nogil:
        """Of the slopes. Several factors have redundant levels, which change no predictor."""
        return self.full_rank and not self.damped

    cdef int propose(
        self, Point* here, double target, double aim, double* direction, Proposal* known
    ) except -1 nogil:
        self.renew(here)
        self.problem.objective.work.hessians += 1
        self.elimination.take_sums(
            self.problem.objective.family.cache, here.gradient + self.elimination.width
        )
        if target < FINISHING * here.value:
            self.tolerance = min(self.tolerance, self.trusted_tolerance())
        self.solve(here, direction, known)
        while known.decrement <= 2 * target and self.tolerance > self.trusted_tolerance():
            self.tolerance = self.trusted_tolerance() / (1 if self.least > WELL_APART else TIGHTER)
            self.solve(here, direction, known)
        known.duality_gap, known.rounding = INFINITY, self.rounding(here.w)
        known.fresh = known.exact = known.second_order = True
        known.trusted = not self.damped and self.tolerance <= self.trusted_tolerance()
        known.unreliable_pivot = False
        cdef double forced = FORCING * (known.decrement / here.value) ** 2
        self.tolerance = min(self.tolerance, max(forced, self.trusted_tolerance()))
        return 0

    cdef double trusted_tolerance(self) noexcept nogil:
        """Each column's error is its own, so must be small beside what tells the columns apart."""
        if not self.elimination.effects.n_others:
            return INFINITY
        return TRUSTED_TOLERANCE * min(1.0, max(self.least, LEAST_EIGENVALUE) / WELL_APART)

    cdef int solve(self, Point* here, double* direction, Proposal* known) except -1 nogil:
        cdef bint converged = self.elimination.eliminate(self.tolerance)
        cdef Index j, width = self.elimination.width
        self.write_model(here)
        self.factorise()
        if self.inner is None:
            combine(direction, -1, self.model.gradient, 0, self.model.gradient, width)
            solve_factored(&self.factor, direction + 1)
        else:
            self.inner.run(self.model.point, False, direction)
            add_scaled(direction, -1, self.model.point, width)
            converged &= self.inner.verdict < DRIFTING
        self.move[0] = 1
        for j in range(1, width):
            self.move[self.elimination.place(j - 1)] = direction[j]
        for j in range(self.size - width):
            direction[width + j] = -dot(row_of(self.elimination.solutions, j), self.move, width)
        cdef double slope = dot(here.gradient, direction, self.size)
        slope += self.problem.penalty.nonsmooth_change(here.w, direction)
        known.decrement = fabs(slope) / 2  # under a nonsmooth penalty, at least half the gain
        known.bound = (MAX_OVERSTATEMENT if converged else DIAGONAL_DISTRUST) * known.decrement
        return 0

    cdef void write_model(self, Point* here) noexcept nogil:
        """A frozen slope has no part in it."""
        cdef Index j, k, width = self.elimination.width
        cdef const double* free = self.problem.penalty.free
        cdef const double* own
        cdef double* row
        self.model.value = here.value
        for j in range(1, width):
            own = row_of(self.elimination.complement, self.elimination.place(j - 1))
            row = self.model.matrix + j * width
            self.model.point[j] = here.w[j]
            self.model.gradient[j] = (here.gradient[j] + own[0]) * free[j]
            for k in range(1, width):
                row[k] = own[self.elimination.place(k - 1)] * free[j] * free[k]
            row[j] = max(row[j], 0.0) + self.problem.penalty.l2[j] + SAFE_RIDGE * self.square(j)

    cdef int factorise(self) except -1 nogil:
        """A frozen slope, or one with no curvature, has a row of the identity."""
        cdef Index j, width = self.elimination.width
        cdef double unexplained = 1
        cdef double* pivot
        for j in range(1, width):
            pivot = row_of(self.factor.upper, j - 1) + j - 1
            copy(pivot, self.model.matrix + j * width + j, width - j)
            if self.problem.penalty.free[j]:
                unexplained = min(unexplained, pivot[0] / self.square(j) if pivot[0] > 0 else 0.0)
            if not (self.problem.penalty.free[j] and pivot[0] > 0):
                pivot[0] = 1
            self.factor.ridges[j - 1] = 1
        self.cholesky.factorise(&self.factor)
        self.least = least_eigenvalue(&self.factor)
        self.full_rank = unexplained * self.least > LEAST_EIGENVALUE
        return 0

    cdef inline double square(self, Index j) noexcept nogil:
        """The curvature of parameter j, a slope, before the effects explain any."""
        return self.elimination.squares[self.elimination.place(j - 1)]

    cdef double rounding(self, const double* w) noexcept nogil:
        cdef double total = 0
        cdef Index j
        for j in range(1, self.elimination.width):
            total += w[j] * w[j] * self.square(j)
        return EPSILON * sqrt(total)


def eliminating_solver(
    Objective objective, Penalty penalty, Elimination elimination, ReducedModel model,
    Penalty nonsmooth,
):
    """`elimination` follows `objective`. `nonsmooth` is the model's, or None if it is smooth."""
    cdef Solver solver = Solver(objective, penalty)
    solver.step = solver.first_step = EliminatingStep(
        solver.problem, solver.schedule, elimination, model, nonsmooth
    )
    return solver
