"""Firth's (1993) penalty, -log det(H) / 2, for the fits of a scan.

With h a row's leverage, its gradient is that of h / 2 more successes and as many more failures in
the row (Heinze and Schemper 2002). The Hessian of those data stands in for the objective's own,
which it equals wherever the model is saturated.
"""

from libc.math cimport INFINITY, fabs, log

from ..linalg.cholesky cimport solve_upper
from ..linalg.elementary cimport log1pexp_of, sigmoid_of
from ..linalg.products cimport Matrix, add_product, matrix, row_of
from ..linalg.vectors cimport clear, copy, dot, multiply_each
from .scan cimport OUTCOME, PREDICTOR, ROW_WEIGHT, TILE_ROWS, mask_gaps

# A rare column's modes are sought along its slope alone, which is blind to the covariates' share of
# its rows' variances. That must be small, and so must be what it can add to a rival mode.
cdef const double MOST_SHARED = 0.1
cdef const double RIVAL_MARGIN = 0.5  # of the objective
cdef const double GRID_STEP = 0.25, GRID_REACH = 20  # in log-odds, of the fastest and slowest rows
cdef const double MOST_GRID_STEPS = 400


cdef class PenaltyPass(Owner):
    def __init__(self, ScanPass plain not None):
        cdef Index size = plain.covariates.size
        self.plain, self.covariates = plain, plain.covariates
        self.coefficients = self.allocate((size + 2) * size)
        self.vectors = self.allocate((size + 2) * TILE_ROWS)

    cdef Doubts add_to(self, Fit* fit, double information, double unit) noexcept nogil:
        """Penalise the sums of a fit whose block is factorised, and whose regression is found.

        The slope's `information` counts in that `unit`. The block is left to be factorised again.
        """
        cdef Index j, tile, gaps_done = 0, size = self.covariates.size
        cdef Matrix coefficients = matrix(self.coefficients, size + 2, size, size)
        cdef Doubts doubts = Doubts(0, 0)
        clear(self.coefficients, (size + 2) * size)
        copy(row_of(coefficients, 0), fit.shift, size)
        copy(row_of(coefficients, 1), fit.regression, size)
        fit.sums.loss -= log(information / unit) / 2
        for j in range(size):
            fit.sums.loss += log(fit.block.inverse_pivots[j])
            row_of(coefficients, 2 + j)[j] = 1
            solve_upper(&fit.block, row_of(coefficients, 2 + j), j + 1)
        for j in range(size):
            clear(row_of(fit.block.upper, j), size)
        fit.sums.curvature = 0
        clear(fit.border, size)
        for tile in range(self.covariates.n_tiles):
            clear(self.vectors, (size + 2) * TILE_ROWS)
            add_product(
                matrix(self.vectors, size + 2, TILE_ROWS, TILE_ROWS), coefficients,
                self.covariates.basis(tile),
            )
            add_tile(self, fit, tile, 1 / information, &gaps_done, &doubts)
        return doubts

    cdef bint has_one_mode(self, Fit* fit) noexcept nogil:
        """Whether, along a rare column's slope, all that is nearly as good is one convex basin."""
        cdef double largest = 0, least = INFINITY, here, before, after
        cdef Index k, side, n_steps
        for k in range(fit.x.n_listed):
            largest, least = max(largest, fabs(fit.x.listed[k])), min(least, fabs(fit.x.listed[k]))
        if not GRID_REACH * largest <= MOST_GRID_STEPS * GRID_STEP * least:
            return False
        n_steps = <Index>(GRID_REACH * largest / (GRID_STEP * least))
        cdef double step = GRID_STEP / largest, near = along_slope(self, fit, 0) + RIVAL_MARGIN
        cdef bint has_left
        for side in range(-1, 2, 2):
            before, here = along_slope(self, fit, -side * step), near - RIVAL_MARGIN
            has_left = False
            for k in range(1, n_steps):
                after = along_slope(self, fit, side * k * step)
                if here < near and (has_left or not after - here > here - before):
                    return False
                before, here, has_left = here, after, has_left or not here < near
        return True


cdef void add_tile(
    PenaltyPass task, Fit* fit, Index tile, double slope_variance, Index* gaps_done, Doubts* doubts
) noexcept nogil:
    cdef Index i, j, first = tile * TILE_ROWS, n_uncertain = 0, n_shared = 0
    cdef Matrix basis = task.covariates.basis(tile)
    cdef Matrix vectors = matrix(task.vectors, basis.rows + 2, TILE_ROWS, TILE_ROWS)
    cdef const double* z = fit.x.values + first
    cdef const double* predictors = task.covariates.extra(PREDICTOR, first)
    cdef double[TILE_ROWS] shared
    cdef double[TILE_ROWS] weights
    cdef double[TILE_ROWS] pulls
    cdef double eta, p, variance, irls, slope = fit.slope
    cdef bint uncertain
    clear(shared, TILE_ROWS)
    for j in range(2, vectors.rows):
        for i in range(TILE_ROWS):
            shared[i] += row_of(vectors, j)[i] * row_of(vectors, j)[i]
    copy(weights, task.covariates.extra(ROW_WEIGHT, first), TILE_ROWS)
    mask_gaps(&fit.x, first, gaps_done, weights)
    for i in range(TILE_ROWS):
        eta = predictors[i] + row_of(vectors, 0)[i] + slope * z[i]
        variance = z[i] - row_of(vectors, 1)[i]
        variance = shared[i] + slope_variance * variance * variance
        uncertain = (variance > 1 + fabs(eta)) & (weights[i] > 0)
        n_uncertain += uncertain
        n_shared += uncertain & (shared[i] > MOST_SHARED * variance)
        p = sigmoid_of(eta)
        irls = p * (1 - p)
        pulls[i] = weights[i] * irls * variance * (p - 0.5)
        weights[i] *= irls * (1 + irls * variance)
    doubts.n_uncertain += n_uncertain
    doubts.n_shared += n_shared
    task.plain.add_block(fit, basis, weights)
    multiply_each(weights, z, TILE_ROWS)
    fit.sums.gradient += dot(pulls, z, TILE_ROWS)
    fit.sums.curvature += dot(weights, z, TILE_ROWS)
    for j in range(basis.rows):
        fit.gradient[j] += dot(row_of(basis, j), pulls, TILE_ROWS)
        fit.border[j] += dot(row_of(basis, j), weights, TILE_ROWS)


cdef double along_slope(PenaltyPass task, Fit* fit, double move) noexcept nogil:
    """The terms of the objective that a rare column's own rows give, once its slope has moved."""
    cdef double x, eta, weight, loss = 0, information = 0
    cdef Index k, row
    for k in range(fit.x.n_listed):
        row, x = fit.x.rows[k], fit.x.listed[k]
        eta = task.covariates.extra(PREDICTOR, row)[0] + fit.slope * fit.x.values[row] + move * x
        weight = task.covariates.extra(ROW_WEIGHT, row)[0]
        loss += weight * (log1pexp_of(eta) - eta * task.covariates.extra(OUTCOME, row)[0])
        information += weight * x * x * sigmoid_of(eta) * sigmoid_of(-eta)
    return loss - log(information) / 2
