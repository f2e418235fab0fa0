"""Solve Z'WZ a = b, where Z has the indicators of every level of some factors.

No row has two levels of the first factor, so its part D is diagonal and is eliminated exactly. The
Schur complement in the other levels is never formed. A sweep over the rows multiplies by it, and
conjugate gradients solve with it, as in Abowd, Creecy and Kramarz (2002).
"""

cimport cython
from libc.math cimport fabs

from ..linalg.products cimport matrix, row_of, row_range
from ..linalg.vectors cimport add_scaled, at, clear, copy
from ..platform cimport LANES, doubles, prefetch
from ..runtime.team cimport Team

# Correctness
cdef const double SAFE_RIDGE = 1e-14  # of a level's weight; it outweighs the rounding of its sums
cdef const double LEAST_UNEXPLAINED = 1e-14  # of a sum of squares; any less is rounding error
cdef const Index MAX_SWEEPS = 20_000  # only a chain of so many levels, end to end, needs them all

# Speed
cdef const double SWEEP_COST = 3  # nanoseconds for a row and a factor
cdef enum:
    ROWS_AHEAD = 48  # of the one being sorted, whose weight is fetched

cdef struct Panel:
    double[PANEL] lanes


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
        self.ridges = self.allocate(self.n_others)
        self.moves = self.allocate(self.n_first * PANEL)
        self.given = self.allocate(self.n_others * PANEL)
        self.boundaries = <Index*>self.allocate(self.n_chunks + 1)
        for chunk in range(self.n_chunks):
            while levels.starts[0][level] < self.boundary(chunk, levels.n_rows):
                level += 1
            self.boundaries[chunk] = level
        self.boundaries[self.n_chunks] = self.n_first

    cdef int weigh(self, const double* weights, Matrix totals) except -1 nogil:
        """Take W. The first column of `totals` has each level's sum of it."""
        cdef Index j
        cdef double joining
        for j in range(self.n_first):
            self.inverses[j] = inverse(row_of(totals, j)[0])
        if self.n_others:
            self.unsorted = weights
            run(self)
            self.unsorted = NULL
        for j in range(self.n_others):
            self.ridges[j] = SAFE_RIDGE * row_of(totals, self.n_first + j)[0]
            joining = self.totals[j * PANEL]
            self.inverses[self.n_first + j] = inverse(joining + self.ridges[j]) if joining else 0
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
        cdef Panel left, missed
        if not self.n_others:
            for j in range(n_first):
                for k in range(PANEL):
                    row_of(solutions, j)[k] = row_of(sides, j)[k] * self.inverses[j]
            return True
        substitute(self, sides, solutions, residuals)
        left = products(solutions, sides, NULL)
        missed = products(residuals, row_range(solutions, self.n_first, self.n_others), NULL)
        for k in range(PANEL):
            left.lanes[k] = squares[k] - left.lanes[k] - missed.lanes[k]
        return iterate(self, solutions, residuals, squares, left, tolerance)

    cdef void work(self, int chunk) noexcept nogil:
        cdef double* totals = self.totals + chunk * self.n_others * PANEL
        cdef Index level, count = self.levels.n_factors - 1
        clear(totals, self.n_others * PANEL)
        if self.unsorted:
            sort_weights(self, self.boundaries[chunk], self.boundaries[chunk + 1])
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


cdef void sort_weights(Effects effects, Index first_level, Index last_level) noexcept nogil:
    cdef Index k, last = effects.levels.starts[0][last_level]
    cdef const int* rows = effects.levels.rows[0]
    cdef const double* unsorted = effects.unsorted
    cdef double* weights = effects.weights
    for k in range(effects.levels.starts[0][first_level], last):
        prefetch(unsorted + rows[min(k + ROWS_AHEAD, last - 1)])
        weights[k] = unsorted[rows[k]]


cdef void weigh_level(Effects effects, Index level, double* totals) noexcept nogil:
    """Add its rows' weights to the preconditioner, which is about the diagonal of the Schur
    complement. Rows that all share another factor's level say nothing of it."""
    cdef Index f, k, count = effects.levels.n_factors - 1
    cdef Index first = effects.levels.starts[0][level], last = effects.levels.starts[0][level + 1]
    cdef const int* others = effects.levels.others
    cdef const double* weights = effects.weights
    cdef bint differ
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
    """Write the first factor's solution that goes with the others', and their residuals."""
    cdef Index j, k, first = effects.n_first
    for j in range(effects.n_others):
        copy(effects.given + j * PANEL, row_of(solutions, first + j), PANEL)
    effects.sides, effects.solutions = sides, solutions
    run(effects)
    for j in range(effects.n_others):
        for k in range(PANEL):
            row_of(residuals, j)[k] = row_of(sides, first + j)[k] - effects.totals[j * PANEL + k]
    return 0


cdef int iterate(
    Effects effects, Matrix solutions, Matrix residuals, const double* squares, Panel left,
    double tolerance,
) except -1 nogil:
    """Conjugate gradients in every lane. Return whether they all converged."""
    cdef Index j, k, _, count = effects.n_others
    cdef Matrix direction = panels(effects.given, count), image = panels(effects.totals, count)
    cdef const double* inverses = effects.inverses + effects.n_first
    cdef Panel lengths, errors = products(residuals, residuals, inverses), before = errors
    clear(effects.given, count * PANEL)
    effects.sides, effects.solutions = panels(NULL, 0), panels(effects.moves, effects.n_first)
    for _ in range(MAX_SWEEPS):
        if not count_unsolved(&errors, squares, left, tolerance):
            return True
        lengths = ratios(errors, before)
        for j in range(count):
            for k in range(PANEL):
                row_of(direction, j)[k] *= lengths.lanes[k]
                row_of(direction, j)[k] += inverses[j] * row_of(residuals, j)[k]
        run(effects)
        for j in range(count):
            for k in range(PANEL):
                row_of(image, j)[k] += effects.ridges[j] * row_of(direction, j)[k]
        lengths = ratios(errors, products(direction, image, NULL))
        add_each(solutions, lengths, effects.solutions)
        add_each(row_range(solutions, effects.n_first, count), lengths, direction)
        for k in range(PANEL):
            left.lanes[k] -= lengths.lanes[k] * errors.lanes[k]
            lengths.lanes[k] *= -1
        add_each(residuals, lengths, image)
        before, errors = errors, products(residuals, residuals, inverses)
    return False


cdef inline Matrix panels(const double* data, Index count) noexcept nogil:
    return matrix(data, count, PANEL, PANEL)


cdef void add_each(Matrix out, Panel scales, Matrix x) noexcept nogil:
    cdef Index j, r
    for j in range(x.rows):
        for r in range(PANEL // LANES):
            at(row_of(out, j))[r] += at(scales.lanes)[r] * at(row_of(x, j))[r]


cdef Panel products(Matrix a, Matrix b, const double* scales) noexcept nogil:
    """Each lane's sum of a times b, and times any `scales`."""
    cdef doubles[PANEL] sums
    cdef Panel total
    cdef Index j, r
    clear(<double*>sums, PANEL)
    for j in range(a.rows):
        for r in range(PANEL // LANES):
            sums[r] += at(row_of(a, j))[r] * (scales[j] if scales else 1.0) * at(row_of(b, j))[r]
    copy(total.lanes, <double*>sums, PANEL)
    return total


cdef Panel ratios(Panel a, Panel b) noexcept nogil:
    cdef Index k
    for k in range(PANEL):
        a.lanes[k] = a.lanes[k] / b.lanes[k] if b.lanes[k] > 0 else 0
    return a


cdef Index count_unsolved(
    Panel* errors, const double* squares, Panel left, double tolerance
) noexcept nogil:
    """Clear the others' errors, so that they rest: to go on would fit their rounding."""
    cdef Index k, count = 0
    for k in range(PANEL):
        if errors.lanes[k] > tolerance * max(fabs(left.lanes[k]), LEAST_UNEXPLAINED * squares[k]):
            count += 1
        else:
            errors.lanes[k] = 0
    return count
