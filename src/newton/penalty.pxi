# Penalties and constraints, spread out to one value for each parameter.

from libc.math cimport INFINITY, copysign, fabs


cdef class Penalty(Owner):
    """`l2`, `l1`, `lower` and `upper` are each a number or one for each column.

    Parameters marked in `frozen`, and the intercepts unless `intercept`, stay where they start.
    """

    cdef Index n_scores, width, size
    cdef double* l2
    cdef double* free  # 0 if frozen, else 1
    cdef double* l1  # this and the bounds are NULL if the penalty is smooth
    cdef double* lower
    cdef double* upper
    cdef double* unbounded  # by column, 1 if it can take any shift common to all scores
    cdef double* floating  # 1 if that shift is for `recentre` to fix
    cdef double* means
    cdef readonly bint smooth
    cdef bint has_unpenalised  # some column's coefficient is free of l2 and l1

    def __init__(
        self, Objective objective not None, bint intercept, l2, l1=None, lower=None, upper=None,
        frozen=None,
    ):
        self.n_scores, self.width, self.size = objective.n_scores, objective.width, objective.size
        self.smooth = l1 is None and lower is None and upper is None
        self.l2 = self.allocate((2 if self.smooth else 5) * self.size + 3 * self.width)
        self.free = self.l2 + self.size
        self.floating = self.free + self.size
        self.unbounded = self.floating + self.width
        self.means = self.unbounded + self.width
        if not self.smooth:
            self.l1 = self.means + self.width
            self.lower, self.upper = self.l1 + self.size, self.l1 + 2 * self.size
            self.spread(self.lower, lower, -INFINITY)
            self.spread(self.upper, upper, INFINITY)
        cdef const char* marks = <char*>data_of(frozen, self.size, cnp.NPY_BOOL)
        cdef Index j
        for j in range(self.size):
            self.free[j] = not (marks and marks[j])
        for j in range(0 if intercept else self.n_scores):
            self.free[j * self.width] = 0
        self.set_strengths(l2, l1)

    cpdef set_strengths(self, l2, l1):
        cdef Index j, k
        cdef bint plain
        self.spread(self.l2, l2, 0)
        if not self.smooth:
            self.spread(self.l1, l1, 0)
        self.has_unpenalised = False
        for j in range(self.width):
            plain = self.smooth or self.l1[j] == 0
            self.unbounded[j] = self.smooth or (
                self.lower[j] == -INFINITY and self.upper[j] == INFINITY
            )
            for k from j <= k < self.size by self.width:
                self.unbounded[j] *= self.free[k]
                self.has_unpenalised |= j > 0 and plain and self.l2[j] == 0 and self.free[k] != 0
            self.floating[j] = plain * self.unbounded[j]

    cdef int spread(self, double* out, object values, double neutral) except -1:
        cdef Index k
        out[0] = neutral
        if cnp.PyArray_Check(values):
            copy(out + 1, doubles_of(values, self.width - 1), self.width - 1)
        else:
            fill(out + 1, neutral if values is None else values, self.width - 1)
        for k in range(1, self.n_scores):
            copy(out + k * self.width, out, self.width)
        return 0

    cdef void add_ridge(self, const double* w, double* out) noexcept nogil:
        """Add the L2 penalty's gradient at `w`, and zero what is frozen."""
        cdef Index j
        for j in range(self.size):
            out[j] = (out[j] + self.l2[j] * w[j]) * self.free[j]

    cdef bint holds_nonzero(self, const double* w) noexcept nogil:
        """Whether a parameter is frozen away from zero."""
        cdef Index j, count = 0
        for j in range(self.size):
            count += (self.free[j] == 0) & (w[j] != 0)
        return count > 0

    cdef bint has_null_model(self) noexcept nogil:
        """Whether the intercepts are free, and every coefficient may be zero."""
        cdef Index j
        for j in range(self.n_scores):
            if not self.free[j * self.width]:
                return False
        for j in range(0 if self.smooth else self.width):
            if self.clip(j, 0) != 0:
                return False
        return True

    cdef void make_feasible(self, double* w) noexcept nogil:
        cdef Index j
        self.recentre(w)
        for j in range(0 if self.smooth else self.size):
            w[j] = self.clip(j, w[j]) if self.free[j] else w[j]

    cdef double value(self, const double* w) noexcept nogil:
        cdef double[MAX_BLOCK] terms
        cdef double total = 0
        cdef Index i, first, count
        for first from 0 <= first < self.size by MAX_BLOCK:
            count = min(MAX_BLOCK, self.size - first)
            for i in range(count):
                terms[i] = 0.5 * self.l2[first + i] * w[first + i]
            for i in range(0 if self.smooth else count):
                terms[i] += copysign(self.l1[first + i], w[first + i])
            total += dot(terms, w + first, count)
        return total

    cdef double ridge_bound(self, const double* gradient) noexcept nogil:
        """On the excess, from the L2 penalty's curvature alone, if the intercepts are settled."""
        cdef double total = 0
        cdef Index j
        if self.has_unpenalised or not self.smooth:
            return INFINITY
        for j in range(self.size):
            total += gradient[j] * gradient[j] / self.l2[j] if self.l2[j] > 0 else 0
        return total

    cdef double l1_change(self, const double* w, const double* step) noexcept nogil:
        cdef double total = 0
        cdef Index j
        for j in range(0 if self.smooth else self.size):
            if step[j] != 0:
                total += self.l1[j] * (fabs(w[j] + step[j]) - fabs(w[j]))
        return total

    cdef inline double clip(self, Index j, double value) noexcept nogil:
        return min(max(value, self.lower[j]), self.upper[j])

    cdef void move(
        self, const double* w, double length, const double* step, double* out
    ) noexcept nogil:
        """w + length * step, landing exactly on any bound that a whole step was aimed at."""
        cdef Index j
        combine(out, 1, w, length, step, self.size)
        for j in range(0 if self.smooth else self.size):
            if length == 1 and step[j] == self.lower[j] - w[j]:
                out[j] = self.lower[j]
            elif length == 1 and step[j] == self.upper[j] - w[j]:
                out[j] = self.upper[j]
            elif self.free[j]:
                out[j] = self.clip(j, out[j])

    cdef inline double violation(self, Index j, double value, double slope) noexcept nogil:
        """Of the KKT conditions: how fast the objective falls as parameter j moves its best way."""
        cdef double up = slope + (self.l1[j] if value >= 0 else -self.l1[j])
        cdef double down = slope + (self.l1[j] if value > 0 else -self.l1[j])
        cdef double fall = max(-up * (value < self.upper[j]), down * (value > self.lower[j]))
        return self.free[j] * max(fall, 0.0)

    cdef inline double best_coordinate(
        self, Index j, double value, double slope, double curvature
    ) noexcept nogil:
        """Minimise a parabola through `value` plus parameter j's L1 penalty, within its bounds."""
        if not curvature > 0:
            return self.clip(j, 0) if self.l1[j] > 0 else value
        cdef double pull = curvature * value - slope
        if fabs(pull) <= self.l1[j]:
            return self.clip(j, 0)
        return self.clip(j, value - (slope + copysign(self.l1[j], pull)) / curvature)

    cdef double shift_to_medians(self, double* w) noexcept nogil:
        """Move each pure-lasso column's median class to zero: same loss. Return the gain."""
        cdef Index j, k, above, below, count = self.n_scores
        cdef double gain = 0, nearest, sign
        for j in range(self.width if count > 1 else 0):
            while self.l1[j] > 0 and self.l2[j] == 0 and self.unbounded[j]:
                above = below = 0
                for k from j <= k < self.size by self.width:
                    above += w[k] > 0
                    below += w[k] < 0
                if 2 * max(above, below) <= count and above + below < count:
                    break
                sign, nearest = 1 if above >= below else -1, INFINITY
                for k from j <= k < self.size by self.width:
                    nearest = min(nearest, sign * w[k] if sign * w[k] > 0 else INFINITY)
                if nearest == INFINITY:
                    break
                for k from j <= k < self.size by self.width:
                    w[k] -= sign * nearest
                gain += self.l1[j] * nearest * (2 * max(above, below) - count)
        return gain

    cdef void recentre(self, double* w) noexcept nogil:
        """Make the floating columns sum to zero over the classes: same loss, least L2 penalty."""
        cdef Index k
        if self.n_scores == 1:
            return
        clear(self.means, self.width)
        for k in range(self.n_scores):
            add_scaled(self.means, 1, w + k * self.width, self.width)
        multiply_each(self.means, self.floating, self.width)
        for k in range(self.n_scores):
            add_scaled(w + k * self.width, -1.0 / self.n_scores, self.means, self.width)
