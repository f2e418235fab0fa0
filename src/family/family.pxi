# A family turns a block's scores into loss and residuals, and remembers each row's curvature.

from libc.math cimport NAN, log

cdef double DAMPED_MARGIN = 8  # nearer rows have curvature enough of their own


cdef inline double damped(double margin, double wrong, double barrier) noexcept nogil:
    """The least IRLS weight, under damping, of a row this far from having any.

    Its `wrong` share gets wrong / margin, under which Newton's step just brings it back. The rest
    gets barrier / margin^2, but no more than a bound on its loss would (Jaakkola and Jordan 2000).
    """
    return max(wrong, min(barrier / margin, 1.0)) / margin if margin > DAMPED_MARGIN else 0


cdef class Family(Owner):
    cdef readonly Index n_rows, n_scores
    cdef const double* weights  # NULL for all ones
    cdef const double* offset  # NULL for none; else a row of scores for each row
    cdef double* totals  # the weight of each class
    cdef Index n_classes
    cdef double* cache  # what the curvature at the last scores is computed from

    # While fitting, a row counts as at least this curved for each unit of its residual. Otherwise
    # a row far on the wrong side would pull with no curvature to scale the step.
    cdef double least_curvature
    cdef double damping  # see `damped`

    cdef int set_up(self, Index n_rows, Index n_classes, weights, offset) except -1:
        self.keep((weights, offset))
        self.n_rows = n_rows
        self.n_classes = n_classes
        self.weights = doubles_of(weights, n_rows)
        self.offset = doubles_of(offset, n_rows * self.n_scores)
        self.totals = self.allocate(n_classes)
        return 0

    @property
    def class_weights(self):
        result = new_array(self.n_classes)
        copy(doubles_of(result, self.n_classes), self.totals, self.n_classes)
        return result

    cdef inline const double* weights_from(self, Index first) noexcept nogil:
        return self.weights + first if self.weights else ONES

    cdef void move(self, Index shift, Index n_rows) noexcept nogil:
        """Stand for `n_rows` rows that begin `shift` rows further on in the same arrays."""
        self.n_rows = n_rows
        if self.weights:
            self.weights += shift
        if self.offset:
            self.offset += shift * self.n_scores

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
        for i in range(self.n_rows if self.offset else 0):
            total += self.offset[i * self.n_scores + k] * (self.weights[i] if self.weights else 1)
        return total / self.total_weight()

    cdef double null_loss(self) noexcept nogil:
        """The entropy of the classes' weights; NaN with an offset, which needs a pass."""
        cdef double loss = 0, total = self.total_weight()
        cdef Index k
        for k in range(self.n_classes):
            loss += self.totals[k] * log(total / self.totals[k])
        return NAN if self.offset else loss

    cdef double null_score(self, Index k) noexcept nogil:
        """Score k of the model with only intercepts."""
        return 0

    cdef double evaluate(self, Index first, Matrix scores) noexcept nogil:
        """Return the block's loss, and replace its scores by the loss's derivatives."""
        return 0

    cdef inline double sum_losses(
        self, Index first, double* linear, const double* odds, Index count
    ) noexcept nogil:
        """The weighted sum of `linear` + log(1 + `odds`)."""
        cdef Index i
        if not self.weights:
            return block_sum(linear, count) + sum_log1p(odds, count)
        for i in range(count):
            linear[i] += log1p_positive(odds[i])
        return dot(self.weights + first, linear, count)

    cdef void apply_curvature(self, Index first, Matrix scores) noexcept nogil:
        """Multiply each row's scores by its second derivatives."""

    cdef void curvature(
        self, Index k, Index other, Index first, Index count, double* out
    ) noexcept nogil:
        """The size of each row's second derivative with respect to two scores."""

    cdef void rarity(self, Index first, Index count, double* out) noexcept nogil:
        """Each row's share of its class's weight."""

    cdef void measure_from_own_class(self, Index first, Matrix change) noexcept nogil:
        """Remove from a change in scores the part that changes no probability."""
