"""One factor for every predictor, scaled to each: it knows the columns' correlation, for less.

This is a Kronecker approximation, like Boehning's (1992) bound, with a diagonal for the classes.
"""

cimport cython

from ..linalg.cholesky cimport Cholesky, Factor, Solves, factor_workspace, place_factor
from ..linalg.products cimport row_of
from ..linalg.vectors cimport combine, multiply_each
from ..objective.objective cimport Request
from ..objective.problem cimport Problem
from ..platform cimport Index
from .hessian cimport Hessian, find_flaw

cdef const double SOLVE_COST = 1 / 3.0  # nanoseconds for each entry of a factor that stays in cache


@cython.final
cdef class SharedBlockHessian(Hessian):
    cdef Cholesky cholesky
    cdef Solves solves
    cdef Factor factor
    cdef double* scales  # each predictor's inverse Hessian is this times the shared one,
    cdef double* boosts  # plus this at its intercept, which has no ridge: 1 / its curvature in all

    def __cinit__(self, Problem problem):
        cdef Index width = problem.layout.width, count = problem.layout.n_predictors
        self.cholesky = Cholesky(problem.objective.team)
        self.solves = Solves(problem.objective.team)
        self.factor = place_factor(self.allocate(factor_workspace(width)), width)
        self.scales = self.allocate(2 * count)
        self.boosts = self.scales + count
        self.solve_cost = SOLVE_COST * problem.size * width

    cdef int update(self, Request request, double scale) except -1 nogil:
        cdef Index j, k, width = self.problem.layout.width, count = self.problem.layout.n_predictors
        cdef const double* summed = self.fetch(request)
        cdef const double* free = self.problem.penalty.free + self.problem.size - width
        cdef double* row
        for j in range(width):
            row = row_of(self.factor.upper, j)
            for k in range(j, width):
                row[k] = summed[j * width + k] * free[j] * free[k] / count
            row[j] += self.problem.penalty.l2[j] if free[j] else 1
            self.factor.ridges[j] = 1
        self.cholesky.factorise(&self.factor)
        self.share_out(summed + width * width)
        return find_flaw(&self.factor, request.single)

    cdef void share_out(self, const double* totals) noexcept nogil:
        """A predictor has its own share of the curvature, but the same ridge as the others."""
        cdef Index j, k, width = self.problem.layout.width, count = self.problem.layout.n_predictors
        cdef double total = 0, ridge_share = 0
        for j in range(width):
            ridge_share += self.problem.penalty.l2[j] * self.factor.inverse_pivots[j] ** 2 / width
        for k in range(count):
            total += totals[k]
        for k in range(count):
            self.scales[k] = 1 / (ridge_share + (1 - ridge_share) * count * totals[k] / total)
            self.boosts[k] = max(0.0, 1 / totals[k] - self.scales[k] * count / total)

    cdef bint solve(self, const double* gradient, double* out) noexcept nogil:
        cdef Index j, k, width = self.problem.layout.width
        for k in range(self.problem.layout.n_predictors):
            combine(out + k * width, self.scales[k], gradient + k * width, 0, gradient, width)
        self.solves.run(&self.factor, 1, self.problem.layout.rows(out))
        for k in range(self.problem.layout.n_predictors):
            j = self.problem.layout.intercept(k)
            out[j] += self.boosts[k] * gradient[j]
        multiply_each(out, self.problem.penalty.free, self.problem.size)
        self.problem.symmetry.least_ridge(out)
        return False
