"""An objective plus a penalty: what the solver minimises."""

from libc.math cimport INFINITY

from ..linalg.vectors cimport all_finite

cdef const double QUICK_PASS = 1e4  # nanoseconds; too few to look for a signal after each


cdef class Problem:
    def __cinit__(self, Objective objective not None, Penalty penalty not None):
        if penalty.layout.size != objective.layout.size:
            raise ValueError("the objective and the penalty must have the same parameters")
        self.objective, self.penalty = objective, penalty
        self.layout, self.size = objective.layout, objective.layout.size
        self.symmetry = objective.family.symmetry(objective.layout, penalty)

    cdef int evaluate(self, Point* point) except -1 nogil:
        point.value = self.objective.evaluate(point.w, point.gradient) + self.penalty.value(point.w)
        if not all_finite(point.gradient, self.size):
            point.value = INFINITY
        self.penalty.add_ridge(point.w, point.gradient)
        if self.objective.costs.gradient > QUICK_PASS:
            self.objective.team.check_signals()
        return 0

    cdef int multiply(self, const double* v, double* out) except -1 nogil:
        """By the Hessian of the loss and the ridge."""
        self.objective.multiply(v, out)
        self.penalty.add_ridge(v, out)
        return 0

    cdef void make_feasible(self, double* w) noexcept nogil:
        self.symmetry.least_ridge(w)
        self.penalty.project(w)

    cdef void write_null_model(self, double* w) noexcept nogil:
        """Or the nearest thing that the penalty allows."""
        cdef Index k, j
        self.objective.write_null_model(w)
        for k in range(self.layout.n_predictors):
            j = self.layout.intercept(k)
            w[j] = w[j] if self.penalty.free[j] else 0
        self.make_feasible(w)
