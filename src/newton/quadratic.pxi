# The quadratic model that a proximal step minimises. It is held as a matrix, or left in the rows.
#
# In both, moving a coefficient also moves its intercept to match, as if the column had been
# centred at its weighted mean. Otherwise the intercept couples all columns and descent crawls.

from libc.math cimport INFINITY, fabs


cdef class Quadratic(Owner):
    cdef Objective objective
    cdef Penalty penalty
    cdef Planner planner
    cdef Index size
    cdef Flaw flaw
    cdef bint swept_well  # the last sweeps soon had nothing left to gain
    cdef double settled  # a sweep that adds less than this share of the decrease ends the search
    cdef Index max_rounds  # of a sweep and then faces
    cdef Index max_faces  # in a round, each smaller than the last

    def __cinit__(self, Objective objective, Penalty penalty, Planner planner):
        self.objective, self.penalty, self.planner = objective, penalty, planner
        self.size = objective.size

    cdef int renew(self, double scale) except -1 nogil:
        return 0

    cdef double bound(self, Point* here, double decrement) noexcept nogil:
        """On the suboptimality, given the decrease that the model's minimiser gave."""
        return INFINITY

    cdef double rounding(self, const double* w) noexcept nogil:
        return 0

    cdef void write_probe(self, double* out) noexcept nogil:
        pass

    cdef int multiply(self, const double* v, double* out) except -1 nogil:
        return 0

    cdef double sweep(self, double* w, double* gradient, bint briefly) except? -1 nogil:
        """Descend by coordinates, keep the model's gradient in step, and return the decrease."""
        return 0

    cdef int solve_face(
        self, const double* slopes, const double* face, double reduction, double* out
    ) except -1 nogil:
        """Newton's step for the parameters marked in `face`, to within that share of its gain.

        Return whether there was a real slope at a pivot that is lost in rounding error.
        """
        return 0

    cdef inline bint stays(self, Index j, double value, double slope) noexcept nogil:
        return not self.penalty.free[j] or (value == 0 and fabs(slope) <= self.penalty.l1[j])

    cdef inline double decrease(
        self, Index j, double old, double new, double slope, double curvature
    ) noexcept nogil:
        return (
            self.penalty.l1[j] * (fabs(old) - fabs(new))
            - (new - old) * (slope + curvature * (new - old) / 2)
        )
