"""The group lasso (Yuan and Lin 2006; Meier, van de Geer and Buhlmann 2008).

A group's penalty is s N, where s is its strength and N = |a w| is the Euclidean norm of its slopes,
each times a weight a <= 1. Away from zero it is smooth. With u = a w / N, its gradient is s a u,
and its Hessian is diag(b) - e e', where b = s a^2 / N and e = sqrt(b) u.

That has no curvature along the radius, so Newton's step may go far past zero. Each group is given
some there in proportion to its KKT violation, as in affine scaling (Coleman and Li 1996). This
vanishes at the optimum, so convergence is still quadratic.
"""

cimport cython
cimport numpy as cnp
from libc.math cimport sqrt

from ..layout cimport Layout
from ..linalg.vectors cimport clear
from ..platform cimport Index
from ..runtime.memory cimport data_of
from .penalty cimport AT_BREAKPOINT, OTHER, Form, NonsmoothPenalty, Penalty

# Newton's method for the norm in the proximal map converges quadratically, so a change of this
# share of it leaves only rounding error.
cdef const double LAST_CHANGE = 1e-8
cdef const int MAX_ITERATIONS = 100

# Speed. In a flat direction, a group moves by at most its radius over this.
cdef const double RADIAL_DAMPING = 0.2


cdef struct Group:
    Index* members  # its parameters, but for those that have no penalty
    Index count
    double strength
    double damping  # the Hessian is taken to be diag(b) - (1 - damping) e e'


@cython.final
cdef class GroupLasso(NonsmoothPenalty):
    """`l1` is a float, or has one for each column: s a. `labels` has a number for each column.

    A column with an `l1` above zero must not be frozen.
    """

    cdef const Index* labels
    cdef const Index* order  # of the columns, by label
    cdef Group* groups
    cdef Index n_groups
    cdef Index* members
    cdef double* weights  # a; 0 for a parameter that is in no group
    cdef double* bends  # b, where the free set was last found
    cdef double* radials  # e

    def __init__(self, Layout layout not None, bint intercept, l2, frozen, l1, labels):
        cdef Index size = layout.size, p = layout.n_columns
        Penalty.__init__(self, layout, intercept, l2, frozen)
        self.smooth = False
        self.labels = <Index*>data_of(self.keep(labels), p, cnp.NPY_INTP)
        self.order = <Index*>data_of(self.keep(labels.argsort(kind="stable")), p, cnp.NPY_INTP)
        self.groups = <Group*>self.allocate(p * sizeof(Group) // sizeof(double))
        self.members, self.weights = <Index*>self.allocate(size), self.allocate(3 * size)
        self.bends, self.radials = self.weights + size, self.weights + 2 * size
        self.set_strengths(l2, l1)

    cpdef set_strengths(self, l2, l1):
        self.layout.broadcast(l2, 0, self.l2)
        self.layout.broadcast(l1, 0, self.weights)
        self.has_unpenalised = self.finds_unpenalised(self.weights)
        clear(self.bends, 2 * self.layout.size)
        self.list_groups()

    cdef void list_groups(self) noexcept nogil:
        """And take each one's strength out of its weights, so that no square overflows."""
        cdef Group group = Group(self.members, 0, 0, 0)
        cdef Index i, j, k, column, p = self.layout.n_columns
        cdef bint is_last
        self.n_groups = 0
        for i in range(p):
            column = self.order[i]
            for k in range(self.layout.n_predictors):
                j = self.layout.slope(k, column)
                group.members[group.count] = j
                group.count += self.weights[j] > 0
                group.strength = max(group.strength, self.weights[j])
            is_last = i + 1 == p or self.labels[self.order[i + 1]] != self.labels[column]
            if is_last and group.count:
                for j in group.members[:group.count]:
                    self.weights[j] /= group.strength
                self.groups[self.n_groups] = group
                self.n_groups += 1
                group = Group(group.members + group.count, 0, 0, 0)

    cdef inline double inner(self, Group group, const double* x, const double* y) noexcept nogil:
        """(a x)'(a y)"""
        cdef double total = 0
        cdef Index j
        for j in group.members[:group.count]:
            total += (self.weights[j] * x[j]) * (self.weights[j] * y[j])
        return total

    cdef inline double norm(self, Group group, const double* w) noexcept nogil:
        return sqrt(self.inner(group, w, w))

    cdef Form form(self, Index j) noexcept nogil:
        return OTHER if self.weights[j] > 0 else Penalty.form(self, j)

    cdef double value(self, const double* w) noexcept nogil:
        return Penalty.value(self, w) + self.sum_of_norms(w)

    cdef double sum_of_norms(self, const double* w) noexcept nogil:
        cdef double total = 0
        cdef Group group
        for group in self.groups[:self.n_groups]:
            total += group.strength * self.norm(group, w)
        return total

    cdef double nonsmooth_change(self, const double* w, const double* step) noexcept nogil:
        """M - N = (M^2 - N^2) / (M + N), which keeps the digits of a short step."""
        cdef double squares, change, total = 0
        cdef Group group
        cdef Index j
        for group in self.groups[:self.n_groups]:
            squares = change = 0
            for j in group.members[:group.count]:
                squares += (self.weights[j] * (w[j] + step[j])) ** 2
                change += self.weights[j] ** 2 * step[j] * (2 * w[j] + step[j])
            if change != 0:
                total += group.strength * change / (sqrt(squares) + self.norm(group, w))
        return total

    cdef void shrink(
        self, const double* w, const double* slopes, const double* curvatures, double* out
    ) noexcept nogil:
        """With h the curvature and r = h w - slope, each goes to r N / (h N + s a^2)."""
        cdef double norm
        cdef Group group
        cdef Index j
        for j in range(self.layout.size):
            if self.weights[j] > 0:
                out[j] = curvatures[j] * w[j] - slopes[j] if curvatures[j] > 0 else 0
            else:
                out[j] = w[j] - slopes[j] / curvatures[j] if self.free[j] * curvatures[j] else w[j]
        for group in self.groups[:self.n_groups]:
            norm = self.shrunk_norm(group, out, curvatures)
            for j in group.members[:group.count]:
                out[j] = norm and out[j] * norm / (
                    curvatures[j] * norm + group.strength * self.weights[j] ** 2
                )

    cdef double shrunk_norm(
        self, Group group, const double* pulls, const double* curvatures
    ) noexcept nogil:
        """The N at which |u| = 1, for u = a r / (h N + s a^2); 0 if there is none.

        1 / |u| is concave in N, so Newton's method rises to it (More and Sorensen 1983).
        """
        cdef double squares, rate, inverse, square, change
        cdef double norm = self.least_norm(group, pulls, curvatures)
        cdef Index j, _
        for _ in range(MAX_ITERATIONS):
            squares = rate = 0
            for j in group.members[:group.count]:
                inverse = 1 / (curvatures[j] * norm + group.strength * self.weights[j] ** 2)
                square = (self.weights[j] * pulls[j] * inverse) ** 2
                squares += square
                rate += square * curvatures[j] * inverse
            if not squares > 1:
                break
            change = squares / rate * (sqrt(squares) - 1)
            norm += change
            if change <= LAST_CHANGE * norm:
                break
        return norm

    cdef double least_norm(
        self, Group group, const double* pulls, const double* curvatures
    ) noexcept nogil:
        """|u| >= |a r| / (max(h) N + s), so this is no more than that N."""
        cdef double most = 0
        cdef Index j
        for j in group.members[:group.count]:
            most = max(most, curvatures[j])
        return max(0.0, self.norm(group, pulls) - group.strength) / most if most > 0 else 0

    cdef void find_free_set(
        self, const double* face, const double* gradient, double* free_set, double* slopes
    ) noexcept nogil:
        cdef Index j
        for j in range(self.layout.size):
            free_set[j], slopes[j] = self.free[j], self.free[j] * gradient[j]
        for j in range(self.n_groups):
            self.linearise(self.groups + j, face, free_set, slopes)

    cdef void linearise(
        self, Group* group, const double* face, double* free_set, double* slopes
    ) noexcept nogil:
        cdef double violation = 0, norm = self.norm(group[0], face)
        cdef double scale = group.strength / norm if norm else 0
        cdef double root = sqrt(scale) / norm if norm else 0
        cdef Index j
        for j in group.members[:group.count]:
            free_set[j], self.bends[j] = norm > 0, scale * self.weights[j] ** 2
            slopes[j] = free_set[j] * (slopes[j] + self.bends[j] * face[j])
            self.radials[j] = root * self.weights[j] ** 2 * face[j]
            violation += (slopes[j] / self.weights[j]) ** 2
        group.damping = min(1.0, RADIAL_DAMPING * sqrt(violation) / group.strength)

    cdef void add_curvature(self, const double* v, double* out) noexcept nogil:
        cdef double along
        cdef Group group
        cdef Index j
        for group in self.groups[:self.n_groups]:
            along = 0
            for j in group.members[:group.count]:
                along += self.radials[j] * v[j]
            along *= 1 - group.damping
            for j in group.members[:group.count]:
                out[j] += self.bends[j] * v[j] - along * self.radials[j]

    cdef void divide_by_curvature(self, const double* curvatures, double* v) noexcept nogil:
        """By Sherman and Morrison's formula. With d = h + b, 1 - sum(e^2 / d) = sum(u^2 h / d)."""
        cdef double along, rest, share
        cdef Group group
        cdef Index j
        for j in range(self.layout.size):
            v[j] = v[j] / (curvatures[j] + self.bends[j]) if curvatures[j] + self.bends[j] else 0
        for group in self.groups[:self.n_groups]:
            along = rest = 0
            for j in group.members[:group.count]:
                if self.radials[j]:
                    share = curvatures[j] / (self.bends[j] * (curvatures[j] + self.bends[j]))
                    along += self.radials[j] * v[j]
                    rest += self.radials[j] ** 2 * share
            along, rest = (1 - group.damping) * along, group.damping + (1 - group.damping) * rest
            for j in group.members[:group.count]:
                if rest > 0 and self.radials[j]:
                    v[j] += along * self.radials[j] / (rest * (curvatures[j] + self.bends[j]))

    cdef double stop_at_breakpoints(
        self, const double* face, const double* w, double length, const double* step, double* out
    ) noexcept nogil:
        """A group goes to zero once it has none of the face's direction left."""
        cdef double room, approach, first = 1
        cdef Group group
        cdef Index j
        for j in range(self.layout.size):
            out[j] = length * step[j]
        for group in self.groups[:self.n_groups]:
            room, approach = self.inner(group, face, w), -self.inner(group, face, step)
            if 0 < room < first * approach:
                first = room / approach
            if 0 < length * approach >= AT_BREAKPOINT * room:
                for j in group.members[:group.count]:
                    out[j] = -w[j]
        return first

    cdef void find_violations(self, const double* w, double* slopes) noexcept nogil:
        cdef double norm, squares
        cdef Group group
        cdef Index j
        for group in self.groups[:self.n_groups]:
            norm, squares = self.norm(group, w), 0
            for j in group.members[:group.count]:
                squares += (slopes[j] / self.weights[j]) ** 2
            for j in group.members[:group.count]:
                if norm:
                    slopes[j] += group.strength * self.weights[j] ** 2 * w[j] / norm
                else:
                    slopes[j] *= max(0.0, 1 - group.strength / sqrt(squares))

    cdef void find_equivalent_ridges(
        self, const double* w, double decrement, double* out
    ) noexcept nogil:
        """l2 + b, which is as steep as the penalty at w, for an s N of the usual size."""
        cdef double n_active = 0, stake = self.sum_of_norms(w) + decrement
        cdef Group group
        cdef Index j
        for j in range(self.layout.size):
            out[j] = self.l2[j]
        for group in self.groups[:self.n_groups]:
            n_active += self.norm(group, w) > 0
        for group in self.groups[:self.n_groups]:
            for j in group.members[:group.count]:
                out[j] += (group.strength * self.weights[j]) ** 2 * (n_active + 1) / stake
