# L-BFGS with the metric as its initial matrix. With a fresh, full Hessian this is Newton's step.

cdef enum:
    HISTORY = 24


cdef class QuasiNewtonStep(Step):
    # For each remembered step: the change in w, in the gradient, and in the metric's image of it.
    cdef double* history
    cdef double* scaled  # the metric's image of the latest gradient
    cdef double[HISTORY] curvatures
    cdef Index depth, n_learnt
    cdef double trouble  # steps so far; those cut short count for many
    cdef bint pending  # the latest entry still lacks its image

    def __cinit__(self, Objective objective, Penalty penalty, Planner planner):
        cdef double affordable = max(4, objective.costs.gradient / self.size / 8)  # beside a pass
        self.depth = HISTORY
        if affordable < HISTORY and not planner.exact_is_cheap():
            self.depth = <Index>affordable
        self.scaled = self.allocate((3 * self.depth + 1) * self.size)
        self.history = self.scaled + self.size

    cdef inline double* entry(self, Index step, int kind) noexcept nogil:
        return self.history + (step % self.depth * 3 + kind) * self.size

    cdef Habits habits(self) noexcept nogil:
        return Habits(4, 0, 20, not self.penalty.has_unpenalised, True)

    cdef int begin(self, Point* here, bint resume, bint precise) except -1 nogil:
        self.trouble = 0
        return Step.begin(self, here, resume, precise)

    cdef int renew(self, Point* here) except -1 nogil:
        self.n_learnt = self.pending = 0
        return Step.renew(self, here)

    cdef int learn(self, Point* old, Point* new, double length) except -1 nogil:
        cdef double* move = self.entry(self.n_learnt, 0)
        cdef double* change = self.entry(self.n_learnt, 1)
        combine(move, 1, new.w, -1, old.w, self.size)
        combine(change, 1, new.gradient, -1, old.gradient, self.size)
        cdef double curvature = dot(move, change, self.size)
        if curvature > 0:
            copy(self.entry(self.n_learnt, 2), self.scaled, self.size)
            self.curvatures[self.n_learnt % self.depth] = self.conjugate(move, change, curvature)
            self.n_learnt += 1
        else:
            self.n_learnt = 0
        self.pending = curvature > 0
        self.trouble += 1 if length >= 0.3 else 25 if length > 1e-4 else 100
        return 0

    cdef double conjugate(self, double* move, double* change, double curvature) noexcept nogil:
        """Take the last entry's share out of the new one, and return the curvature that is left.

        On a quadratic, that gives the steps of conjugate gradients without exact line searches.
        """
        cdef Index last = self.n_learnt - 1
        if last < 0:
            return curvature
        cdef double before = self.curvatures[last % self.depth]
        cdef double a = dot(move, self.entry(last, 1), self.size)
        cdef double b = dot(change, self.entry(last, 0), self.size)
        cdef double left = curvature - a * b / before
        if not ((a - b) * (a - b) < 0.03 * left * before and left > 1e-3 * curvature):
            return curvature
        add_scaled(move, -a / before, self.entry(last, 0), self.size)
        add_scaled(change, -b / before, self.entry(last, 1), self.size)
        # The image's slot still holds what is to be subtracted from the next one.
        add_scaled(self.entry(last + 1, 2), b / before, self.entry(last, 2), self.size)
        return left

    cdef bint is_struggling(self) noexcept nogil:
        return self.trouble > 120

    cdef bint takes_damping(self) noexcept nogil:
        return self.planner.is_insisting()

    cdef bint is_costly(self) noexcept nogil:
        return self.planner.is_fresh() and (
            self.planner.cost(self.planner.current()) > 2 * self.objective.costs.gradient
        )

    cdef int propose(
        self, Point* here, double target, double aim, double* direction, Proposal* known
    ) except -1 nogil:
        cdef double* image
        self.measure_and_review(here, aim, self.scaled, known)
        if self.pending:
            image = self.entry(self.n_learnt - 1, 2)
            combine(image, 1, self.scaled, -1, image, self.size)
            self.pending = False
        self.two_loops(here.gradient, direction)
        known.exact = self.planner.is_whole()
        # A sample may lack an extreme row, until a step has put it to the test.
        known.second_order = known.exact or (self.detail == FULL and not known.fresh)
        known.decrement = max(0.0, -dot(here.gradient, direction, self.size) / 2)
        known.bound = max(known.bound, MAX_INFLATION * known.decrement)
        return 0

    cdef void two_loops(self, const double* gradient, double* direction) noexcept nogil:
        cdef Index i, size = self.size, last = self.n_learnt - 1
        cdef Index first = max(0, self.n_learnt - self.depth)
        cdef double[HISTORY] shares
        cdef double share, scale = 1
        copy(direction, gradient, size)
        for i in range(last, first - 1, -1):
            share = dot(self.entry(i, 0), direction, size) / self.curvatures[i % self.depth]
            add_scaled(direction, -share, self.entry(i, 1), size)
            shares[i % self.depth] = share
        if self.n_learnt:
            share = dot(self.entry(last, 1), self.entry(last, 2), size)
            scale = self.curvatures[last % self.depth] / share if share > 0 else 1
        # The metric is linear, so the images already known give its image of what is left.
        combine(direction, -scale, self.scaled, 0, self.scaled, size)
        for i in range(first, last + 1):
            add_scaled(direction, scale * shares[i % self.depth], self.entry(i, 2), size)
        for i in range(first, last + 1):
            share = dot(self.entry(i, 1), direction, size) / self.curvatures[i % self.depth]
            add_scaled(direction, -shares[i % self.depth] - share, self.entry(i, 0), size)
