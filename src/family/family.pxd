# A family turns a block's linear predictors into loss and residuals, and remembers each row's
# curvature. Predictors have a row for each of the family's, and a column for each row of a block.

from ..layout cimport Layout
from ..linalg.products cimport Matrix
from ..linalg.vectors cimport ONES
from ..penalty.penalty cimport Penalty
from ..platform cimport Index
from ..runtime.memory cimport Owner

cdef const double DAMPED_MARGIN = 8  # nearer rows have curvature enough of their own
cdef const double TINY = 1e-300  # keeps a weight of zero out of a denominator

# A row's Hessian in its predictors is a sum of terms, each a weight >= 0 times c c', where c is
# e_k - e_other, or e_k alone if the two are the same.
cdef struct Term:
    Index k, other

cdef struct Tails:  # how rows that are far on their right side count in the derivatives
    double damping  # see `damped`
    double cutoff  # an outcome that was not seen, and has less probability, is left out


cdef inline double damped(double margin, double wrong, double barrier) noexcept nogil:
    """The least IRLS weight, under damping, of a row this far from having any.

    Its `wrong` share gets wrong / margin, under which Newton's step just brings it back. The rest
    gets barrier / margin^2, but no more than a bound on its loss would (Jaakkola and Jordan 2000).
    """
    return max(wrong, min(barrier / margin, 1.0)) / margin if margin > DAMPED_MARGIN else 0


cdef class Link:
    cdef Index n_outcomes(self, Index n_predictors) noexcept nogil
    cdef void write_probabilities(self, Matrix predictors, double* out) noexcept nogil
    cdef void write_log_probabilities(self, Matrix predictors, double* out) noexcept nogil


cdef class Symmetry(Owner):
    cdef void adapt(self) noexcept nogil
    cdef void least_ridge(self, double* w) noexcept nogil
    cdef double least_lasso(self, double* w) noexcept nogil
    cdef void choose_reference(self, const double* hessian) noexcept nogil
    cdef bint is_reference(self, Index j) noexcept nogil
    cdef void correct_ridge(self, Index j, const Index* places, double* row) noexcept nogil


cdef class Family(Owner):
    cdef readonly Index n_rows, n_predictors, n_own
    cdef Index n_classes
    cdef Index n_terms
    cdef double block_bound  # this many times the Hessian's diagonal blocks is at least the Hessian
    cdef const double* weights  # NULL for all ones
    cdef const double* offset  # NULL for none; else a row of predictors for each row
    cdef double* totals  # the weight of each class
    cdef double* cache  # a number for each row and predictor, from which its curvature follows

    # While fitting, a row counts as at least this curved for each unit of its residual. Otherwise
    # a row far on the wrong side would pull with no curvature to scale the step.
    cdef double least_curvature
    cdef Tails tails

    # Every family defines these.
    cdef double evaluate(self, Index first, Matrix predictors) noexcept nogil
    cdef void apply_curvature(self, Index first, Matrix predictors) noexcept nogil
    cdef void irls_weights(self, Index k, Index first, Index count, double* out) noexcept nogil
    cdef Term term(self, Index number) noexcept nogil
    cdef void term_weights(self, Term term, Index first, Index count, double* out) noexcept nogil
    cdef double null_predictor(self, Index k) noexcept nogil
    cdef void class_shares(self, Index first, Index count, double* out) noexcept nogil

    # A family may extend these.
    cdef void move(self, Index shift, Index n_rows) noexcept nogil
    cdef void take_own(self, const double* own) noexcept nogil
    cdef void write_null_own(self, double* own) noexcept nogil
    cdef double null_loss(self) noexcept nogil
    cdef Symmetry symmetry(self, Layout layout, Penalty penalty)
    cdef void remove_symmetric_part(self, Index first, Matrix change) noexcept nogil

    # These serve them all.
    cdef int set_up(self, Index n_rows, Index n_classes, weights, offset) except -1
    cdef double total_weight(self) noexcept nogil
    cdef bint has_every_class(self) noexcept nogil
    cdef double mean_offset(self, Index k) noexcept nogil
    cdef double sum_losses(
        self, Index first, double* linear, const double* odds, Index count
    ) noexcept nogil

    cdef inline const double* weights_from(self, Index first) noexcept nogil:
        return self.weights + first if self.weights else ONES
