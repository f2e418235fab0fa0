cimport cython

from ..design.levels cimport Levels
from ..linalg.products cimport Matrix
from ..platform cimport Index
from ..runtime.team cimport Task

cdef enum:
    PANEL = 8  # right-hand sides that are solved for at once


@cython.final
cdef class Effects(Task):
    cdef Levels levels
    cdef Index n_first, n_others  # levels of the first factor, and of the rest
    cdef Index* boundaries  # of the chunks, among the first factor's levels
    cdef const double* unsorted  # IRLS weights, while they are being put in the order of `levels`
    cdef double* weights
    cdef double* inverses  # of D, and then of the preconditioner
    cdef double* ridges
    cdef double* totals  # for each chunk, a panel of sums over the other levels
    cdef double* moves  # of the first factor's effects, along a direction of the others'
    cdef Matrix sides, solutions  # of the sweep under way; sides that are NULL are zeros
    cdef double* given  # the other levels' effects in that sweep

    cdef int weigh(self, const double* weights, Matrix totals) except -1 nogil
    cdef int solve(
        self, Matrix sides, const double* squares, double tolerance, Matrix solutions,
        Matrix residuals,
    ) except -1 nogil
