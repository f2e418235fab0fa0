"""The ridge, the lasso and bounds (Zou and Hastie 2005; Friedman, Hastie and Tibshirani 2010)."""

cimport cython
from libc.math cimport INFINITY, copysign, fabs

from ..layout cimport Layout
from ..linalg.vectors cimport MAX_BLOCK, dot
from ..platform cimport Index
from ..runtime.memory cimport count_blocks
from .penalty cimport ABSOLUTE, AT_BREAKPOINT, OTHER, QUADRATIC, Form, NonsmoothPenalty, Penalty


@cython.final
cdef class ElasticNet(NonsmoothPenalty):
    """`l1`, `lower` and `upper` are each None, a float, or one for each column."""

    cdef double* l1
    cdef double* lower
    cdef double* upper

    def __init__(self, Layout layout not None, bint intercept, l2, frozen, l1, lower, upper):
        Penalty.__init__(self, layout, intercept, l2, frozen)
        self.smooth, self.separable = False, True
        self.l1 = self.allocate(3 * layout.size)
        self.lower, self.upper = self.l1 + layout.size, self.l1 + 2 * layout.size
        layout.broadcast(lower, -INFINITY, self.lower)
        layout.broadcast(upper, INFINITY, self.upper)
        self.set_strengths(l2, l1)

    cpdef set_strengths(self, l2, l1):
        self.layout.broadcast(l2, 0, self.l2)
        self.layout.broadcast(l1, 0, self.l1)
        self.has_unpenalised = self.finds_unpenalised(self.l1)

    cdef inline double clip(self, Index j, double value) noexcept nogil:
        return min(max(value, self.lower[j]), self.upper[j])

    cdef Form form(self, Index j) noexcept nogil:
        if not self.free[j] or self.lower[j] > -INFINITY or self.upper[j] < INFINITY:
            return OTHER
        return QUADRATIC if self.l1[j] == 0 else ABSOLUTE if self.l2[j] == 0 else OTHER

    cdef bint allows_null_model(self) noexcept nogil:
        cdef Index j
        for j in range(self.layout.size):
            if self.clip(j, 0) != 0:
                return False
        return Penalty.allows_null_model(self)

    cdef double value(self, const double* w) noexcept nogil:
        return Penalty.value(self, w) + self.l1_norm(w)

    cdef inline double l1_norm(self, const double* w) noexcept nogil:
        cdef double[MAX_BLOCK] sizes
        cdef double total = 0
        cdef Index i, block, first, count
        for block in range(count_blocks(self.layout.size, MAX_BLOCK)):
            first = block * MAX_BLOCK
            count = min(MAX_BLOCK, self.layout.size - first)
            for i in range(count):
                sizes[i] = fabs(w[first + i])
            total += dot(sizes, self.l1 + first, count)
        return total

    cdef double nonsmooth_change(self, const double* w, const double* step) noexcept nogil:
        cdef double total = 0
        cdef Index j
        for j in range(self.layout.size):
            if step[j] != 0:
                total += self.coordinate_change(j, w, w[j] + step[j])
        return total

    cdef void project(self, double* w) noexcept nogil:
        cdef Index j
        for j in range(self.layout.size):
            w[j] = self.clip(j, w[j]) if self.free[j] else w[j]

    cdef void move(
        self, const double* w, double length, const double* step, double* out
    ) noexcept nogil:
        """It lands exactly on any bound that a whole step was aimed at."""
        cdef Index j
        Penalty.move(self, w, length, step, out)
        for j in range(self.layout.size):
            if length == 1 and step[j] == self.lower[j] - w[j]:
                out[j] = self.lower[j]
            elif length == 1 and step[j] == self.upper[j] - w[j]:
                out[j] = self.upper[j]
            elif self.free[j]:
                out[j] = self.clip(j, out[j])

    cdef void shrink(
        self, const double* w, const double* slopes, const double* curvatures, double* out
    ) noexcept nogil:
        cdef Index j
        for j in range(self.layout.size):
            out[j] = self.best_coordinate(j, w, slopes[j], curvatures[j]) if self.free[j] else w[j]

    cdef bint stays(self, Index j, const double* w, double slope) noexcept nogil:
        return not self.free[j] or (w[j] == 0 and fabs(slope) <= self.l1[j])

    cdef double best_coordinate(
        self, Index j, const double* w, double slope, double curvature
    ) noexcept nogil:
        """Soft thresholding, and then the bounds."""
        cdef double pull = curvature * w[j] - slope
        cdef double best = w[j] - (slope + copysign(self.l1[j], pull)) / curvature
        if not curvature > 0:
            return self.clip(j, 0) if self.l1[j] > 0 else w[j]
        return self.clip(j, 0 if fabs(pull) <= self.l1[j] else best)

    cdef double coordinate_change(self, Index j, const double* w, double new) noexcept nogil:
        return self.l1[j] * (fabs(new) - fabs(w[j]))

    cdef void find_free_set(
        self, const double* face, const double* gradient, double* free_set, double* slopes
    ) noexcept nogil:
        cdef Index j
        for j in range(self.layout.size):
            free_set[j] = self.free[j] * (
                (self.lower[j] < face[j]) & (face[j] < self.upper[j])
                & ((face[j] != 0) | (self.l1[j] == 0))
            )
            slopes[j] = free_set[j] * (gradient[j] + copysign(self.l1[j], face[j]))

    cdef double stop_at_breakpoints(
        self, const double* face, const double* w, double length, const double* step, double* out
    ) noexcept nogil:
        cdef const double* l1 = self.l1
        cdef const double* lower = self.lower
        cdef const double* upper = self.upper
        cdef double wall, zero, room, move, first = 1
        cdef Index j, size = self.layout.size
        for j in range(size):
            wall, zero = upper[j] if step[j] > 0 else lower[j], min(max(0.0, lower[j]), upper[j])
            room = (zero if (l1[j] > 0) & ((face[j] > 0) != (step[j] > 0)) else wall) - w[j]
            move = length * step[j]
            out[j] = room if (move != 0) & (fabs(move) >= AT_BREAKPOINT * fabs(room)) else move
        for j in range(size):
            if fabs(out[j]) < length * fabs(step[j]) and out[j] != 0:
                first = min(first, out[j] / step[j])
        return first

    cdef void find_violations(self, const double* w, double* slopes) noexcept nogil:
        cdef double up, down, fall
        cdef Index j
        for j in range(self.layout.size):
            up = slopes[j] + (self.l1[j] if w[j] >= 0 else -self.l1[j])
            down = slopes[j] + (self.l1[j] if w[j] > 0 else -self.l1[j])
            fall = max(-up * (w[j] < self.upper[j]), down * (w[j] > self.lower[j]))
            slopes[j] = self.free[j] * max(fall, 0.0)

    cdef void find_equivalent_ridges(
        self, const double* w, double decrement, double* out
    ) noexcept nogil:
        """l2 + l1 / |w|, which is as steep as the lasso at w, for a |w| of the usual size."""
        cdef double n_active = 0, stake = self.l1_norm(w) + decrement
        cdef Index j
        for j in range(self.layout.size):
            n_active += self.l1[j] * w[j] != 0
        for j in range(self.layout.size):
            out[j] = self.l2[j] + self.l1[j] ** 2 * (n_active + 1) / stake
