cimport cython

from ..linalg.cholesky cimport Cholesky, Factor
from ..objective.problem cimport Problem
from ..platform cimport Index
from ..runtime.memory cimport Buffer


@cython.final
cdef class RefinedCholesky(Cholesky):
    cdef Problem problem
    cdef const Index* members  # the parameter behind each of the factor's columns
    cdef bint shares_moves  # the matrix's ridge allows for Symmetry.least_ridge
    cdef Buffer vectors

    cdef int factorise_hessian(
        self, Factor* factor, const Index* members, bint refines, double scale
    ) except -1 nogil
    cdef double* multiply_remainder(self, Factor* factor, Index j) except NULL nogil
