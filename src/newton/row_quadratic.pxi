# The model with the Hessian left as the rows' curvature. Faces are solved by conjugate gradients.


cdef class RowQuadratic(Quadratic):
    cdef DiagonalMetric diagonal
    cdef ConjugateGradients solver
    cdef Design design  # None if the rows are elsewhere
    cdef Family family
    cdef Buffer rows
    cdef double* move
    cdef double* image
    cdef Index n_products

    def __cinit__(self, Objective objective, Penalty penalty, Planner planner):
        self.diagonal = DiagonalMetric(objective, penalty)
        self.solver = ConjugateGradients(objective, penalty)
        self.move, self.image = self.allocate(self.size), self.allocate(self.size)
        self.settled, self.max_rounds, self.max_faces = 1e-2, 2, 1
        if isinstance(objective, LocalObjective):
            self.design = (<LocalObjective>objective).design
            self.family = (<LocalObjective>objective).family

    cdef int renew(self, double scale) except -1 nogil:
        if self.design is None:
            with gil:
                raise NotImplementedError(
                    f"l1 and bounds on Dask data are limited to {MAX_FACTORED:,} parameters"
                )
        self.design.index_columns()
        self.planner.charge(self.objective.costs.gradient)
        return self.diagonal.renew(Request(MOMENTS, INFINITY, False, False), scale)

    cdef double bound(self, Point* here, double decrement) noexcept nogil:
        """Conjugate gradients may miss a flat direction, so the KKT conditions must nearly hold.

        A violation v counts as under a ridge of l1 / |w|, which is as steep as the lasso at w.
        """
        cdef double stake = 0, count = 0, total = 0, violation, ridge
        cdef Index j, first
        for j in range(self.size):
            stake += self.penalty.l1[j] * fabs(here.w[j])
            count += self.penalty.l1[j] * here.w[j] != 0
        for j in range(self.size):
            first = j - j % self.objective.width
            violation = self.penalty.violation(
                j, here.w[j], here.gradient[j] - self.diagonal.means[j] * here.gradient[first]
            )
            if violation and j > first:
                ridge = self.penalty.l2[j] + self.penalty.l1[j] ** 2 * (count + 1) / (
                    stake + decrement
                )
                ridge = ridge if ridge > 0 else self.diagonal.variances[j] / DIAGONAL_DISTRUST
                total += violation * violation / (2 * ridge) if ridge > 0 else 0
        return max(MAX_INFLATION * decrement, total)

    cdef int multiply(self, const double* v, double* out) except -1 nogil:
        self.objective.multiply(v, out)
        self.penalty.add_ridge(v, out)
        return 0

    cdef double sweep(self, double* w, double* gradient, bint briefly) except? -1 nogil:
        cdef Index k
        copy(self.move, w, self.size)
        for k in range(self.objective.n_scores):
            self.sweep_score(k, w, gradient)
        self.planner.charge(self.objective.costs.gradient)
        combine(self.move, 1, w, -1, self.move, self.size)
        self.multiply(self.move, self.image)
        cdef double change = (
            dot(self.move, gradient, self.size) + dot(self.move, self.image, self.size) / 2
        )
        add_scaled(gradient, 1, self.image, self.size)
        combine(self.move, -1, self.move, 0, self.move, self.size)
        change -= self.penalty.l1_change(w, self.move)
        return self.penalty.shift_to_medians(w) - change

    cdef int sweep_score(self, Index k, double* w, const double* gradient) except -1 nogil:
        """Twice the classes' diagonal blocks bound the Hessian, so each can be swept alone."""
        cdef Index i, j, n = self.design.n_rows, first = k * self.objective.width
        cdef double* weights = reserve(self, &self.rows, 2 * n)
        cdef double* pulls = weights + n  # each row's weight times the move of its score
        cdef double safety = 1 if self.objective.n_scores == 1 else 2
        cdef double total = safety * self.diagonal.variances[first]
        cdef double shift = 0, mean, slope, curvature, new
        cdef Column column
        for i from 0 <= i < n by MAX_BLOCK:
            self.family.curvature(k, k, i, min(MAX_BLOCK, n - i), weights + i)
        clear(pulls, n)
        for j in range(first + 1, first + self.objective.width):
            mean = self.diagonal.means[j]
            if self.stays(j, w[j], gradient[j] - mean * gradient[first]):
                continue
            column = self.design.column(j - first - 1)
            slope = gradient[j] - mean * (gradient[first] + shift * total) + pull_on(column, pulls)
            curvature = safety * self.diagonal.variances[j] + self.penalty.l2[j]
            new = self.penalty.best_coordinate(j, w[j], slope, curvature)
            if new != w[j]:
                pull_rows(pulls, safety * (new - w[j]), weights, column)
                shift += mean * (new - w[j])
                w[j] = new
            if j % 256 == 0:
                self.objective.team.check_signals()
        if self.penalty.free[first] and total > 0:
            w[first] -= shift + gradient[first] / total
        return 0

    cdef int solve_face(
        self, const double* slopes, const double* face, double reduction, double* out
    ) except -1 nogil:
        cdef Index count = self.solver.solve(
            self.diagonal, slopes, face, reduction, 0, min(15 + self.n_products // 4, 500), out
        )
        self.n_products += count
        return False


cdef inline double pull_on(Column column, const double* pulls) noexcept nogil:
    if column.rows:
        return sparse_dot(column.values, column.rows, column.count, pulls)
    return dot(column.values, pulls, column.count)


cdef void pull_rows(
    double* pulls, double move, const double* weights, Column column
) noexcept nogil:
    cdef Index k
    if column.rows:
        for k in range(column.count):
            pulls[column.rows[k]] += move * column.values[k] * weights[column.rows[k]]
    else:
        for k in range(column.count):
            pulls[k] += move * column.values[k] * weights[k]
