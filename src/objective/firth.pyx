"""Firth's (1993) objective: the binomial loss less half the log determinant of its Hessian."""

cimport numpy as cnp
from libc.math cimport INFINITY, NAN, isnan, log

from ..linalg.cholesky cimport Cholesky, Factor, factor_workspace, place_factor, solve_upper
from ..linalg.products cimport row_of
from ..linalg.vectors cimport clear, copy
from ..platform cimport Index
from ..runtime.memory cimport data_of
from .objective cimport FULL, Audit, Objective, Request

# Speed
cdef const double GRAMS_PER_EVALUATION = 3  # the Hessian, and the leverages at twice that
cdef const double EVALUATIONS_PER_RENEWAL = 3  # a renewal is free, but loses what L-BFGS has learnt


cdef class FirthObjective(Objective):
    """The determinant is over the parameters marked in `included`.

    The loss is shifted by a constant, the first determinant met, so as not to depend on units.
    The plain Hessian stands in for the curvature, and quasi-Newton updates correct it.
    """

    cdef Objective plain
    cdef Cholesky cholesky
    cdef Factor factor
    cdef const char* included
    cdef double* information
    cdef double* w_and_root
    cdef double first_half_log_det
    cdef readonly double n_uncertain  # rows, at the last point

    def __init__(self, Objective plain not None, included):
        cdef Index size = plain.layout.size
        self.plain, self.family = plain, plain.family
        self.layout, self.team = plain.layout, plain.team
        self.included = <char*>data_of(self.keep(included), size, cnp.NPY_BOOL)
        self.total_weight = plain.total_weight
        self.costs = plain.costs
        self.costs.gradient += GRAMS_PER_EVALUATION * self.costs.n_rows * self.costs.row.exact_gram
        self.costs.row.gram = EVALUATIONS_PER_RENEWAL * self.costs.gradient / self.costs.n_rows
        self.costs.row.exact_gram = self.costs.row.gram
        self.cholesky = Cholesky(self.team)
        self.factor = place_factor(self.allocate(factor_workspace(size)), size)
        self.information = self.allocate(size * size)
        self.w_and_root = self.allocate((size + 1) * size)
        self.first_half_log_det = NAN

    cdef double evaluate(self, const double* w, double* gradient) except? -1 nogil:
        cdef double loss = self.plain.evaluate(w, gradient), half_log_det = 0
        cdef double* row
        cdef Index i, j, size = self.layout.size
        self.work.passes += 1
        self.plain.curvature(Request(FULL, INFINITY, False, False), self.information)
        for i in range(size):
            for j in range(i, size):
                row_of(self.factor.upper, i)[j] = (
                    self.information[i * size + j] * self.included[i] * self.included[j]
                )
        self.cholesky.factorise(&self.factor)
        copy(self.w_and_root, w, size)
        for j in range(size):
            row = self.w_and_root + (1 + j) * size
            clear(row, size)
            if self.included[j]:
                half_log_det -= log(self.factor.inverse_pivots[j])
                row[j] = 1
                solve_upper(&self.factor, row, j + 1)
        if half_log_det == INFINITY:  # a pivot vanished, and the determinant with it
            return INFINITY
        if isnan(self.first_half_log_det):
            self.first_half_log_det = half_log_det
        self.n_uncertain = self.plain.add_log_det_gradient(self.w_and_root, gradient)
        return loss - (half_log_det - self.first_half_log_det)

    cdef int curvature(self, Request request, double* out) except -1 nogil:
        if request.structure != FULL:
            return self.plain.curvature(request, out)
        copy(out, self.information, self.curvature_size(FULL))
        return 0

    cdef int multiply(self, const double* v, double* out) except -1 nogil:
        self.work.products += 1
        return self.plain.multiply(v, out)

    cdef int audit(self, const double* moves, bint aged, double light, Audit* out) except -1 nogil:
        """The determinant keeps every row's predictor finite, so there is nothing to find."""
        out[0] = Audit(0, 0, 0)
        return 0

    cdef int guard_against(self, const double* step) except -1 nogil:
        return self.plain.guard_against(step)

    cdef bint is_convex(self) noexcept nogil:
        return False
