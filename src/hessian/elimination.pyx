"""The Hessian in X's columns that is left once absorbed effects are eliminated.

With Z the levels' indicators, the whole Hessian has the blocks A = X'WX, B = Z'WX and E = Z'WZ. The
regression of X on Z is M = E^-1 B, and the Schur complement S = A - B'M is the Gram matrix of its
residuals (Frisch and Waugh 1933). Nothing here is larger than the levels times X's columns.
"""

cimport cython

from ..design.design cimport Sample
from ..linalg.products cimport add_product, column_range, matrix, row_of, row_range, transposed
from ..linalg.vectors cimport MAX_BLOCK, all_finite, clear, copy
from ..objective.local cimport DerivativePass, LocalObjective
from ..runtime.memory cimport doubles_of, new_array, round_up
from ..runtime.team cimport Team
from .effects cimport PANEL

cdef enum:
    LEVELS_AT_ONCE = 128  # whose rows stay in cache


@cython.final
cdef class Elimination(Task):
    """Takes over `design`, whose columns are taken about `centre`."""

    def __cinit__(self, BlocksDesign design not None, centre, Levels levels not None, int threads):
        if design.n_rows != levels.n_rows:
            raise ValueError("the design and the levels must have the same rows")
        self.design, self.levels, self.team = design, levels, Team(threads)
        self.effects, self.width = Effects(levels, self.team), design.n_columns + 1
        self.reduction = Reduction(self.team)
        design.use_centre(centre)
        design.prepare(NULL, False)
        cdef Index stride = round_up(self.width, PANEL)
        cdef Index size = round_up((self.width + levels.n_levels) * stride, 16)
        cdef double cost = levels.n_rows * (design.costs(1).exact_gram + levels.n_factors)
        self.n_chunks = max(1, min(self.team.chunks_for(cost), <Index>(cost / size)))
        self.sums_size = size
        self.workspace_each = size + round_up(design.sample_workspace(), 16)
        self.workspaces = self.allocate(self.n_chunks * self.workspace_each)
        self.squares = row_of(zeros(self, 1), 0)
        self.solutions, self.complement = zeros(self, levels.n_levels), zeros(self, stride)
        self.residuals = zeros(self, self.effects.n_others)

    cdef int take_sums(self, const double* weights, const double* gradient) except -1 nogil:
        """A, B and E. A SummingPass may just have found the first two."""
        cdef Matrix sums = sums_of(self, 0), sides = sides_of(self)
        cdef Index j
        self.weights = weights
        if not self.summed:
            self.team.run(self)
        self.summed = False
        self.reduction.run(self.workspaces, self.sums_size, self.n_chunks, self.workspace_each)
        for j in range(1, self.width):
            self.squares[j] = row_of(sums, j)[j]
        if not all_finite(self.squares, self.width):
            with gil:
                raise OverflowError("the Hessian overflowed")
        self.effects.weigh(weights, sides)
        for j in range(sides.rows):
            row_of(sides, j)[0], row_of(self.solutions, j)[0] = gradient[j] if gradient else 0, 0
        return 0

    cdef int eliminate(self, double tolerance) except -1 nogil:
        """Return whether the solves converged. They start from the last M."""
        cdef Index j, panel
        cdef bint converged = True
        for panel in range(self.solutions.columns // PANEL):
            j = panel * PANEL
            converged &= self.effects.solve(
                column_range(sides_of(self), j, PANEL), self.squares + j, tolerance,
                column_range(self.solutions, j, PANEL), column_range(self.residuals, j, PANEL),
            )
        write_complement(self, sums_of(self, 0), sides_of(self))
        return converged

    cdef void work(self, int chunk) noexcept nogil:
        cdef Index first = self.boundary(chunk, self.levels.n_rows)
        cdef Index last = self.boundary(chunk + 1, self.levels.n_rows)
        clear(row_of(sums_of(self, chunk), 0), self.sums_size)
        while first < last:
            add_rows(self, chunk, first, min(MAX_BLOCK, last - first), self.weights)
            first += MAX_BLOCK
            if self.width > PANEL and self.team.should_stop(chunk):
                break

    def follow(self, LocalObjective objective not None):
        """Take the sums in each of its passes. Its design is X beside the levels' indicators."""
        cdef SummingPass task = SummingPass(objective.design, objective.team)
        if objective.layout.size != self.width + self.levels.n_levels or (
            objective.design.n_rows != self.levels.n_rows
        ):
            raise ValueError("expected one predictor, with those columns and levels")
        task.family, task.elimination, objective.derivatives = objective.family, self, task
        task.reduction = self.reduction
        task.prepare(1, 1, objective.costs.gradient)

    def regress(self, weights, gradient, double tolerance):
        """Return M, and E^-1 `gradient`."""
        cdef const double* row_weights = doubles_of(weights, self.levels.n_rows)
        cdef const double* sums = doubles_of(gradient, self.levels.n_levels)
        with nogil:
            self.summed = False
            self.take_sums(row_weights, sums)
            self.eliminate(tolerance)
        solutions = array_of(self.solutions)
        return solutions.take(places_of(self), 1), solutions[:, 0]

    def reduced(self):
        """A's diagonal and S, under the last weights."""
        places, squares = places_of(self), array_of(matrix(self.squares, 1, self.width, self.width))
        return squares[0].take(places), array_of(self.complement).take(places, 0).take(places, 1)


@cython.final
cdef class SummingPass(DerivativePass):
    """For the binomial, whose cache is its IRLS weights. Each block of X is read only once."""

    cdef Elimination elimination

    cdef int prepare(self, Index n_predictors, Index n_sums, double nanoseconds) except -1 nogil:
        DerivativePass.prepare(self, n_predictors, n_sums, nanoseconds)
        self.n_chunks = self.elimination.n_chunks
        return 0

    cdef int run(self, const double* w) except -1 nogil:
        DerivativePass.run(self, w)
        self.elimination.summed = not self.product
        return 0

    cdef void work(self, int chunk) noexcept nogil:
        clear(row_of(sums_of(self.elimination, chunk), 0), self.elimination.sums_size)
        DerivativePass.work(self, chunk)

    cdef void respond(self, Index first, Matrix predictors, double* results) noexcept nogil:
        cdef Index chunk = (results - self.results(0)) // self.workspace_each
        DerivativePass.respond(self, first, predictors, results)
        if not self.product:
            add_rows(self.elimination, chunk, first, predictors.columns, self.family.cache)


cdef void add_rows(
    Elimination task, Index chunk, Index first, Index count, const double* weights
) noexcept nogil:
    cdef Matrix sums = sums_of(task, chunk)
    cdef Index[MAX_BLOCK] rows
    cdef double[MAX_BLOCK] own
    cdef Sample sample = Sample(&rows[0], &own[0], count, False, row_of(sums, 0) + task.sums_size)
    cdef Index i
    for i in range(count):
        rows[i], own[i] = first + i, weights[first + i]
    task.design.add_bordered_gram(&sample, sums, task.levels)


cdef list places_of(Elimination task):
    return [task.place(j) for j in range(task.width - 1)]


cdef Matrix zeros(Elimination task, Index n_rows):
    cdef Index stride = round_up(task.width, PANEL)
    cdef double* data = task.allocate(n_rows * stride)
    clear(data, n_rows * stride)
    return matrix(data, n_rows, stride, stride)


cdef object array_of(Matrix values):
    result = new_array(values.rows, values.columns)
    copy(doubles_of(result, result.size), row_of(values, 0), result.size)
    return result


cdef inline Matrix sums_of(Elimination task, Index chunk) noexcept nogil:
    """The Gram matrix of [1, X], above each level's sum of it."""
    cdef Index stride = task.solutions.columns, n_rows = task.width + task.levels.n_levels
    return matrix(task.workspaces + chunk * task.workspace_each, n_rows, stride, stride)


cdef inline Matrix sides_of(Elimination task) noexcept nogil:
    return row_range(sums_of(task, 0), task.width, task.levels.n_levels)


cdef void write_complement(Elimination task, Matrix gram, Matrix sides) noexcept nogil:
    """A - M'B - (B - EM)'M is the Gram matrix of X - ZM, so errs by the square of M's error."""
    cdef Matrix out = task.complement
    cdef Matrix others = row_range(task.solutions, task.effects.n_first, task.effects.n_others)
    cdef Index i, j
    clear(row_of(out, 0), out.rows * out.columns)
    add_cross_products(out, task.residuals, others)
    for i in range(task.width):
        row_of(out, i)[0] = 0
    add_cross_products(out, task.solutions, sides)
    for i in range(1, task.width):
        row_of(out, i)[0] *= -1
        for j in range(1, i + 1):
            row_of(out, i)[j] = row_of(out, j)[i] = row_of(gram, i)[j] - row_of(out, i)[j]


cdef void add_cross_products(Matrix out, Matrix a, Matrix b) noexcept nogil:
    cdef Index count, first = 0
    while first < a.rows:
        count = min(LEVELS_AT_ONCE, a.rows - first)
        add_product(out, transposed(row_range(a, first, count)), row_range(b, first, count), True)
        first += count
