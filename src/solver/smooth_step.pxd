from ..hessian.hessian cimport Hessian
from ..objective.objective cimport Structure
from ..objective.problem cimport Point
from .step cimport Step
from .stopping cimport Proposal


cdef class SmoothStep(Step):
    cdef Hessian hessian
    cdef Structure structure  # that `hessian` was chosen for
    cdef dict hessians  # each kind that has been used

    cdef int precondition(
        self, Point* here, double aim, double* scaled, Proposal* known
    ) except -1 nogil
    cdef Step pass_to(self, SmoothStep successor)
