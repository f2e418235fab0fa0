"""Newton's step, with absorbed effects eliminated from the exact Hessian at every point.

With the blocks of hessian/elimination, and a gradient g in the slopes and h in the effects, the
slopes move by d = -S^-1 (g - M'h) and the effects by -E^-1 h - M d.
"""

cimport cython
from libc.math cimport INFINITY, fabs, sqrt

from ..hessian.elimination cimport Elimination
from ..hessian.hessian cimport DIAGONAL_DISTRUST, EPSILON, SOUND
from ..linalg.cholesky cimport (
    Cholesky, Factor, factor_workspace, least_eigenvalue, place_factor, solve_factored,
)
from ..linalg.products cimport row_of
from ..linalg.vectors cimport clear, dot
from ..objective.objective cimport MAX_OVERSTATEMENT, Objective, Request
from ..objective.problem cimport Point, Problem
from ..penalty.penalty cimport Penalty
from ..platform cimport Index
from .loop cimport Solver
from .schedule cimport Habits, Schedule
from .step cimport Step
from .stopping cimport Proposal

# Correctness
cdef const double SAFE_RIDGE = 1e-13  # of a column's own curvature; it outweighs the cancellation
cdef const double LEAST_EIGENVALUE = 1e-8  # of S, on the scale of A, that proves full rank
cdef const double TRUSTED_TOLERANCE = 1e-9  # it allows for levels that are joined by one row in 1e8

# Speed. The solves are more exact as the quadratic model is (Eisenstat and Walker 1996).
cdef const double FORCING = 1e-3, LOOSEST = 1e-4, TIGHTEST = 1e-14


@cython.final
cdef class EliminatingStep(Step):
    """The parameters are an intercept, which it leaves alone, X's slopes, and then the effects."""

    cdef Elimination elimination
    cdef Cholesky cholesky
    cdef Factor factor
    cdef double* move  # of the slopes, in the order of the elimination
    cdef Index* members  # the parameter at each of its places
    cdef double tolerance
    cdef bint full_rank

    def __cinit__(self, Problem problem, Schedule schedule, Elimination elimination not None):
        cdef Index j, width = elimination.width
        if problem.size != width + elimination.levels.n_levels or not problem.penalty.smooth:
            raise ValueError("expected one predictor with those columns and levels, and no l1")
        self.elimination, self.cholesky = elimination, Cholesky(problem.objective.team)
        self.factor = place_factor(self.allocate(factor_workspace(width - 1)), width - 1)
        self.move, self.members = self.allocate(width), <Index*>self.allocate(width)
        for j in range(width - 1):
            self.members[elimination.place(j) - 1] = 1 + j

    cdef Habits habits(self) noexcept nogil:
        return Habits(0, 0, 0, False, False)

    cdef int begin(self, Point* here, bint resume, bint precise) except -1 nogil:
        self.schedule.reset(self.habits(), False)
        self.schedule.use_exact_newton()
        self.tolerance = LOOSEST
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
        cdef bint converged = self.elimination.eliminate(
            self.problem.objective.family.cache, here.gradient + self.elimination.width,
            self.tolerance,
        )
        self.factorise()
        self.substitute(here.gradient, direction)
        known.decrement = max(0.0, -dot(here.gradient, direction, self.size) / 2)
        known.bound = (MAX_OVERSTATEMENT if converged else DIAGONAL_DISTRUST) * known.decrement
        known.duality_gap, known.rounding = INFINITY, self.rounding(here.w)
        known.fresh = known.exact = known.second_order = True
        known.trusted = not self.damped and (
            self.tolerance <= TRUSTED_TOLERANCE or self.elimination.levels.n_factors == 1
        )
        known.unreliable_pivot = False
        self.tolerance = max(TIGHTEST, min(LOOSEST, FORCING * known.decrement / fabs(here.value)))
        if known.bound <= target:
            self.tolerance = min(self.tolerance, TRUSTED_TOLERANCE)
        return 0

    cdef int factorise(self) except -1 nogil:
        """S and the ridge. A frozen slope, or one with no curvature, has a row of the identity."""
        cdef const double* free = self.problem.penalty.free
        cdef const double* l2 = self.problem.penalty.l2
        cdef Index a, b, count = self.factor.upper.rows
        cdef double own, unexplained = 1
        cdef double* row
        for a in range(count):
            row, own = row_of(self.factor.upper, a), self.elimination.squares[1 + a]
            for b in range(a, count):
                row[b] = row_of(self.elimination.complement, 1 + a)[1 + b]
                row[b] *= free[self.members[a]] * free[self.members[b]]
            row[a] = max(row[a], 0.0) + l2[self.members[a]] + SAFE_RIDGE * own
            if free[self.members[a]]:
                unexplained = min(unexplained, row[a] / own if row[a] > 0 else 0.0)
            if not (free[self.members[a]] and row[a] > 0):
                row[a] = 1
            self.factor.ridges[a] = 1
        self.cholesky.factorise(&self.factor)
        self.full_rank = unexplained * least_eigenvalue(&self.factor) > LEAST_EIGENVALUE
        return 0

    cdef void substitute(self, const double* gradient, double* direction) noexcept nogil:
        cdef Index a, j, count = self.factor.upper.rows
        cdef const double* row
        for a in range(count):
            j = self.members[a]
            self.move[a] = gradient[j] + row_of(self.elimination.complement, 1 + a)[0]
            self.move[a] *= self.problem.penalty.free[j]
        solve_factored(&self.factor, self.move)
        clear(direction, 1)
        for a in range(count):
            direction[self.members[a]] = -self.move[a]
        for j in range(self.elimination.levels.n_levels):
            row = row_of(self.elimination.solutions, j)
            direction[1 + count + j] = dot(row + 1, self.move, count) - row[0]

    cdef double rounding(self, const double* w) noexcept nogil:
        cdef double total = 0
        cdef Index a
        for a in range(self.factor.upper.rows):
            total += w[self.members[a]] ** 2 * self.elimination.squares[1 + a]
        return EPSILON * sqrt(total)


def eliminating_solver(Objective objective, Penalty penalty, Elimination elimination):
    """For the binomial, whose cache is its IRLS weights, on X beside the levels' indicators."""
    cdef Solver solver = Solver(objective, penalty)
    solver.step = solver.first_step = EliminatingStep(solver.problem, solver.schedule, elimination)
    return solver
