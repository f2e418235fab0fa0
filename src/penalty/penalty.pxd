from ..layout cimport Layout
from ..platform cimport Index
from ..runtime.memory cimport Owner

cdef const double AT_BREAKPOINT = 1 - 1e-12  # a move this near to one lands on it

cdef enum Form:  # of the whole penalty on one parameter
    QUADRATIC  # or none
    ABSOLUTE
    OTHER  # a mixture, or a constraint


cdef class Penalty(Owner):
    cdef Layout layout
    cdef double* l2
    cdef double* free  # 0 if frozen, else 1
    cdef readonly bint smooth
    cdef bint has_unpenalised  # some free slope has no penalty at all

    cpdef set_strengths(self, l2, l1)
    cdef void add_ridge(self, const double* w, double* out) noexcept nogil
    cdef double ridge_bound(self, const double* gradient) noexcept nogil
    cdef bint holds_nonzero(self, const double* w) noexcept nogil
    cdef bint finds_unpenalised(self, const double* strengths) noexcept nogil

    # A penalty that is not smooth extends these.
    cdef Form form(self, Index j) noexcept nogil
    cdef bint allows_null_model(self) noexcept nogil
    cdef double value(self, const double* w) noexcept nogil
    cdef double nonsmooth_change(self, const double* w, const double* step) noexcept nogil
    cdef void add_curvature(self, const double* v, double* out) noexcept nogil
    cdef void project(self, double* w) noexcept nogil
    cdef void move(
        self, const double* w, double length, const double* step, double* out
    ) noexcept nogil


cdef class NonsmoothPenalty(Penalty):
    cdef bint separable  # a sum over the parameters, each term linear between its breakpoints

    # `slopes` and `curvatures` are those of the loss and the ridge.
    cdef void shrink(
        self, const double* w, const double* slopes, const double* curvatures, double* out
    ) noexcept nogil

    # For coordinate descent, if it is separable.
    cdef bint stays(self, Index j, const double* w, double slope) noexcept nogil
    cdef double best_coordinate(
        self, Index j, const double* w, double slope, double curvature
    ) noexcept nogil
    cdef double coordinate_change(self, Index j, const double* w, double new) noexcept nogil

    # For Newton's step on the free set: the parameters at which the penalty is smooth.
    cdef void find_free_set(
        self, const double* face, const double* gradient, double* free_set, double* slopes
    ) noexcept nogil
    cdef double stop_at_breakpoints(
        self, const double* face, const double* w, double length, const double* step, double* out
    ) noexcept nogil
    cdef void divide_by_curvature(self, const double* curvatures, double* v) noexcept nogil

    # For the stopping rule.
    cdef void find_violations(self, const double* w, double* slopes) noexcept nogil
    cdef void find_equivalent_ridges(
        self, const double* w, double decrement, double* out
    ) noexcept nogil
