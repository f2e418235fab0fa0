# Where each parameter is. For each linear predictor there is a row: its intercept, which is its
# value at `centre`, and then a slope for each column. A model without an intercept has its centre
# at zero and its intercepts frozen. A family with one predictor may have parameters of its own,
# which follow the slopes. They have no column, and no penalty.

cimport cython

from .linalg.products cimport Matrix, matrix
from .platform cimport Index


cdef inline Matrix intercepts_of(const double* w, Index n_rows, Index n_columns) noexcept nogil:
    return matrix(w, n_rows, 1, n_columns + 1)


cdef inline Matrix slopes_of(const double* w, Index n_rows, Index n_columns) noexcept nogil:
    return matrix(w + 1, n_rows, n_columns, n_columns + 1)


@cython.final
cdef class Layout:
    cdef readonly Index n_predictors, n_columns, n_own
    cdef readonly Index width, size  # the parameters of one predictor, and of all
    cdef readonly object centre
    cdef const double* centres

    cdef void move_intercepts(self, double* w, double sign) noexcept nogil
    cdef double largest_centring_term(self, const double* w) noexcept nogil
    cdef int broadcast(self, object by_column, double neutral, double* out) except -1

    cdef inline Index intercept(self, Index k) noexcept nogil:
        return k * self.width

    cdef inline Index slope(self, Index k, Index column) noexcept nogil:
        return k * self.width + 1 + column

    cdef inline Index own(self) noexcept nogil:
        return 1 + self.n_columns

    cdef inline Matrix rows(self, const double* w) noexcept nogil:
        return matrix(w, self.n_predictors, self.width, self.width)

    cdef inline void to_centre(self, double* w) noexcept nogil:
        self.move_intercepts(w, 1)

    cdef inline void to_origin(self, double* w) noexcept nogil:
        self.move_intercepts(w, -1)
