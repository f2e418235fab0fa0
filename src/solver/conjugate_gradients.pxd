cimport cython

from ..hessian.hessian cimport Hessian
from ..objective.problem cimport Problem
from ..platform cimport Index
from ..runtime.memory cimport Owner


@cython.final
cdef class ConjugateGradients(Owner):
    cdef Problem problem
    cdef double* residual
    cdef double* scaled
    cdef double* search
    cdef double* product

    cdef Index solve(
        self, Hessian preconditioner, const double* gradient, const double* free_set,
        double reduction, double target, Index limit, double* out,
    ) except -1 nogil
