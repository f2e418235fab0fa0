# Approximations of the penalised Hessian that are cheap to invert.

from libc.math cimport INFINITY, sqrt

# Anything short of the full Hessian can overstate the curvature without limit, along a combination
# that it cannot see, so only the duality gap ends such a fit. Two margins are not proved:
# where a column has no penalty and the full Hessian is too large, there is no gap to be had,
cdef double DIAGONAL_DISTRUST = 1e6
# and the gap leaves out the intercepts, whose curvature is overstated if two classes move together.
cdef double INTERCEPT_DISTRUST = 1e3

cdef double EPSILON = 2.0 ** -53
cdef double LEAST_SINGLE_EIGENVALUE = 1e-5  # well above the rounding error of float32 products


cdef class Metric(Owner):
    cdef Objective objective
    cdef Penalty penalty
    cdef Buffer curvature
    cdef double passes_to_apply
    cdef bint full_rank  # no free parameter depends on the others

    def __cinit__(self, Objective objective, Penalty penalty):
        self.objective, self.penalty = objective, penalty

    cdef int renew(self, Request request, double scale) except -1 nogil:
        """Take the curvature at the objective's point, where it is `scale`; return its Flaw."""
        return SOUND

    cdef bint apply(self, const double* gradient, double* out) noexcept nogil:
        """Return whether there was a real slope at a pivot that is lost in rounding error."""
        return False

    cdef double bound(self, const double* gradient, double gap) noexcept nogil:
        """How far above the minimum a point can be, if the metric puts it `gap` above."""
        return INFINITY

    cdef double duality_gap(self, const double* gradient, double bound) noexcept nogil:
        """Given the `bound` that this metric put on the same gradient."""
        return INFINITY if self.penalty.has_unpenalised else bound

    cdef double rounding(self, const double* w) noexcept nogil:
        """See Proposal. It only matters where columns cancel, which only a full Hessian can see."""
        return 0

    cdef void write_probe(self, double* out) noexcept nogil:
        """A generic move, with a curvature of about 1 along each of the metric's axes."""
        clear(out, self.objective.size)

    cdef double* fetch(self, Request request) except NULL nogil:
        return fetch_curvature(self, self.objective, request, &self.curvature)


cdef double* fetch_curvature(
    Owner owner, Objective objective, Request request, Buffer* buffer
) except NULL nogil:
    cdef Index size = objective.curvature_size(request.detail)
    objective.curvature(request, reserve(owner, buffer, size))
    if not request.single and not all_finite(buffer.data, size):
        with gil:
            raise OverflowError("the Hessian overflowed")
    return buffer.data


cdef double bound_by_ridge(Penalty penalty, const double* gradient, double gap) noexcept nogil:
    if penalty.has_unpenalised:
        return DIAGONAL_DISTRUST * gap
    return max(penalty.ridge_bound(gradient), INTERCEPT_DISTRUST * gap)


cdef inline double random_sign(Index i) noexcept nogil:
    return 1.0 if scatter(i * i + 1) < 0.5 else -1.0


cdef inline Matrix by_score(Objective objective, double* parameters) noexcept nogil:
    return matrix(parameters, objective.n_scores, objective.width, objective.width)


cdef Flaw find_flaw(Factor* factor, bint single) noexcept nogil:
    cdef Index j
    for j in range(factor.upper.rows):
        if not (1e-15 if single else 0) < factor.norms[j] < INFINITY:
            return MISSING if factor.norms[j] == 0 else SINGULAR
    if single:
        return SOUND if least_eigenvalue(factor) > LEAST_SINGLE_EIGENVALUE else SINGULAR
    return SOUND if factor.least_pivot > 0 else SINGULAR


cdef class DiagonalMetric(Metric):
    """Each column's variance, once the intercept has been eliminated."""

    cdef double* means  # in an intercept's slot, 0
    cdef double* variances
    cdef double* inverses
    cdef double* inverse_floors

    def __cinit__(self, Objective objective, Penalty penalty):
        self.means = self.allocate(objective.size)
        self.variances = self.allocate(objective.size)
        self.inverses = self.allocate(objective.size)
        self.inverse_floors = self.allocate(objective.size)

    cdef int renew(self, Request request, double scale) except -1 nogil:
        cdef Index j, k, width = self.objective.width
        cdef const double* moments = self.fetch(request)
        cdef double share
        for k from 0 <= k < self.objective.size by width:
            share = self.penalty.free[k] / moments[0] if moments[0] > 0 else 0
            for j in range(width):
                self.means[k + j] = share * moments[j]
                self.variances[k + j] = max(
                    moments[width + j] - share * moments[j] * moments[j], 1e-12 * moments[width + j]
                )
            self.means[k], self.variances[k] = 0, moments[0]
            moments += 2 * width
        self.invert()
        return SOUND

    cdef void invert(self) noexcept nogil:
        # With few rows for each column, most eigenvalues are about l2, and to scale by the true
        # diagonal would scatter that cluster.
        cdef double emphasis = 15 if 2 * self.objective.width > self.objective.costs.n_rows else 1
        cdef double variance, l2, floor
        cdef Index j
        for j in range(self.objective.size):
            variance, l2 = self.variances[j], self.penalty.l2[j]
            floor = l2 if l2 > 0 else variance / DIAGONAL_DISTRUST
            self.inverses[j] = self.penalty.free[j] / (variance + emphasis * l2) if floor > 0 else 0
            self.inverse_floors[j] = 1 / floor if floor > 0 else 0
        for j from 0 <= j < self.objective.size by self.objective.width:
            self.inverse_floors[j] = self.inverses[j] * (
                MAX_INFLATION if self.objective.n_scores == 1 else INTERCEPT_DISTRUST
            )

    cdef bint apply(self, const double* gradient, double* out) noexcept nogil:
        cdef const double* means = self.means
        cdef const double* inverses = self.inverses
        cdef Index j, k, width = self.objective.width
        cdef double first
        for k from 0 <= k < self.objective.size by width:
            first = gradient[k]
            for j in range(k, k + width):
                out[j] = (gradient[j] - first * means[j]) * inverses[j]
            out[k] -= dot(means + k, out + k, width)
        self.penalty.recentre(out)
        return False

    cdef double bound(self, const double* gradient, double gap) noexcept nogil:
        """The duality gap, where there is an L2 penalty."""
        cdef double[MAX_BLOCK] squares
        cdef double total = 0, slope
        cdef Index i, j, k, count, width = self.objective.width
        for k from 0 <= k < self.objective.size by width:
            for j from k <= j < k + width by MAX_BLOCK:
                count = min(MAX_BLOCK, k + width - j)
                for i in range(count):
                    slope = gradient[j + i] - gradient[k] * self.means[j + i]
                    squares[i] = slope * slope
                total += dot(squares, self.inverse_floors + j, count)
        return total / 2

    cdef void write_probe(self, double* out) noexcept nogil:
        cdef Index j
        for j in range(self.objective.size):
            out[j] = random_sign(j) * sqrt(self.inverses[j])


cdef class CholeskyMetric(Metric):
    """Factors of the full Hessian or of each class's block, over the free parameters."""

    cdef Factoriser factoriser
    cdef Solves solves
    cdef Index n_blocks, order
    cdef Factor* factors
    cdef Index* members  # `order` places for each block
    cdef double* work
    cdef Buffer room

    def __cinit__(self, Objective objective, Penalty penalty):
        self.factoriser = Factoriser(objective, penalty)
        self.factoriser.recentres = True
        self.solves = Solves(objective.team) if objective.n_scores > 1 else None
        self.work = self.allocate(
            2 * objective.size + objective.n_scores * sizeof(Factor) // sizeof(double)
        )
        self.members = <Index*>(self.work + objective.size)
        self.factors = <Factor*>(self.work + 2 * objective.size)

    cdef int renew(self, Request request, double scale) except -1 nogil:
        cdef const double* hessian = self.fetch(request)
        cdef Flaw flaw = SOUND
        cdef Index block
        self.n_blocks = 1 if request.detail == FULL else self.objective.n_scores
        self.order = self.objective.size // self.n_blocks
        self.passes_to_apply = self.objective.size * self.order / self.objective.costs.gradient / 2
        reserve(self, &self.room, self.n_blocks * factor_room(self.order))
        for block in range(self.n_blocks):
            self.gather(block, hessian + block * self.order * self.order)
            self.factoriser.factorise_hessian(
                &self.factors[block], self.members + block * self.order, request.refined, scale
            )
            flaw = flaw or find_flaw(&self.factors[block], request.single)
        self.full_rank = (
            request.detail == FULL and not flaw and self.factors[0].least_pivot > 1e3 * DEPENDENT
        )
        return flaw

    cdef Index reference_class(self, const double* hessian) noexcept nogil:
        """The loss sees only differences between classes, so hold the heaviest still."""
        cdef Index k, best = 0, step = self.objective.width * (self.order + 1)
        if self.order == self.objective.width:
            return -1
        for k in range(self.objective.n_scores):
            if hessian[k * step] > hessian[best * step]:
                best = k
        return best

    cdef int gather(self, Index block, const double* hessian) except -1 nogil:
        cdef Index a, b, j, k, count = 0, start = block * self.order, width = self.objective.width
        cdef Index reference = self.reference_class(hessian)
        cdef Index* members = self.members + start
        cdef Index* places = <Index*>self.work
        cdef double* row
        for j in range(self.order):
            if self.penalty.free[start + j] and not (
                reference >= 0 and j // width == reference and self.penalty.floating[j % width]
            ):
                members[count], places[j] = j, count
                count += 1
        self.factors[block] = place_factor(self.room.data + block * factor_room(self.order), count)
        for a in range(count):
            j = members[a]
            row = row_of(self.factors[block].upper, a)
            for b in range(a, count):
                row[b] = hessian[j * self.order + members[b]]
            row[a] += self.penalty.l2[j]
            self.factors[block].ridges[a] = self.penalty.l2[j]
            # Recentring shares a move among the classes, which lightens its penalty.
            if reference >= 0 and self.penalty.floating[j % width]:
                for k from j <= k < self.order by width:
                    if k // width != reference:
                        row[places[k]] -= self.penalty.l2[j] / self.objective.n_scores
            if a % 256 == 255:
                self.objective.team.check_signals()
        return 0

    cdef bint apply(self, const double* gradient, double* out) noexcept nogil:
        cdef Index a, block, start
        cdef bint blind = False
        for block in range(self.n_blocks):
            start = block * self.order
            for a in range(start, start + self.factors[block].upper.rows):
                self.work[a] = gradient[start + self.members[a]]
        if self.n_blocks == 1:
            blind = solve(self.factors, self.work)
        else:
            self.solves.run(self.factors, self.n_blocks, by_score(self.objective, self.work))
        clear(out, self.objective.size)
        for block in range(self.n_blocks):
            start = block * self.order
            for a in range(start, start + self.factors[block].upper.rows):
                out[start + self.members[a]] = self.work[a]
        self.penalty.recentre(out)
        return blind

    cdef double bound(self, const double* gradient, double gap) noexcept nogil:
        if self.n_blocks == 1:
            return MAX_INFLATION * gap
        return bound_by_ridge(self.penalty, gradient, gap)

    cdef double duality_gap(self, const double* gradient, double bound) noexcept nogil:
        return max(self.penalty.ridge_bound(gradient), bound)

    cdef double rounding(self, const double* w) noexcept nogil:
        cdef double total = 0
        cdef Index a
        for a in range(self.factors.upper.rows if self.n_blocks == 1 else 0):
            total += (w[self.members[a]] * self.factors.norms[a]) ** 2
        return EPSILON * sqrt(total)

    cdef void write_probe(self, double* out) noexcept nogil:
        cdef Index a, block, start
        clear(out, self.objective.size)
        for block in range(self.n_blocks):
            start = block * self.order
            for a in range(self.factors[block].upper.rows):
                self.work[a] = random_sign(start + a)
            solve_upper(&self.factors[block], self.work, self.factors[block].upper.rows)
            for a in range(self.factors[block].upper.rows):
                out[start + self.members[start + a]] = self.work[a]


cdef class PooledMetric(Metric):
    """One factor for every class, scaled to each: it knows the columns' correlation, for less."""

    cdef Cholesky cholesky
    cdef Solves solves
    cdef Factor factor
    cdef double* scales
    cdef double* boosts  # what a light class's intercept, which has no ridge, moves beyond that

    def __cinit__(self, Objective objective, Penalty penalty):
        self.cholesky, self.solves = Cholesky(objective.team), Solves(objective.team)
        self.factor = place_factor(self.allocate(factor_room(objective.width)), objective.width)
        self.scales = self.allocate(2 * objective.n_scores)
        self.boosts = self.scales + objective.n_scores
        self.passes_to_apply = objective.size * objective.width / objective.costs.gradient / 3

    cdef int renew(self, Request request, double scale) except -1 nogil:
        cdef Index j, k, width = self.objective.width, count = self.objective.n_scores
        cdef const double* pooled = self.fetch(request)
        cdef const double* totals = pooled + width * width
        cdef const double* free = self.penalty.free + self.objective.size - width
        cdef double total = 0, ridge_share = 0
        cdef double* row
        for j in range(width):
            row = row_of(self.factor.upper, j)
            for k in range(j, width):
                row[k] = pooled[j * width + k] * free[j] * free[k] / count
            row[j] += self.penalty.l2[j] if free[j] else 1
            self.factor.ridges[j] = 1
        self.cholesky.factorise(&self.factor)
        # A class has its own share of the curvature, but the same ridge as the others.
        for j in range(width):
            ridge_share += self.penalty.l2[j] * self.factor.inverse_pivots[j] ** 2 / width
        for k in range(count):
            total += totals[k]
        for k in range(count):
            self.scales[k] = 1 / (ridge_share + (1 - ridge_share) * count * totals[k] / total)
            self.boosts[k] = max(0.0, 1 / totals[k] - self.scales[k] * count / total)
        return find_flaw(&self.factor, request.single)

    cdef bint apply(self, const double* gradient, double* out) noexcept nogil:
        cdef Index k, width = self.objective.width
        for k in range(self.objective.n_scores):
            combine(out + k * width, self.scales[k], gradient + k * width, 0, gradient, width)
        self.solves.run(&self.factor, 1, by_score(self.objective, out))
        for k in range(self.objective.n_scores):
            out[k * width] += self.boosts[k] * gradient[k * width]
        multiply_each(out, self.penalty.free, self.objective.size)
        self.penalty.recentre(out)
        return False

    cdef double bound(self, const double* gradient, double gap) noexcept nogil:
        return bound_by_ridge(self.penalty, gradient, gap)
