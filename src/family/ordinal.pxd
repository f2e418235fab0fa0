cimport cython

from ..linalg.products cimport Matrix
from ..platform cimport Index
from .family cimport Family

cdef enum:  # a row's two sides: it is compared with the cut above its class, and with the one below
    UPPER
    LOWER

cdef enum:
    N_KINDS = 4  # of row: bit UPPER or LOWER is set if that side is left out


@cython.final
cdef class Ordinal(Family):
    cdef const int* codes
    cdef bint has_open_sides  # some row is of a kind other than 0
    cdef double* gaps
    cdef double* cuts  # see write_cuts
    cdef double* closed  # for each gap, the weight of its class's rows that have both sides
    cdef double* sides[2]  # each row's IRLS weights

    cdef bint is_feasible(self) noexcept nogil
    cdef void write_cuts(self, const double* gaps, double* out) noexcept nogil
    cdef double evaluate_sides(self, Index first, Matrix predictors, double* sums) noexcept nogil
    cdef void curve_sides(
        self, Index first, Matrix moves, const double* cuts, double* sums
    ) noexcept nogil
    cdef void fold(self, const double* sums, double* out) noexcept nogil
    cdef double add_barrier(self, double* gradient) noexcept nogil
    cdef double barrier_curvature(self, Index j) noexcept nogil
    cdef Index threshold(self, int code, Index side) noexcept nogil

    cdef inline Index label(self, Index i) noexcept nogil:
        cdef int code = self.codes[i]
        return code if code < self.n_classes else code % self.n_classes

    cdef inline Index n_slots(self) noexcept nogil:
        """In a table with an entry for each code and side."""
        return 2 * N_KINDS * self.n_classes
