from ..design.design cimport Design
from ..linalg.products cimport Matrix
from ..linalg.reduction cimport Reduction
from ..platform cimport Index
from ..runtime.memory cimport Buffer
from ..runtime.team cimport Task


cdef class Pass(Task):
    cdef Design design
    cdef Index n_predictors, n_sums  # rows of parameters in, and of sums out
    cdef const double* offset
    cdef Index n_offsets
    cdef Matrix slopes
    cdef double* intercepts
    cdef Index block_rows, workspace_each
    cdef Buffer shared, workspaces
    cdef Reduction reduction  # made once there are chunks

    # Each kind of pass defines the first, and may replace the others.
    cdef void respond(self, Index first, Matrix predictors, double* results) noexcept nogil
    cdef Index next_wanted(self, Index first, Index last) noexcept nogil
    cdef Index rows_in_block(self, Index first, Index last) noexcept nogil

    cdef int prepare(self, Index n_predictors, Index n_sums, double nanoseconds) except -1 nogil
    cdef int run(self, const double* w) except -1 nogil
    cdef double collect(self, double* out) noexcept nogil
    cdef double* results(self, int chunk) noexcept nogil
