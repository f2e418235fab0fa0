"""The ridge and the frozen parameters, which every penalty has, and what a nonsmooth one adds."""

cimport numpy as cnp
from libc.math cimport INFINITY

from ..linalg.vectors cimport MAX_BLOCK, combine, dot
from ..runtime.memory cimport count_blocks, data_of
from ..runtime.team cimport abstract


cdef class Penalty(Owner):
    """sum(l2 * slope^2) / 2, where `l2` is a float or has one for each column.

    Parameters marked in `frozen`, and the intercepts unless `intercept`, stay where they start.
    """

    def __init__(self, Layout layout not None, bint intercept, l2, frozen=None):
        cdef const char* marks = <char*>data_of(frozen, layout.size, cnp.NPY_BOOL)
        cdef Index j, k
        self.layout, self.smooth = layout, True
        self.l2 = self.allocate(2 * layout.size)
        self.free = self.l2 + layout.size
        for j in range(layout.size):
            self.free[j] = not (marks and marks[j])
        for k in range(layout.n_predictors):
            self.free[layout.intercept(k)] *= intercept
        Penalty.set_strengths(self, l2, None)

    cpdef set_strengths(self, l2, l1):
        """`l1` is the strength of the part that is not smooth."""
        self.layout.broadcast(l2, 0, self.l2)
        self.has_unpenalised = self.finds_unpenalised(self.l2)

    cdef bint finds_unpenalised(self, const double* strengths) noexcept nogil:
        """Whether a free slope has neither a ridge nor any of these."""
        cdef Index j, k, first, count = 0
        for k in range(self.layout.n_predictors):
            first = self.layout.slope(k, 0)
            for j in range(first, first + self.layout.n_columns):
                count += (self.l2[j] == 0) & (strengths[j] == 0) & (self.free[j] != 0)
        return count > 0

    cdef void add_ridge(self, const double* w, double* out) noexcept nogil:
        """Add the ridge's gradient at `w`, and zero what is frozen."""
        cdef Index j
        for j in range(self.layout.size):
            out[j] = (out[j] + self.l2[j] * w[j]) * self.free[j]

    cdef double ridge_bound(self, const double* gradient) noexcept nogil:
        """sum(gradient^2 / l2): twice the duality gap, if the intercepts are at their best."""
        cdef double total = 0
        cdef Index j
        if self.has_unpenalised or not self.smooth:
            return INFINITY
        for j in range(self.layout.size):
            total += gradient[j] * gradient[j] / self.l2[j] if self.l2[j] > 0 else 0
        return total

    cdef bint holds_nonzero(self, const double* w) noexcept nogil:
        """Whether a parameter is frozen away from zero."""
        cdef Index j, count = 0
        for j in range(self.layout.size):
            count += (self.free[j] == 0) & (w[j] != 0)
        return count > 0

    cdef Form form(self, Index j) noexcept nogil:
        return QUADRATIC if self.free[j] else OTHER

    cdef bint allows_null_model(self) noexcept nogil:
        """Whether the intercepts are free, and every slope may be zero."""
        cdef Index k
        for k in range(self.layout.n_predictors):
            if not self.free[self.layout.intercept(k)]:
                return False
        return True

    cdef double value(self, const double* w) noexcept nogil:
        cdef double[MAX_BLOCK] halves
        cdef double total = 0
        cdef Index i, block, first, count
        for block in range(count_blocks(self.layout.size, MAX_BLOCK)):
            first = block * MAX_BLOCK
            count = min(MAX_BLOCK, self.layout.size - first)
            for i in range(count):
                halves[i] = 0.5 * self.l2[first + i] * w[first + i]
            total += dot(halves, w + first, count)
        return total

    cdef double nonsmooth_change(self, const double* w, const double* step) noexcept nogil:
        """The change over a whole step, in all but the ridge."""
        return 0

    cdef void add_curvature(self, const double* v, double* out) noexcept nogil:
        """Add the nonsmooth part's Hessian times v, where its free set was last found."""

    cdef void project(self, double* w) noexcept nogil:
        """Move to the nearest point that meets the constraints."""

    cdef void move(
        self, const double* w, double length, const double* step, double* out
    ) noexcept nogil:
        """w + length * step, within the constraints."""
        combine(out, 1, w, length, step, self.layout.size)


cdef class NonsmoothPenalty(Penalty):
    """What the proximal Newton step asks of a penalty."""

    cdef void shrink(
        self, const double* w, const double* slopes, const double* curvatures, double* out
    ) noexcept nogil:
        """The proximal map: minimise a parabola through each w[j], plus the nonsmooth part."""
        abstract(self, "shrink")

    cdef bint stays(self, Index j, const double* w, double slope) noexcept nogil:
        """Whether parameter j is sure not to move, whatever its curvature."""
        abstract(self, "stays")

    cdef double best_coordinate(
        self, Index j, const double* w, double slope, double curvature
    ) noexcept nogil:
        """The proximal map of one parameter."""
        abstract(self, "best_coordinate")

    cdef double coordinate_change(self, Index j, const double* w, double new) noexcept nogil:
        """In the nonsmooth part, if w[j] becomes `new`."""
        abstract(self, "coordinate_change")

    cdef void find_free_set(
        self, const double* face, const double* gradient, double* free_set, double* slopes
    ) noexcept nogil:
        """Mark with ones the parameters in which the penalty is smooth at the point `face`.

        For those, write `gradient` plus the nonsmooth part's; 0 for the others.
        """
        abstract(self, "find_free_set")

    cdef double stop_at_breakpoints(
        self, const double* face, const double* w, double length, const double* step, double* out
    ) noexcept nogil:
        """Write a move of length * step from w, in which each parameter stops where it would leave
        the smooth piece that `face` is on. Return the least positive length that stops one sooner,
        or else 1.
        """
        abstract(self, "stop_at_breakpoints")

    cdef void divide_by_curvature(self, const double* curvatures, double* v) noexcept nogil:
        """Solve in place with diag(curvatures) plus the Hessian of `add_curvature`."""
        cdef Index j
        for j in range(self.layout.size):
            v[j] = v[j] / curvatures[j] if curvatures[j] > 0 else 0

    cdef void find_violations(self, const double* w, double* slopes) noexcept nogil:
        """Replace the slopes by the least subgradient, up to sign: 0 if the KKT conditions hold."""
        abstract(self, "find_violations")

    cdef void find_equivalent_ridges(
        self, const double* w, double decrement, double* out
    ) noexcept nogil:
        """For each parameter, a ridge that would hold it about as firmly as the penalty does."""
        abstract(self, "find_equivalent_ridges")
