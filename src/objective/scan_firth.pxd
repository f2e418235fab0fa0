cimport cython

from ..platform cimport Index
from ..runtime.memory cimport Owner
from .scan cimport Covariates, Fit, ScanPass

cdef struct Doubts:  # rows whose predictor's variance is over 1 + its size, as in a single fit
    Index n_uncertain
    Index n_shared  # those of them that owe much of it to the covariates


@cython.final
cdef class PenaltyPass(Owner):
    cdef ScanPass plain
    cdef Covariates covariates
    cdef double* coefficients  # of Q: the shift, the regression, and a root of the block's inverse
    cdef double* vectors  # those combinations, for a tile

    cdef Doubts add_to(self, Fit* fit, double information, double unit) noexcept nogil
    cdef bint has_one_mode(self, Fit* fit) noexcept nogil
