# What the Newton loop knows of the data: the unpenalised loss and its derivatives.

from ..design.design cimport RowCosts
from ..family.family cimport Family, Tails
from ..layout cimport Layout
from ..platform cimport Index
from ..runtime.memory cimport Owner
from ..runtime.team cimport Team

# No sampled row stands for more than this many, so a sample cannot overstate the curvature in any
# direction by more than this factor. Nor can a Hessian that passes an audit, by its age. That the
# two do not compound is not proved.
cdef const double MAX_OVERSTATEMENT = 16

cpdef enum:
    MAX_FACTORED = 10_000  # the most parameters whose Hessian the solver forms

cpdef enum Structure:  # how much of the Hessian, from the least to the most
    DIAGONAL  # for each predictor, its intercept's row and then its diagonal
    SHARED_BLOCK  # the sum of the predictors' diagonal blocks, and then each one's first entry
    BLOCKS  # for each predictor, its diagonal block
    SCHUR  # the same, as the design's Gram matrix with only the diagonal among its last levels
    FULL

cdef struct Request:
    Structure structure
    double rows  # about how many (row, term) pairs to sample; infinite for all
    bint single  # float32 products will do
    bint refined  # pivots that are lost in rounding error are to be measured from the rows

cdef struct Costs:  # rough nanoseconds on one thread
    double n_rows
    double gradient
    RowCosts row
    double bytes  # of X
    double sampling_yield  # the share of the pairs asked for that a full Hessian's sample will hold

cdef struct Work:
    double passes, products  # one on a coarse copy counts by its share of the cost
    Index hessians

cdef struct Audit:  # of the rows with little IRLS weight
    double drift  # the most that the step changes the predictor of one that has any
    double reach  # the same, with those whose weight has underflowed
    double lost  # the probe's curvature that came from rows which have since lost their weight


cdef inline Index count_terms(Structure structure, Family family) noexcept nogil:
    """How many Gram matrices that much of the Hessian is made of."""
    if structure == FULL:
        return family.n_terms
    return 1 if structure == SHARED_BLOCK else family.n_predictors


cdef class Objective(Owner):
    cdef readonly Layout layout
    cdef readonly double total_weight
    cdef Family family  # its rows may be only a summary: the weight of each class
    cdef Team team
    cdef Costs costs
    cdef Work work
    cdef Index n_levels  # see Design, as for these
    cdef const Index* gram_places
    cdef public Tails tails  # from the next evaluation on

    # Every objective defines these.
    cdef double evaluate(self, const double* w, double* gradient) except? -1 nogil
    cdef int multiply(self, const double* v, double* out) except -1 nogil
    cdef int curvature(self, Request request, double* out) except -1 nogil
    cdef int audit(self, const double* moves, bint aged, double light, Audit* out) except -1 nogil
    cdef int guard_against(self, const double* step) except -1 nogil
    cdef bint is_convex(self) noexcept nogil

    # One that lacks these refuses what needs them.
    cdef double add_log_det_gradient(self, const double* w_and_root, double* out) except -1 nogil
    cdef bint has_rows(self) noexcept nogil

    cdef list partitions(self)
    cdef Index curvature_size(self, Structure structure) noexcept nogil
    cdef void write_null_model(self, double* w) noexcept nogil
