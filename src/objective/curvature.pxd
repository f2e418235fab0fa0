from ..design.design cimport Design, RowCosts, Sample
from ..family.family cimport Family, Term
from ..linalg.reduction cimport Reduction
from ..platform cimport Index
from ..runtime.memory cimport Buffer
from ..runtime.team cimport Task
from .objective cimport Request


cdef class CurvaturePass(Task):
    cdef Design design
    cdef Family family
    cdef Request request
    cdef Term term  # in hand; short of the full Hessian, only its first predictor counts
    cdef Index n_stored  # of a Gram matrix's columns
    cdef Index width, sums_size, workspace_each
    cdef double certain  # see Sampling; 0 for every row
    cdef double n_drawn  # about; only chunk 0 counts
    cdef Buffer workspaces
    cdef Reduction reduction  # made once there are chunks
    cdef Buffer totals  # of each predictor's IRLS weights

    cdef int run(self, Request request, RowCosts costs, double* out) except -1 nogil
    cdef void add_sample(self, Sample* sample, int chunk) noexcept nogil
