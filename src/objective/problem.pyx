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
        self.is_estimate = self.estimates and self.surrogate.anchored
        if self.surrogate is None:
            return penalise(self, point, self.objective.evaluate(point.w, point.gradient))
        if self.is_estimate:
            return penalise(self, point, self.surrogate.estimate(point.w, point.gradient))
        return penalise(self, point, self.surrogate.evaluate(point.w, point.gradient))

    cdef int confirm(self, Point* point) except -1 nogil:
        """Make the last evaluation exact. Return 1 if estimates had led astray, and the point has
        gone back to the last that was exact."""
        if not self.is_estimate:
            return 0
        cdef double loss = self.surrogate.confirm(point.w, point.gradient)
        self.is_estimate = False
        if self.surrogate.anchored:
            return penalise(self, point, loss)
        self.forgo_surrogate()
        self.evaluate(point)
        return 1

    cdef int forgo_surrogate(self) except -1 nogil:
        self.estimates = self.multiplies_roughly = False
        if self.surrogate is not None:
            with gil:
                self.surrogate = None
        return 0

    cdef int multiply(self, const double* v, double* out) except -1 nogil:
        """By the Hessian of the loss and the ridge."""
        if self.multiplies_roughly:
            self.surrogate.multiply(v, out)
        else:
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


cdef int penalise(Problem problem, Point* point, double loss) except -1 nogil:
    point.value = loss + problem.penalty.value(point.w)
    if not all_finite(point.gradient, problem.size):
        point.value = INFINITY
    problem.penalty.add_ridge(point.w, point.gradient)
    if problem.objective.costs.gradient > QUICK_PASS:
        problem.objective.team.check_signals()
    return 0
