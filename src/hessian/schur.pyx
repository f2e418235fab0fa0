"""Each predictor's block of the Hessian, solved by eliminating the levels of one large factor.

No row has two levels, so their part D is diagonal. With B the levels' products with the other
columns and A those columns' own, only the Schur complement A - B' D^-1 B needs a factor (Golub and
Van Loan 2013, Matrix Computations, 4.2). The cost is then linear in the number of levels.
"""

cimport cython
from libc.math cimport sqrt

from ..linalg.cholesky cimport Cholesky, Factor, factor_workspace, place_factor, solve_factored
from ..linalg.products cimport Matrix, add_product, matrix, row_of, row_range, transposed
from ..linalg.vectors cimport add_scaled, clear, dot
from ..objective.objective cimport Request
from ..objective.problem cimport Problem
from ..platform cimport Index
from ..runtime.memory cimport count_blocks, padded
from .hessian cimport SOUND, Hessian

cdef const double SAFE_RIDGE = 1e-12  # of a column's own curvature; it outweighs the cancellation

# Speed
cdef const double SOLVE_COST = 0.5  # nanoseconds for each entry
cdef enum:
    LEVELS_AT_ONCE = 128  # whose rows stay in cache


@cython.final
cdef class SchurHessian(Hessian):
    """Vectors are in the order of the design's Gram matrix, which has the levels last.

    A level's row of the curvature is replaced by that of D^-1/2 B, and then its entry of D^-1/2.
    """

    cdef Cholesky cholesky
    cdef Factor* factors
    cdef const Index* places
    cdef Index width, n_kept
    cdef double* ridges
    cdef double* free
    cdef double* work
    cdef double* explained  # B' D^-1 B

    def __cinit__(self, Problem problem):
        cdef Index k, count = problem.layout.n_predictors
        self.cholesky, self.places = Cholesky(problem.objective.team), problem.objective.gram_places
        self.width = problem.layout.width
        self.n_kept = self.width - problem.objective.n_levels
        self.factors = <Factor*>self.allocate(count * sizeof(Factor) // sizeof(double))
        for k in range(count):
            workspace = self.allocate(factor_workspace(self.n_kept))
            self.factors[k] = place_factor(workspace, self.n_kept)
        self.ridges, self.free = self.allocate(self.width), self.allocate(self.width)
        self.work = self.allocate(self.width)
        self.explained = self.allocate(self.n_kept * padded(self.n_kept))
        self.solve_cost = SOLVE_COST * problem.size * self.n_kept

    cdef inline Matrix block(self, Index k) noexcept nogil:
        cdef Index stride = padded(self.n_kept + 1)
        cdef double* data = self.curvature.data + k * self.width * stride
        return matrix(data, self.width, self.n_kept, stride)

    cdef int update(self, Request request, double scale) except -1 nogil:
        cdef Index j, k
        self.fetch(request)
        for k in range(self.problem.layout.n_predictors):
            for j in range(self.width):
                self.ridges[self.places[j]] = self.problem.penalty.l2[k * self.width + j]
                self.free[self.places[j]] = self.problem.penalty.free[k * self.width + j]
            self.eliminate(self.block(k))
            self.write_complement(self.block(k), &self.factors[k])
            self.cholesky.factorise(&self.factors[k])
        return SOUND

    cdef void eliminate(self, Matrix block) noexcept nogil:
        cdef Index i, j, first, batch, n_kept = self.n_kept
        cdef Matrix levels, explained = matrix(self.explained, n_kept, n_kept, padded(n_kept))
        cdef double* row
        cdef double root
        clear(self.explained, n_kept * padded(n_kept))
        for batch in range(count_blocks(self.width - n_kept, LEVELS_AT_ONCE)):
            first = n_kept + batch * LEVELS_AT_ONCE
            levels = row_range(block, first, min(LEVELS_AT_ONCE, self.width - first))
            for i in range(levels.rows):
                row = row_of(levels, i)
                root = 1 / sqrt(row[n_kept] + self.ridges[first + i]) if self.free[first + i] else 0
                for j in range(n_kept):
                    row[j] *= root * self.free[j]
                row[n_kept] = root
            add_product(explained, transposed(levels), levels, True)

    cdef void write_complement(self, Matrix block, Factor* factor) noexcept nogil:
        cdef Index i, j, stride = padded(self.n_kept)
        cdef double* row
        for j in range(self.n_kept):
            row = row_of(factor.upper, j)
            for i in range(j, self.n_kept):
                row[i] = row_of(block, i)[j] * self.free[i] * self.free[j]
                row[i] -= self.explained[i * stride + j]
            row[j] += self.ridges[j] + SAFE_RIDGE * row_of(block, j)[j] + (1 - self.free[j])
            factor.ridges[j] = 1

    cdef bint solve(self, const double* gradient, double* out) noexcept nogil:
        cdef Index i, j, k, first, n_kept = self.n_kept
        cdef double* x = self.work
        cdef const double* row
        for k in range(self.problem.layout.n_predictors):
            first = k * self.width
            for j in range(self.width):
                x[self.places[j]] = gradient[first + j]
            for i in range(n_kept, self.width):
                row = row_of(self.block(k), i)
                x[i] *= row[n_kept]
                add_scaled(x, -x[i], row, n_kept)
            solve_factored(&self.factors[k], x)
            for i in range(n_kept, self.width):
                row = row_of(self.block(k), i)
                x[i] = row[n_kept] * (x[i] - dot(row, x, n_kept))
            for j in range(self.width):
                out[first + j] = x[self.places[j]]
        self.problem.symmetry.least_ridge(out)
        return False
