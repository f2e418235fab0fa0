# Factors of the penalised Hessian. To form a Hessian squares the columns' condition, so a pivot can
# be lost in rounding error although X still determines it. A product with the rows recovers it.

cdef double DOUBTFUL = 1e-10  # a pivot below this share of what cancelled is worth a pass to check
cdef double FLAT = 1e-20  # a ridge of this share outweighs the products' own error


cdef class Factoriser(Cholesky):
    cdef Objective objective
    cdef Penalty penalty
    cdef Planner planner
    cdef const Index* members  # the parameter behind each of the factor's columns
    cdef bint recentres  # each move is shared among the classes
    cdef Buffer vectors

    def __init__(self, Objective objective, Penalty penalty, Planner planner):
        self.objective, self.penalty, self.planner = objective, penalty, planner
        self.team = objective.team

    cdef int factorise_hessian(self, Factor* factor, const Index* members) except -1 nogil:
        self.members = members
        if self.planner.sharp:
            fill(factor.ridges, 1, factor.upper.rows)
            factor.resolution = 2 * FLAT
        return self.factorise(factor)

    cdef bint solve(self, Factor* factor, double* slopes) noexcept nogil:
        """In place. Return whether the result rests on a pivot that is in doubt."""
        factor.scale, factor.blind = self.planner.scale, False
        solve(factor, slopes)
        return factor.blind

    cdef int refine_row(self, Factor* factor, Index j, double cancelled) except -1 nogil:
        cdef Index k, size = factor.upper.rows
        cdef double* row = row_of(factor.upper, j)
        if not (self.planner.sharp and row[j] < DOUBTFUL * cancelled):
            return 0
        cdef double* image = self.multiply_remainder(factor, j)
        for k in range(j):
            image[k] *= factor.inverse_pivots[k]
            add_scaled(image + k + 1, -image[k], row_of(factor.upper, k) + k + 1, size - k - 1)
            row_of(factor.upper, k)[j] += image[k]
        # What the regression missed is also how far the pivot can be trusted.
        cdef double missed = dot(image, image, j)
        image[j] = max(image[j] - missed, missed)
        copy(row + j, image + j, size - j)
        return 0

    cdef double* multiply_remainder(self, Factor* factor, Index j) except NULL nogil:
        """The Hessian times column j less its regression on earlier ones, which is in `spare`."""
        cdef Index k, size = self.objective.size
        cdef double* move = reserve(self, &self.vectors, 2 * size)
        cdef double* image = move + size
        clear(move, size)
        for k in range(j):
            move[self.members[k]] -= factor.spare[k]
        move[self.members[j]] = 1
        self.objective.multiply(move, image)
        if self.recentres:
            self.penalty.recentre(move)
        self.penalty.add_ridge(self.penalty.stiffness, move, image)
        self.team.check_signals()
        for k in range(factor.upper.rows):
            move[k] = image[self.members[k]]
        for k in range(j + 1):
            move[k] += FLAT * factor.norms[k] * factor.norms[k] * (-factor.spare[k] if k < j else 1)
        return move
