"""Factors whose lost pivots are measured again from the rows.

To form a Hessian squares the columns' condition, so a pivot can be lost in rounding error although
X still determines it. A product with the rows recovers it.
"""

from libc.math cimport fabs, sqrt

from ..linalg.cholesky cimport regress_on_earlier, size_of_terms
from ..linalg.products cimport row_of
from ..linalg.vectors cimport add_scaled, clear, copy, dot, fill

cdef const double DOUBTFUL = 1e-10  # a pivot below this share of what cancelled is checked
cdef const double FLAT = 1e-30  # a ridge of this share outweighs the products' own error
cdef const double UNRESOLVED = 1e-28  # a smaller one may be only the rounding of X's own entries
cdef const double MOST_MISSED = 1e-3  # of a pivot, by the regression that it was measured along
cdef const int MAX_REFINEMENTS = 6


cdef class RefinedCholesky(Cholesky):
    def __init__(self, Problem problem not None):
        self.problem, self.team = problem, problem.objective.team

    cdef int factorise_hessian(
        self, Factor* factor, const Index* members, bint refines, double scale
    ) except -1 nogil:
        self.members, self.refines, factor.scale = members, refines, fabs(scale)
        if refines:
            fill(factor.ridges, 1, factor.upper.rows)
        return self.factorise(factor)

    cdef double refine_row(self, Factor* factor, Index j) except -1 nogil:
        """Iterative refinement of column j's regression, as in Bjorck's (1987) corrected
        semi-normal equations."""
        cdef Index k, size = factor.upper.rows
        cdef double* row = row_of(factor.upper, j)
        cdef double* image
        cdef double missed, cancelled = factor.cancellations[j]
        cdef int _
        if not (self.refines and row[j] < DOUBTFUL * cancelled):
            return cancelled * factor.resolution
        for _ in range(MAX_REFINEMENTS):
            regress_on_earlier(factor, j, factor.spare)
            image = self.multiply_remainder(factor, j)
            for k in range(j):
                image[k] *= factor.inverse_pivots[k]
                add_scaled(image + k + 1, -image[k], row_of(factor.upper, k) + k + 1, size - k - 1)
                row_of(factor.upper, k)[j] += image[k]
            missed = dot(image, image, j)
            if missed < MOST_MISSED * image[j]:
                break
        # The first regression may have leant on the noise in an earlier lost pivot.
        factor.cancellations[j] = cancelled = size_of_terms(factor, j) ** 2
        # What the regression missed is also how far the pivot can be trusted.
        image[j] = max(image[j] - missed, missed, FLAT * cancelled)
        copy(row + j, image + j, size - j)
        return max(sqrt(FLAT * cancelled * image[j] / 2), UNRESOLVED * cancelled)

    cdef double* multiply_remainder(self, Factor* factor, Index j) except NULL nogil:
        """The Hessian times column j less its regression on earlier ones, which is in `spare`."""
        cdef Index k, size = self.problem.size
        cdef double* move = self.reserve(&self.vectors, 2 * size)
        cdef double* image = move + size
        clear(move, size)
        for k in range(j):
            move[self.members[k]] -= factor.spare[k]
        move[self.members[j]] = 1
        self.problem.objective.multiply(move, image)
        if self.shares_moves:
            self.problem.symmetry.least_ridge(move)
        self.problem.penalty.add_ridge(move, image)
        self.problem.penalty.add_curvature(move, image)
        self.team.check_signals()
        for k in range(factor.upper.rows):
            move[k] = image[self.members[k]]
        for k in range(j + 1):
            move[k] += FLAT * factor.norms[k] * factor.norms[k] * (-factor.spare[k] if k < j else 1)
        return move
