cimport cython

from ..linalg.products cimport Matrix
from ..platform cimport Index
from .family cimport Family


@cython.final
cdef class Conditional(Family):
    cdef const unsigned char* y
    cdef const Index* starts  # of each set's rows, and then their end
    cdef Index* n_events  # in each set
    cdef Index n_sets, largest
    cdef double effort  # the mean number of frequencies for a row
    cdef double* values  # for each row: a predictor or its move, and then the response to that
    cdef double* chances  # see `one_event` and `p_of`
    cdef double* floors  # what is added to each row's curvature while fitting

    cdef double evaluate_sets(self, Index first, Index last) noexcept nogil
    cdef void curve_sets(self, Index first, Index last) noexcept nogil
    cdef Index set_from(self, Index row) noexcept nogil
    cdef void curve_set(self, Index s, double scale, Matrix moves, Matrix out) noexcept nogil
