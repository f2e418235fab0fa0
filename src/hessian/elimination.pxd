cimport cython

from ..design.blocks cimport BlocksDesign
from ..design.levels cimport Levels
from ..linalg.products cimport Matrix
from ..linalg.reduction cimport Reduction
from ..platform cimport Index
from ..runtime.team cimport Task
from .effects cimport Effects


# Each matrix has a column for a gradient in the levels, and then X's, each at its `place`.
@cython.final
cdef class Elimination(Task):
    cdef BlocksDesign design
    cdef Levels levels
    cdef Effects effects
    cdef Reduction reduction
    cdef Index width, sums_size, workspace_each
    cdef bint summed  # the workspaces hold the sums at the objective's point
    cdef const double* weights
    cdef double* workspaces
    cdef double* squares  # the diagonal of A
    cdef Matrix solutions  # E^-1 g, and M
    cdef Matrix residuals
    cdef Matrix complement  # -M'g, beside S

    cdef int take_sums(self, const double* weights, const double* gradient) except -1 nogil
    cdef int eliminate(self, double tolerance) except -1 nogil

    cdef inline Index place(self, Index column) noexcept nogil:
        return self.design.gram_places[1 + column]
