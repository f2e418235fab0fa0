"""The model with the Hessian left as the rows' curvature (Yuan, Ho and Lin 2012).

Newton's step on the free set comes from conjugate gradients.
"""

cimport cython
from libc.math cimport INFINITY

from ..design.design cimport Column
from ..hessian.diagonal cimport DiagonalHessian
from ..hessian.hessian cimport DIAGONAL_DISTRUST
from ..linalg.sparse cimport sparse_dot
from ..linalg.vectors cimport MAX_BLOCK, add_scaled, clear, combine, copy, dot
from ..objective.objective cimport DIAGONAL, MAX_OVERSTATEMENT, Objective, Request
from ..objective.problem cimport Point, Problem
from ..platform cimport Index
from ..runtime.memory cimport Buffer, count_blocks
from .conjugate_gradients cimport ConjugateGradients
from .quadratic cimport Effort, Quadratic
from .schedule cimport Schedule

# Speed
cdef enum:
    FIRST_LIMIT = 15  # products in a solve,
    LIMIT_GROWTH = 4  # and one more for this many in earlier solves
    LAST_LIMIT = 500
    COLUMNS_PER_CHECK = 256  # for signals


@cython.final
cdef class RowQuadratic(Quadratic):
    cdef Objective objective
    cdef DiagonalHessian diagonal
    cdef ConjugateGradients solver
    cdef Buffer rows
    cdef double* move
    cdef double* image
    cdef Index n_products

    def __cinit__(self, Problem problem, Schedule schedule):
        self.objective = problem.objective
        self.diagonal, self.solver = DiagonalHessian(problem), ConjugateGradients(problem)
        self.move, self.image = self.allocate(self.size), self.allocate(self.size)
        self.effort = Effort(settled=1e-2, max_rounds=2, max_newton_steps=1)

    cdef int update(self, Request request, double scale) except -1 nogil:
        self.objective.index_columns()
        self.schedule.charge(self.objective.costs.gradient)
        return self.diagonal.update(Request(DIAGONAL, INFINITY, False, False), scale)

    cdef double bound(self, Point* here, double decrement) noexcept nogil:
        """Conjugate gradients may miss a flat direction, so the KKT conditions must nearly hold.

        A violation v counts for v^2 / (2 ridge), as in the duality gap of an equivalent ridge.
        """
        cdef double* ridges = self.image
        cdef double total = 0, intercept_slope, violation, ridge
        cdef Index column, j, k
        self.penalty.find_equivalent_ridges(here.w, decrement, ridges)
        for k in range(self.problem.layout.n_predictors):
            intercept_slope = here.gradient[self.problem.layout.intercept(k)]
            for column in range(self.problem.layout.n_columns):
                j = self.problem.layout.slope(k, column)
                violation = self.penalty.kkt_violation(
                    j, here.w, here.gradient[j] - self.diagonal.means[j] * intercept_slope
                )
                ridge = ridges[j] or self.diagonal.variances[j] / DIAGONAL_DISTRUST
                total += violation * violation / (2 * ridge) if ridge > 0 else 0
        return max(MAX_OVERSTATEMENT * decrement, total)

    cdef int multiply(self, const double* v, double* out) except -1 nogil:
        return self.problem.multiply(v, out)

    cdef double sweep(self, double* w, double* gradient, bint briefly) except? -1 nogil:
        cdef Index k
        copy(self.move, w, self.size)
        for k in range(self.problem.layout.n_predictors):
            self.sweep_predictor(k, w, gradient)
        self.schedule.charge(self.objective.costs.gradient)
        combine(self.move, 1, w, -1, self.move, self.size)
        self.multiply(self.move, self.image)
        cdef double change = (
            dot(self.move, gradient, self.size) + dot(self.move, self.image, self.size) / 2
        )
        add_scaled(gradient, 1, self.image, self.size)
        combine(self.move, -1, self.move, 0, self.move, self.size)
        change -= self.penalty.nonsmooth_change(w, self.move)
        return self.problem.symmetry.least_lasso(w) - change

    cdef int sweep_predictor(self, Index k, double* w, const double* gradient) except -1 nogil:
        """A multiple of the diagonal blocks bounds the Hessian, so each can be swept alone."""
        cdef Index i, j, n = self.objective.family.n_rows, first = self.problem.layout.intercept(k)
        cdef double* irls = self.reserve(&self.rows, 2 * n)
        cdef double* pulls = irls + n  # each row's IRLS weight times the move of its predictor
        cdef double multiple = self.objective.family.block_bound
        cdef double total = multiple * self.diagonal.variances[first]
        cdef double shift = 0, mean, slope, curvature, new
        cdef Column column
        for i in range(count_blocks(n, MAX_BLOCK)):
            j = i * MAX_BLOCK
            self.objective.family.irls_weights(k, j, min(MAX_BLOCK, n - j), irls + j)
        clear(pulls, n)
        for i in range(self.problem.layout.n_columns):
            j = self.problem.layout.slope(k, i)
            mean = self.diagonal.means[j]
            if self.penalty.stays(j, w, gradient[j] - mean * gradient[first]):
                continue
            column = self.objective.column(i)
            slope = gradient[j] - mean * (gradient[first] + shift * total) + pull_on(column, pulls)
            curvature = multiple * self.diagonal.variances[j] + self.penalty.l2[j]
            new = self.penalty.best_coordinate(j, w, slope, curvature)
            if new != w[j]:
                pull_rows(pulls, multiple * (new - w[j]), irls, column)
                shift += mean * (new - w[j])
                w[j] = new
            if j % COLUMNS_PER_CHECK == 0:
                self.objective.team.check_signals()
        if self.penalty.free[first] and total > 0:
            w[first] -= shift + gradient[first] / total
        return 0

    cdef int solve(
        self, const double* slopes, const double* free_set, double reduction, double* out
    ) except -1 nogil:
        cdef Index limit = min(FIRST_LIMIT + self.n_products // LIMIT_GROWTH, LAST_LIMIT)
        self.n_products += self.solver.solve(
            self.diagonal, slopes, free_set, reduction, 0, limit, out
        )
        return False


cdef inline double pull_on(Column column, const double* pulls) noexcept nogil:
    if column.rows:
        return sparse_dot(column.values, column.rows, column.count, pulls)
    return dot(column.values, pulls, column.count)


cdef void pull_rows(
    double* pulls, double move, const double* weights, Column column
) noexcept nogil:
    cdef Index k
    if column.rows:
        for k in range(column.count):
            pulls[column.rows[k]] += move * column.values[k] * weights[column.rows[k]]
    else:
        for k in range(column.count):
            pulls[k] += move * column.values[k] * weights[k]
