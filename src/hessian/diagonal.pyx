"""Each column's variance, once the intercept has been eliminated: a Jacobi preconditioner.

To add the same to every level of a factor, and take it from the intercept, changes only the ridge.
A diagonal cannot see how flat that move n is, so it is solved for exactly, by balancing (Mandel
1993): with P = I - n (l2 n)' / (n' l2 n), the inverse is P D^-1 P' + n n' / (n' l2 n).
"""

from libc.math cimport sqrt

from ..linalg.vectors cimport MAX_BLOCK, add_scaled, block_sum, copy, dot
from ..objective.objective cimport MAX_OVERSTATEMENT, Request
from ..objective.problem cimport Problem
from ..platform cimport Index
from ..runtime.memory cimport count_blocks
from .hessian cimport DIAGONAL_DISTRUST, INTERCEPT_DISTRUST, LEAST_VARIANCE, SOUND, random_sign

# Speed. With few rows for each column most eigenvalues are about l2, and to scale by the true
# diagonal would scatter that cluster (Hsia, Chiang and Lin 2018). So the ridge counts for more.
cdef const double WIDE_EMPHASIS = 15


cdef class DiagonalHessian(Hessian):
    def __cinit__(self, Problem problem):
        self.means, self.variances = self.allocate(problem.size), self.allocate(problem.size)
        self.inverses = self.allocate(problem.size)
        self.inverse_floors = self.allocate(problem.size)
        if problem.penalty.smooth and problem.objective.n_levels:
            self.list_partitions()

    cdef int list_partitions(self) except -1:
        """Those whose levels all have a ridge, and are free, as their intercept is."""
        cdef const double* free = self.problem.penalty.free
        cdef const double* l2 = self.problem.penalty.l2
        cdef Index j, k, first, end, intercept
        cdef Partition own
        found = self.problem.objective.partitions()
        cdef Index most = len(found) * self.problem.layout.n_predictors
        self.partitions = <Partition*>self.allocate(most * sizeof(Partition) // sizeof(double))
        self.deflated = self.allocate(self.problem.size)
        for columns in found:
            for k in range(self.problem.layout.n_predictors):
                first = j = self.problem.layout.slope(k, columns.start)
                end, intercept = first + len(columns), self.problem.layout.intercept(k)
                while j < end and free[j] * l2[j] > 0:
                    j += 1
                if j == end and free[intercept]:
                    own = Partition(first, end - first, intercept, 0, 0)
                    self.partitions[self.n_partitions] = own
                    self.n_partitions += 1
        return 0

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
        if self.n_partitions:
            gradient = deflate(self, gradient)
        for k in range(self.problem.layout.n_predictors):
            first = self.problem.layout.intercept(k)
            intercept_slope = gradient[first]
            for j in range(first, first + width):
                out[j] = (gradient[j] - intercept_slope * means[j]) * inverses[j]
            out[first] -= dot(means + first, out + first, width)
        inflate(self, out)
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


cdef double* deflate(DiagonalHessian hessian, const double* gradient) noexcept nogil:
    """P' times it."""
    cdef const double* l2 = hessian.problem.penalty.l2
    cdef Partition* own
    cdef Index i
    copy(hessian.deflated, gradient, hessian.problem.size)
    for i in range(hessian.n_partitions):
        own = hessian.partitions + i
        own.ridge = total_of(l2 + own.first, own.count)
        own.move = (total_of(gradient + own.first, own.count) - gradient[own.intercept]) / own.ridge
        add_scaled(hessian.deflated + own.first, -own.move, l2 + own.first, own.count)
    return hessian.deflated


cdef void inflate(DiagonalHessian hessian, double* step) noexcept nogil:
    """P times it, plus the exact move along each n."""
    cdef const double* l2 = hessian.problem.penalty.l2
    cdef Partition own
    cdef double move
    cdef Index j
    for own in hessian.partitions[:hessian.n_partitions]:
        move = own.move - dot(l2 + own.first, step + own.first, own.count) / own.ridge
        for j in range(own.first, own.first + own.count):
            step[j] += move
        step[own.intercept] -= move


cdef double total_of(const double* values, Index count) noexcept nogil:
    cdef double total = 0
    cdef Index block
    for block in range(count_blocks(count, MAX_BLOCK)):
        total += block_sum(values + block * MAX_BLOCK, min(MAX_BLOCK, count - block * MAX_BLOCK))
    return total
