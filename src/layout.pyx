"""The order of the parameters, and the move to centred coordinates."""

from libc.math cimport fabs

from .linalg.vectors cimport copy, fill
from .runtime.memory cimport doubles_of


cdef class Layout:
    def __cinit__(self, Index n_predictors, centre, Index n_own=0):
        self.n_predictors, self.n_columns, self.n_own = n_predictors, len(centre), n_own
        self.width = 1 + self.n_columns + n_own
        self.size = n_predictors * self.width
        self.centre, self.centres = centre, doubles_of(centre, self.n_columns)

    cdef void move_intercepts(self, double* w, double sign) noexcept nogil:
        cdef long double total  # the terms of two columns that nearly agree are large, and cancel
        cdef Index j, k
        for k in range(self.n_predictors):
            total = 0
            for j in range(self.n_columns):
                if self.centres[j] != 0:
                    total += <long double>w[self.slope(k, j)] * self.centres[j]
            w[self.intercept(k)] = w[self.intercept(k)] + sign * total

    cdef double largest_centring_term(self, const double* w) noexcept nogil:
        """The largest |slope * centre|."""
        cdef double largest = 0
        cdef Index j, k
        for k in range(self.n_predictors):
            for j in range(self.n_columns):
                largest = max(largest, fabs(w[self.slope(k, j)] * self.centres[j]))
        return largest

    cdef int broadcast(self, object by_column, double neutral, double* out) except -1:
        """From a float, or an array with one for each column. The others get `neutral`."""
        cdef double* slopes = out + self.slope(0, 0)
        cdef Index k
        out[self.intercept(0)] = neutral
        fill(out + self.own(), neutral, self.n_own)
        if by_column is None or isinstance(by_column, (float, int)):
            fill(slopes, neutral if by_column is None else by_column, self.n_columns)
        else:
            copy(slopes, doubles_of(by_column, self.n_columns), self.n_columns)
        for k in range(1, self.n_predictors):
            copy(out + self.intercept(k), out, self.width)
        return 0
