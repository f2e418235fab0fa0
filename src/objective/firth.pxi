# Firth's objective: the binomial loss less half the log determinant of its Hessian.

from libc.math cimport INFINITY, NAN, isnan, log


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
    cdef readonly double n_loose  # rows, at the last point

    def __init__(self, Objective plain not None, included):
        self.plain = plain
        self.set_up(1, plain.centre, plain.team)
        self.included = <char*>data_of(self.keep(included), self.size, cnp.NPY_BOOL)
        self.total_weight = plain.total_weight
        self.costs = plain.costs
        self.costs.gradient += 3 * self.costs.n_rows * self.costs.row.exact_gram
        self.costs.row.gram = 3 * self.costs.gradient / self.costs.n_rows
        self.costs.row.exact_gram = self.costs.row.gram
        self.cholesky = Cholesky(self.team)
        self.factor = place_factor(self.allocate(factor_room(self.size)), self.size)
        self.information = self.allocate(self.size * self.size)
        self.w_and_root = self.allocate((self.size + 1) * self.size)
        self.first_half_log_det = NAN

    cdef double evaluate(self, const double* w, double* gradient) except? -1 nogil:
        cdef double loss = self.plain.evaluate(w, gradient), half_log_det = 0
        cdef double* row
        cdef Index i, j
        self.work.passes += 1
        self.plain.curvature(Request(FULL, INFINITY, False, False), self.information)
        for i in range(self.size):
            for j in range(i, self.size):
                row_of(self.factor.upper, i)[j] = (
                    self.information[i * self.size + j] * self.included[i] * self.included[j]
                )
        self.cholesky.factorise(&self.factor)
        copy(self.w_and_root, w, self.size)
        for j in range(self.size):
            row = self.w_and_root + (1 + j) * self.size
            clear(row, self.size)
            if self.included[j]:
                half_log_det -= log(self.factor.inverse_pivots[j])
                row[j] = 1
                solve_upper(&self.factor, row, j + 1)
        if half_log_det == INFINITY:  # a pivot vanished, and the determinant with it
            return INFINITY
        if isnan(self.first_half_log_det):
            self.first_half_log_det = half_log_det
        self.n_loose = self.plain.add_firth_gradient(self.w_and_root, gradient)
        return loss - (half_log_det - self.first_half_log_det)

    cdef int curvature(self, Request request, double* out) except -1 nogil:
        if request.detail != FULL:
            return self.plain.curvature(request, out)
        copy(out, self.information, self.size * self.size)
        return 0

    cdef int multiply(self, const double* v, double* out) except -1 nogil:
        self.work.products += 1
        return self.plain.multiply(v, out)

    cdef bint is_convex(self) noexcept nogil:
        return False

    cdef double null_score(self, Index k) noexcept nogil:
        return self.plain.null_score(k)
