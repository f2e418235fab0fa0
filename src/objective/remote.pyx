"""An objective whose rows are elsewhere, and whose sums arrive through Python."""

from libc.math cimport INFINITY

from ..design.design cimport RowCosts
from ..family.family cimport Family
from ..layout cimport Layout
from ..linalg.vectors cimport add_scaled, copy
from ..platform cimport Index
from ..runtime.memory cimport doubles_of, new_array
from ..runtime.team cimport Team
from .objective cimport DIAGONAL, Audit, Objective, Request

# Speed
cdef const double ROUND_TRIP = 5e7  # nanoseconds
cdef const double READING_COST = 30  # times a row's products: partitions may be read each round


cdef class RemoteObjective(Objective):
    """`sums` has the Python methods of an Objective, and `row_costs` is a LocalObjective's.

    `summary` is a family whose few rows give each class its weight, and have the mean offset.
    """

    cdef object sums

    def __init__(self, sums, Family summary not None, centre, double n_rows, RowCosts row_costs):
        self.sums, self.family, self.team = sums, summary, Team(0)
        self.layout = Layout(summary.n_predictors, centre, summary.n_own)
        self.total_weight = summary.total_weight()
        self.costs.n_rows, self.costs.sampling_yield = n_rows, 1
        self.costs.row, self.costs.bytes = row_costs, INFINITY
        self.costs.gradient = ROUND_TRIP + n_rows * row_costs.products * READING_COST

    cdef object sent(self, const double* values, Index size):
        array = new_array(size)
        copy(doubles_of(array, size), values, size)
        return array

    cdef double evaluate(self, const double* w, double* gradient) except? -1 nogil:
        self.work.passes += 1
        with gil:
            loss, result = self.sums.loss_gradient(self.sent(w, self.layout.size), self.tails)
            copy(gradient, doubles_of(result, self.layout.size), self.layout.size)
            return loss

    cdef int multiply(self, const double* v, double* out) except -1 nogil:
        self.work.products += 1
        with gil:
            result = self.sums.hessian_product(self.sent(v, self.layout.size))
            copy(out, doubles_of(result, self.layout.size), self.layout.size)
        return 0

    cdef int curvature(self, Request request, double* out) except -1 nogil:
        cdef Index size = self.curvature_size(request.structure)
        self.work.hessians += request.structure != DIAGONAL
        with gil:
            result = self.sums.hessian(<int>request.structure)
            copy(out, doubles_of(result, size), size)
        return 0

    cdef int audit(self, const double* moves, bint aged, double light, Audit* out) except -1 nogil:
        with gil:
            sent = self.sent(moves, (3 if aged else 1) * self.layout.size)
            out.drift, out.reach, out.lost = self.sums.audit_rows(sent, light)
        return 0

    cdef int guard_against(self, const double* step) except -1 nogil:
        return 0

    cdef bint is_convex(self) noexcept nogil:
        return True

    cdef double add_log_det_gradient(self, const double* w_and_root, double* out) except -1 nogil:
        cdef Index size = (self.layout.size + 1) * self.layout.size
        with gil:
            n_uncertain, result = self.sums.log_det_gradient(self.sent(w_and_root, size))
            add_scaled(out, 1, doubles_of(result, self.layout.size), self.layout.size)
            return n_uncertain
