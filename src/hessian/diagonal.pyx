"""Each column's variance, once the intercept has been eliminated: a Jacobi preconditioner."""

from libc.math cimport sqrt

from ..linalg.vectors cimport MAX_BLOCK, dot
from ..objective.objective cimport MAX_OVERSTATEMENT, Request
from ..objective.problem cimport Problem
from ..platform cimport Index
from .hessian cimport DIAGONAL_DISTRUST, INTERCEPT_DISTRUST, LEAST_VARIANCE, SOUND, random_sign

# Speed. With few rows for each column most eigenvalues are about l2, and to scale by the true
# diagonal would scatter that cluster (Hsia, Chiang and Lin 2018). So the ridge counts for more.
cdef const double WIDE_EMPHASIS = 15


cdef class DiagonalHessian(Hessian):
    def __cinit__(self, Problem problem):
        self.means, self.variances = self.allocate(problem.size), self.allocate(problem.size)
        self.inverses = self.allocate(problem.size)
        self.inverse_floors = self.allocate(problem.size)

    cdef int update(self, Request request, double scale) except -1 nogil:
        cdef Index j, k, first, width = self.problem.layout.width
        cdef const double* sums = self.fetch(request)
        cdef const double* squares = sums + width
        cdef double share
        for k in range(self.problem.layout.n_predictors):
            first = self.problem.layout.intercept(k)
            share = self.problem.penalty.free[first] / sums[0] if sums[0] > 0 else 0
            for j in range(width):
                self.means[first + j] = share * sums[j]
                self.variances[first + j] = max(
                    squares[j] - share * sums[j] * sums[j], LEAST_VARIANCE * squares[j]
                )
            self.means[first], self.variances[first] = 0, sums[0]
            sums += 2 * width
            squares += 2 * width
        self.invert()
        return SOUND

    cdef void invert(self) noexcept nogil:
        cdef Index j, k, n_predictors = self.problem.layout.n_predictors
        cdef bint wide = 2 * self.problem.layout.width > self.problem.objective.costs.n_rows
        cdef const double* free = self.problem.penalty.free
        cdef const double* l2 = self.problem.penalty.l2
        cdef double floor, emphasis = WIDE_EMPHASIS if wide else 1
        for j in range(self.problem.size):
            floor = l2[j] if l2[j] > 0 else self.variances[j] / DIAGONAL_DISTRUST
            self.inverses[j] = free[j] / (self.variances[j] + emphasis * l2[j]) if floor > 0 else 0
            self.inverse_floors[j] = 1 / floor if floor > 0 else 0
        for k in range(n_predictors):  # a lone intercept has no other to move with
            j = self.problem.layout.intercept(k)
            self.inverse_floors[j] = self.inverses[j] * (
                MAX_OVERSTATEMENT if n_predictors == 1 else INTERCEPT_DISTRUST
            )

    cdef bint solve(self, const double* gradient, double* out) noexcept nogil:
        cdef const double* means = self.means
        cdef const double* inverses = self.inverses
        cdef Index j, k, first, width = self.problem.layout.width
        cdef double intercept_slope
        for k in range(self.problem.layout.n_predictors):
            first = self.problem.layout.intercept(k)
            intercept_slope = gradient[first]
            for j in range(first, first + width):
                out[j] = (gradient[j] - intercept_slope * means[j]) * inverses[j]
            out[first] -= dot(means + first, out + first, width)
        self.problem.symmetry.least_ridge(out)
        return False

    cdef double bound(self, const double* gradient, double decrement) noexcept nogil:
        """sum(centred slope^2 / l2) / 2: the duality gap, where there is a ridge."""
        cdef double[MAX_BLOCK] squares
        cdef double total = 0, slope
        cdef Index i, j, k, first, count, width = self.problem.layout.width
        for k in range(self.problem.layout.n_predictors):
            j = first = self.problem.layout.intercept(k)
            while j < first + width:
                count = min(MAX_BLOCK, first + width - j)
                for i in range(count):
                    slope = gradient[j + i] - gradient[first] * self.means[j + i]
                    squares[i] = slope * slope
                total += dot(squares, self.inverse_floors + j, count)
                j += count
        return total / 2

    cdef void write_probe(self, double* out) noexcept nogil:
        cdef Index j
        for j in range(self.problem.size):
            out[j] = random_sign(j) * sqrt(self.inverses[j])
