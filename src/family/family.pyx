"""What all families share, and what each must do."""

from libc.math cimport NAN, log

from ..linalg.elementary cimport log1p_positive, sum_log1p
from ..linalg.vectors cimport block_sum, copy, dot
from ..runtime.memory cimport doubles_of, new_array
from ..runtime.team cimport abstract


cdef class Link:
    """From linear predictors, which it may overwrite, to a row of outcomes for each row."""

    cdef Index n_outcomes(self, Index n_predictors) noexcept nogil:
        abstract(self, "n_outcomes")
        return 1

    cdef void write_probabilities(self, Matrix predictors, double* out) noexcept nogil:
        abstract(self, "write_probabilities")

    cdef void write_log_probabilities(self, Matrix predictors, double* out) noexcept nogil:
        abstract(self, "write_log_probabilities")


cdef class Symmetry(Owner):
    """The moves of the parameters that change no probability. This class has none."""

    cdef void adapt(self) noexcept nogil:
        """Learn which of the moves the penalty now allows, and what it makes of them."""

    cdef void least_ridge(self, double* w) noexcept nogil:
        """Make the move that leaves the least sum of squares, where the penalty is quadratic."""

    cdef double least_lasso(self, double* w) noexcept nogil:
        """Make the move that leaves the least pure lasso, and return the gain."""
        return 0

    cdef void choose_reference(self, const double* hessian) noexcept nogil:
        """Pick parameters to hold still in place of `least_ridge`'s moves; by any rule if NULL."""

    cdef bint is_reference(self, Index j) noexcept nogil:
        return False

    cdef void correct_ridge(self, Index j, const Index* places, double* row) noexcept nogil:
        """Allow for `least_ridge` in row j of the Hessian's upper triangle, less its reference.

        Parameter i has its entry at row[places[i]].
        """


cdef class Family(Owner):
    cdef double evaluate(self, Index first, Matrix predictors) noexcept nogil:
        """Return the block's loss, and replace its predictors by the loss's derivatives."""
        abstract(self, "evaluate")

    cdef void apply_curvature(self, Index first, Matrix predictors) noexcept nogil:
        """Multiply each row's predictors by its Hessian."""
        abstract(self, "apply_curvature")

    cdef void irls_weights(self, Index k, Index first, Index count, double* out) noexcept nogil:
        """Each row's second derivative in predictor k."""
        abstract(self, "irls_weights")

    cdef Term term(self, Index number) noexcept nogil:
        abstract(self, "term")
        return Term(0, 0)

    cdef void term_weights(self, Term term, Index first, Index count, double* out) noexcept nogil:
        abstract(self, "term_weights")

    cdef double null_predictor(self, Index k) noexcept nogil:
        """Predictor k of the model with only intercepts."""
        abstract(self, "null_predictor")

    cdef void class_shares(self, Index first, Index count, double* out) noexcept nogil:
        """Each row's share of its class's weight."""
        abstract(self, "class_shares")

    cdef void move(self, Index shift, Index n_rows) noexcept nogil:
        """Stand for `n_rows` rows that begin `shift` rows further on in the same arrays."""
        self.n_rows = n_rows
        if self.weights:
            self.weights += shift
        if self.offset:
            self.offset += shift * self.n_predictors

    cdef void take_own(self, const double* own) noexcept nogil:
        """The family's own parameters, for the evaluations that follow."""

    cdef void write_null_own(self, double* own) noexcept nogil:
        """Those of the model with no slopes."""

    cdef Symmetry symmetry(self, Layout layout, Penalty penalty):
        return Symmetry()

    cdef void remove_symmetric_part(self, Index first, Matrix change) noexcept nogil:
        """Remove from a change in the predictors the part that changes no probability."""

    cdef int set_up(self, Index n_rows, Index n_classes, weights, offset) except -1:
        self.keep((weights, offset))
        self.n_rows = n_rows
        self.n_classes = n_classes
        self.weights = doubles_of(weights, n_rows)
        self.offset = doubles_of(offset, n_rows * self.n_predictors)
        self.totals = self.allocate(n_classes)
        return 0

    @property
    def class_weights(self):
        result = new_array(self.n_classes)
        copy(doubles_of(result, self.n_classes), self.totals, self.n_classes)
        return result

    cdef double total_weight(self) noexcept nogil:
        cdef double total = 0
        cdef Index k
        for k in range(self.n_classes):
            total += self.totals[k]
        return total

    cdef bint has_every_class(self) noexcept nogil:
        cdef Index k
        for k in range(self.n_classes):
            if not self.totals[k] > 0:
                return False
        return True

    cdef double mean_offset(self, Index k) noexcept nogil:
        cdef double total = 0
        cdef Index i
        if self.offset:
            for i in range(self.n_rows):
                total += self.offset[i * self.n_predictors + k] * self.weights_from(i)[0]
        return total / self.total_weight()

    cdef double null_loss(self) noexcept nogil:
        """The entropy of the classes' weights; NaN with an offset, which needs a pass."""
        cdef double loss = 0, total = self.total_weight()
        cdef Index k
        for k in range(self.n_classes):
            loss += self.totals[k] * log(total / self.totals[k])
        return NAN if self.offset else loss

    cdef double sum_losses(
        self, Index first, double* linear, const double* odds, Index count
    ) noexcept nogil:
        """The weighted sum of `linear` + log(1 + `odds`)."""
        cdef Index i
        if not self.weights:
            return block_sum(linear, count) + sum_log1p(odds, count)
        for i in range(count):
            linear[i] += log1p_positive(odds[i])
        return dot(self.weights + first, linear, count)
