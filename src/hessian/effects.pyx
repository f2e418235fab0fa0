"""Solve Z'WZ a = b, where Z has the indicators of every level of some factors.

No row has two levels of the first factor, so its part D is diagonal and is eliminated exactly. The
Schur complement in the other levels is never formed. A sweep over the rows multiplies by it, and
conjugate gradients solve with it, as in Abowd, Creecy and Kramarz (2002).
"""

cimport cython
from libc.math cimport fabs

from ..linalg.products cimport matrix, row_of
from ..linalg.vectors cimport add_scaled, at, clear, copy
from ..platform cimport LANES, doubles
from ..runtime.team cimport Team

# Correctness
cdef const double SAFE_RIDGE = 1e-14  # of the diagonal; it outweighs a redundant level's rounding
cdef const double LEAST_UNEXPLAINED = 1e-14  # of a sum of squares; any less is rounding error
cdef const Index MAX_SWEEPS = 20_000  # only a chain of so many levels, end to end, needs them all

cdef const double SWEEP_COST = 1.5  # nanoseconds for a row and a factor

cdef struct Panel:
    double[PANEL] lanes

cdef enum:  # the vectors of conjugate gradients
    SOLUTION
    RESIDUAL
    DIRECTION
    N_VECTORS


@cython.final
cdef class Effects(Task):
    def __cinit__(self, Levels levels not None, Team team not None):
        cdef Index chunk, level = 0
        self.levels, self.team, self.n_first = levels, team, levels.firsts[1]
        self.n_others = levels.n_levels - self.n_first
        self.inverses = self.allocate(levels.n_levels)
        if levels.n_factors == 1:
            return
        cdef double cost = SWEEP_COST * levels.n_rows * (levels.n_factors - 1)
        self.n_chunks = max(1, min(team.chunks_for(cost), levels.n_rows // self.n_others))
        self.weights = self.allocate(levels.n_rows)
        self.totals = self.allocate(self.n_chunks * self.n_others * PANEL)
        self.vectors = self.allocate(N_VECTORS * self.n_others * PANEL)
        self.boundaries = <Index*>self.allocate(self.n_chunks + 1)
        for chunk in range(self.n_chunks):
            while levels.starts[0][level] < self.boundary(chunk, levels.n_rows):
                level += 1
            self.boundaries[chunk] = level
        self.boundaries[self.n_chunks] = self.n_first

    cdef int weigh(self, const double* weights, Matrix totals) except -1 nogil:
        """Take W. The first column of `totals` has each level's sum of it."""
        cdef Index j
        for j in range(self.n_first):
            self.inverses[j] = inverse(row_of(totals, j)[0])
        if self.n_others:
            self.unsorted = weights
            run(self)
            self.unsorted = NULL
        for j in range(self.n_others):
            self.inverses[self.n_first + j] = inverse(self.totals[j * PANEL])
        return 0

    cdef int solve(
        self, Matrix sides, const double* squares, double tolerance, Matrix solutions,
        Matrix residuals,
    ) except -1 nogil:
        """For a panel of columns, from the guess in `solutions`. Return whether that converged.

        A side Z'Wx has x'Wx in `squares`, and its error counts against what Z leaves of that. Any
        other has 0, and its error counts against b'a. Only the other levels have `residuals`.
        """
        cdef Index j, k, n_first = self.n_first
        cdef double* solution = self.vectors + SOLUTION * self.n_others * PANEL
        cdef Panel left
        if not self.n_others:
            for j in range(n_first):
                for k in range(PANEL):
                    row_of(solutions, j)[k] = row_of(sides, j)[k] * self.inverses[j]
            return True
        for j in range(self.n_others):
            copy(solution + j * PANEL, row_of(solutions, n_first + j), PANEL)
        substitute(self, sides, solutions, residuals)
        copy(left.lanes, squares, PANEL)
        for j in range(self.levels.n_levels):
            for k in range(PANEL):
                left.lanes[k] -= row_of(solutions, j)[k] * row_of(sides, j)[k]
        for j in range(self.n_others):
            for k in range(PANEL):
                left.lanes[k] -= solution[j * PANEL + k] * row_of(residuals, j)[k]
        cdef Index n_sweeps = iterate(self, residuals, squares, left, tolerance)
        if n_sweeps:
            substitute(self, sides, solutions, residuals)
        return n_sweeps < MAX_SWEEPS

    cdef void work(self, int chunk) noexcept nogil:
        cdef double* totals = self.totals + chunk * self.n_others * PANEL
        cdef Index level, count = self.levels.n_factors - 1
        clear(totals, self.n_others * PANEL)
        for level in range(self.boundaries[chunk], self.boundaries[chunk + 1]):
            if self.unsorted:
                weigh_level(self, level, totals)
            elif count == 1:  # as a constant, so that its loops unroll
                sweep_level(self, level, 1, totals)
            else:
                sweep_level(self, level, count, totals)


cdef inline double inverse(double total) noexcept nogil:
    """A level with no weight, or too little to divide by, stays where it is."""
    return 1 / total if total > 1e-300 else 0


cdef int run(Effects effects) except -1 nogil:
    """Sweep, and add up the chunks."""
    cdef Index chunk, size = effects.n_others * PANEL
    effects.team.run(effects)
    for chunk in range(1, effects.n_chunks):
        add_scaled(effects.totals, 1, effects.totals + chunk * size, size)
    return effects.team.check_signals()


cdef void weigh_level(Effects effects, Index level, double* totals) noexcept nogil:
    """Sort its rows' weights, and add them to the preconditioner, which is about the diagonal of
    the Schur complement. Rows that all share another factor's level say nothing of it."""
    cdef Index f, k, count = effects.levels.n_factors - 1
    cdef Index first = effects.levels.starts[0][level], last = effects.levels.starts[0][level + 1]
    cdef const int* others = effects.levels.others
    cdef const int* rows = effects.levels.rows[0]
    cdef double* weights = effects.weights
    cdef bint differ
    for k in range(first, last):
        weights[k] = effects.unsorted[rows[k]]
    while first < last and weights[first] == 0:
        first += 1
    for f in range(count):
        differ, k = False, first + 1
        while k < last and not differ:
            differ = others[k * count + f] != others[first * count + f] and weights[k] > 0
            k += 1
        for k in range(first, last if differ else first):
            totals[others[k * count + f] * PANEL] += weights[k]


cdef inline void sweep_level(
    Effects effects, Index level, Index count, double* totals
) noexcept nogil:
    """Solve for its effect, given the others. Add its rows' weighted predictors to their totals."""
    cdef Index first = effects.levels.starts[0][level], last = effects.levels.starts[0][level + 1]
    cdef const int* others = effects.levels.others
    cdef const double* weights = effects.weights
    cdef const double* given = effects.given
    cdef doubles[PANEL] own
    cdef doubles[PANEL] moved
    cdef Index f, k, r
    clear(<double*>own, PANEL)
    if effects.sides.data:
        copy(<double*>own, row_of(effects.sides, level), PANEL)
    for k in range(first, last):
        for r in range(PANEL // LANES):
            own[r] -= sum_of(given + r * LANES, others + k * count, count) * weights[k]
    for r in range(PANEL // LANES):
        own[r] *= effects.inverses[level]
        if effects.solutions.data:
            at(row_of(effects.solutions, level) + r * LANES)[0] = own[r]
    for k in range(first, last):
        for r in range(PANEL // LANES):
            moved[r] = (own[r] + sum_of(given + r * LANES, others + k * count, count)) * weights[k]
        for f in range(count):
            add_panel(totals + others[k * count + f] * PANEL, moved)


cdef inline doubles sum_of(const double* effects, const int* levels, Index count) noexcept nogil:
    cdef doubles total = at(effects + levels[0] * PANEL)[0]
    cdef Index f
    for f in range(1, count):
        total += at(effects + levels[f] * PANEL)[0]
    return total


cdef inline void add_panel(double* out, const doubles* values) noexcept nogil:
    cdef Index r
    for r in range(PANEL // LANES):
        at(out + r * LANES)[0] += values[r]


cdef int substitute(
    Effects effects, Matrix sides, Matrix solutions, Matrix residuals
) except -1 nogil:
    """Write the whole solution that goes with the other levels' so far, and their residuals."""
    cdef Index j, k, first = effects.n_first
    effects.sides, effects.solutions = sides, solutions
    effects.given = effects.vectors + SOLUTION * effects.n_others * PANEL
    run(effects)
    for j in range(effects.n_others):
        copy(row_of(solutions, first + j), effects.given + j * PANEL, PANEL)
        for k in range(PANEL):
            row_of(residuals, j)[k] = row_of(sides, first + j)[k] - effects.totals[j * PANEL + k]
    return 0


cdef Index iterate(
    Effects effects, Matrix residuals, const double* squares, Panel left, double tolerance
) except -1 nogil:
    """Conjugate gradients in every lane, until all have converged. Return the number of sweeps."""
    cdef Index j, k, n_sweeps = 0, count = effects.n_others
    cdef double* solution = effects.vectors + SOLUTION * count * PANEL
    cdef double* residual = effects.vectors + RESIDUAL * count * PANEL
    cdef double* direction = effects.vectors + DIRECTION * count * PANEL
    cdef const double* inverses = effects.inverses + effects.n_first
    cdef Panel errors, before, lengths
    for j in range(count):
        copy(residual + j * PANEL, row_of(residuals, j), PANEL)
    clear(direction, count * PANEL)
    effects.sides = effects.solutions = matrix(NULL, 0, 0, 0)
    effects.given, before = direction, products(residual, residual, inverses, count)
    errors = before
    while n_sweeps < MAX_SWEEPS and not is_solved(errors, squares, left, tolerance):
        lengths = ratios(errors, before)
        for j in range(count):
            for k in range(PANEL):
                direction[j * PANEL + k] *= lengths.lanes[k]
                direction[j * PANEL + k] += inverses[j] * residual[j * PANEL + k]
        run(effects)
        for j in range(count):
            add_ridge(effects.totals + j * PANEL, direction + j * PANEL, inverses[j])
        lengths = ratios(errors, products(direction, effects.totals, NULL, count))
        for j in range(count):
            for k in range(PANEL):
                solution[j * PANEL + k] += lengths.lanes[k] * direction[j * PANEL + k]
                residual[j * PANEL + k] -= lengths.lanes[k] * effects.totals[j * PANEL + k]
        for k in range(PANEL):
            left.lanes[k] -= lengths.lanes[k] * errors.lanes[k]
        before, errors = errors, products(residual, residual, inverses, count)
        n_sweeps += 1
    return n_sweeps


cdef inline void add_ridge(double* image, const double* move, double inverse) noexcept nogil:
    cdef double ridge = SAFE_RIDGE / inverse if inverse else 0
    cdef Index k
    for k in range(PANEL):
        image[k] += ridge * move[k]


cdef Panel products(
    const double* a, const double* b, const double* scales, Index count
) noexcept nogil:
    cdef Panel total
    cdef Index j, k
    clear(total.lanes, PANEL)
    for j in range(count):
        for k in range(PANEL):
            total.lanes[k] += a[j * PANEL + k] * (scales[j] if scales else 1) * b[j * PANEL + k]
    return total


cdef Panel ratios(Panel a, Panel b) noexcept nogil:
    cdef Index k
    for k in range(PANEL):
        a.lanes[k] = a.lanes[k] / b.lanes[k] if b.lanes[k] > 0 else 0
    return a


cdef bint is_solved(
    Panel errors, const double* squares, Panel left, double tolerance
) noexcept nogil:
    cdef Index k
    for k in range(PANEL):
        if errors.lanes[k] > tolerance * max(fabs(left.lanes[k]), LEAST_UNEXPLAINED * squares[k]):
            return False
    return True
