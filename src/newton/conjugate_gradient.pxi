# Newton's step from Hessian products, for problems too wide or too nearly separated for L-BFGS.

from libc.math cimport INFINITY, sqrt


cdef class ConjugateGradients(Owner):
    cdef Objective objective
    cdef Penalty penalty
    cdef double* residual
    cdef double* scaled
    cdef double* search
    cdef double* product

    def __cinit__(self, Objective objective, Penalty penalty):
        self.objective, self.penalty = objective, penalty
        self.residual = self.allocate(objective.size)
        self.scaled = self.allocate(objective.size)
        self.search = self.allocate(objective.size)
        self.product = self.allocate(objective.size)

    cdef Index solve(
        self, Metric metric, const double* gradient, const double* face, double reduction,
        double target, Index limit, double* out,
    ) except -1 nogil:
        """Approach -H^-1 gradient over `face` (NULL for all), and return the products it took.

        Stop once the gap has shrunk by `reduction`, or its bound is within `target`.
        """
        cdef Index count, size = self.objective.size
        cdef double norm, previous = INFINITY, first = 0, bound_per_norm = 0, curvature
        clear(out, size)
        clear(self.search, size)
        copy(self.residual, gradient, size)
        for count in range(limit):
            metric.apply(self.residual, self.scaled)
            if face:
                multiply_each(self.scaled, face, size)
            norm = dot(self.residual, self.scaled, size)
            if count == 0 and norm > 0:
                first = norm
                bound_per_norm = metric.bound(self.residual, norm / 2) / norm
            elif norm <= reduction * first or (
                norm * bound_per_norm <= target and metric.bound(self.residual, norm / 2) <= target
            ):
                return count
            combine(self.search, norm / previous, self.search, -1, self.scaled, size)
            self.objective.multiply(self.search, self.product)
            self.penalty.add_ridge(self.search, self.product)
            if face:
                multiply_each(self.product, face, size)
            curvature = dot(self.search, self.product, size)
            if not curvature > 0:  # lost in rounding error, so the metric's word must do
                add_scaled(out, count == 0, self.search, size)
                return count + 1
            add_scaled(out, norm / curvature, self.search, size)
            add_scaled(self.residual, norm / curvature, self.product, size)
            previous = norm
            self.objective.team.check_signals()
        return limit


cdef class ConjugateGradientStep(Step):
    cdef ConjugateGradients solver
    cdef Index n_products

    def __cinit__(self, Objective objective, Penalty penalty, Planner planner):
        self.solver = ConjugateGradients(objective, penalty)

    cdef Habits habits(self) noexcept nogil:
        return Habits(4, 0, 8, False, True)

    cdef bint is_costly(self) noexcept nogil:
        return True

    cdef int begin(self, Point* here, bint resume, bint precise) except -1 nogil:
        self.n_products = 0
        return Step.begin(self, here, resume, precise)

    cdef int propose(
        self, Point* here, double target, double aim, double* direction, Proposal* known
    ) except -1 nogil:
        self.measure_and_review(here, aim, direction, known)
        if known.duality_gap <= aim:
            clear(direction, self.size)
            return 0
        # Solve more exactly as the quadratic model becomes more exact; but come back, at doubling
        # intervals, so that the planner can buy a better metric.
        cdef double reduction = min(0.4, 4 * sqrt(known.decrement / abs(here.value)))
        cdef Index count = self.solver.solve(
            self.metric, here.gradient, NULL, max(reduction, 1e-6), aim / 2,
            min(30 + self.n_products, 2000), direction,
        )
        self.n_products += count
        self.planner.charge(count * self.metric.passes_to_apply * self.objective.costs.gradient)
        known.decrement = max(0.0, -dot(here.gradient, direction, self.size) / 2)
        known.bound = max(known.bound, known.decrement)
        known.trusted &= self.objective.damping == 0
        return 0
