# An objective whose rows are elsewhere, and whose sums arrive through Python.

cdef double ROUND_TRIP = 5e7  # nanoseconds


cdef class RemoteObjective(Objective):
    """`sums` has the Python methods of an Objective; `row_costs` is a LocalObjective's."""

    cdef object sums
    cdef double null_value
    cdef const double* null_scores

    def __init__(
        self, sums, centre, null_scores, double n_rows, double total_weight, RowCosts row_costs
    ):
        self.sums = sums
        self.set_up(len(null_scores), centre, Team(0))
        self.null_scores = doubles_of(self.keep(null_scores), self.n_scores)
        self.total_weight = total_weight
        self.costs.n_rows, self.costs.uptake = n_rows, 1
        self.costs.row, self.costs.bytes = row_costs, INFINITY
        self.null_value = sums.null_loss()
        # Partitions may be read afresh each round, so a pass costs as much as a Hessian of this
        # many columns.
        self.costs.gradient = ROUND_TRIP + n_rows * row_costs.products * 30

    cdef object sent(self, const double* values, Index size):
        array = new_array(size)
        copy(doubles_of(array, size), values, size)
        return array

    cdef double evaluate(self, const double* w, double* gradient) except? -1 nogil:
        self.work.passes += 1
        with gil:
            loss, result = self.sums.loss_gradient(self.sent(w, self.size), self.damping)
            copy(gradient, doubles_of(result, self.size), self.size)
            return loss

    cdef int multiply(self, const double* v, double* out) except -1 nogil:
        self.work.products += 1
        with gil:
            result = self.sums.hessian_product(self.sent(v, self.size))
            copy(out, doubles_of(result, self.size), self.size)
        return 0

    cdef int curvature(self, Request request, double* out) except -1 nogil:
        cdef Index size = self.curvature_size(request.detail)
        self.work.hessians += request.detail != MOMENTS
        with gil:
            result = self.sums.hessian(<int>request.detail)
            copy(out, doubles_of(result, size), size)
        return 0

    cdef int audit(self, const double* moves, bint aged, double faint, Audit* out) except -1 nogil:
        with gil:
            sent = self.sent(moves, (3 if aged else 1) * self.size)
            out.drift, out.reach, out.lost = self.sums.audit_rows(sent, faint)
        return 0

    cdef double null_loss(self) noexcept nogil:
        return self.null_value

    cdef double add_firth_gradient(self, const double* w_and_root, double* out) except -1 nogil:
        cdef Index size = (self.size + 1) * self.size
        with gil:
            n_loose, result = self.sums.firth_gradient(self.sent(w_and_root, size))
            add_scaled(out, 1, doubles_of(result, self.size), self.size)
            return n_loose

    cdef double null_score(self, Index k) noexcept nogil:
        return self.null_scores[k]
