"""Passes over the covariates that serve several fits of a scan at once.

A pass gives a fit's exact loss and gradient, and the row and column that z adds to the Hessian.
The block Q'WQ would cost as many times more as there are covariates, so is taken only on demand.
"""

cimport numpy as cnp
from libc.math cimport sqrt
from libc.stdint cimport uint8_t
from libc.string cimport memset

from ..design.candidate cimport N_BITS, RARE
from ..family.family cimport TINY
from ..linalg.cholesky cimport factor_workspace, place_factor
from ..linalg.products cimport add_product, row_of, transposed
from ..linalg.vectors cimport at, block_sum, clear, copy, dot, fill, sum_lanes
from ..platform cimport LANES, doubles
from ..runtime.memory cimport count_blocks, data_of, doubles_of, new_array

from ..family.binomial import Binomial

cdef enum:
    WIDTH = 2 * MOST_FITS


cdef class Covariates(Owner):
    """`blocks` yields the rows of [Q, eta0, weights, y], and `kinds` says what each row has."""

    def __init__(self, blocks, Index size, kinds, bint weighted, bint intercept):
        cdef Index i, n = len(kinds)
        cdef int bit
        self.size, self.n_tiles, self.weighted = size, count_blocks(n, TILE_ROWS), weighted
        self.outcomes.kinds = <uint8_t*>data_of(self.keep(kinds), n, cnp.NPY_UINT8)
        self.outcomes.n_rows, self.outcomes.intercept = n, intercept
        for bit in range(N_BITS):
            for i in range(n):
                self.outcomes.counts[bit] += self.outcomes.kinds[i] >> bit & 1
        self.tiles = zeros(self, self.n_tiles * (size + N_EXTRAS) * TILE_ROWS)
        i = 0
        for block in blocks:
            i += put_rows(self, i, block)
        cdef ScanPass task = ScanPass(self)
        self.null = lay_out_fit(self, size)
        with nogil:
            for i in range(self.n_tiles):
                evaluate_null(task, i)
            self.model_row = find_model_row(self) if size == 1 else -1


cdef Index find_model_row(Covariates covariates) noexcept nogil:
    cdef Index i, first = -1
    for i in range(covariates.outcomes.n_rows):
        if covariates.extra(ROW_WEIGHT, i)[0]:
            first = i if first < 0 else first
            if row_in(covariates, i)[0] != row_in(covariates, first)[0] or (
                covariates.extra(PREDICTOR, i)[0] != covariates.extra(PREDICTOR, first)[0]
            ):
                return -1
    return first


cdef double* zeros(Owner owner, Index count) except NULL:
    cdef double* memory = owner.allocate(count)
    clear(memory, count)
    return memory


cdef Fit lay_out_fit(Owner owner, Index size) except *:
    cdef Fit fit
    memset(&fit, 0, sizeof(Fit))
    fit.shift, fit.regression = zeros(owner, size), zeros(owner, size)
    fit.gradient, fit.border = zeros(owner, size), zeros(owner, size)
    fit.block = place_factor(zeros(owner, factor_workspace(size)), size)
    return fit


cdef Index put_rows(Covariates covariates, Index first, block) except -1:
    cdef Index i, j, count = len(block), size = covariates.size, width = size + IRLS
    cdef const double* values = doubles_of(block, count * width)
    cdef double* row
    if first + count > covariates.outcomes.n_rows:
        raise ValueError("the blocks have too many rows")
    for i in range(count):
        row = row_in(covariates, first + i)
        for j in range(width):
            row[j * TILE_ROWS] = values[i * width + j]
        row[(size + SENSITIVITY) * TILE_ROWS] = dot(values + i * width, values + i * width, size)
    return count


cdef inline double* row_in(Covariates covariates, Index row) noexcept nogil:
    """Its first entry of Q. The others follow, TILE_ROWS apart."""
    return covariates.extra(PREDICTOR, row) - covariates.size * TILE_ROWS


cdef void evaluate_null(ScanPass task, Index tile) noexcept nogil:
    cdef Index i, first = tile * TILE_ROWS
    cdef Fit* null = &task.covariates.null
    cdef Matrix basis = task.covariates.basis(tile)
    cdef const double* weights = task.covariates.extra(ROW_WEIGHT, first)
    cdef double* irls = task.covariates.extra(IRLS, first)
    cdef double* residuals = task.covariates.extra(RESIDUAL, first)
    cdef double* squares = task.covariates.extra(SENSITIVITY, first)
    copy(task.outcomes, task.covariates.extra(OUTCOME, first), TILE_ROWS)
    copy(residuals, task.covariates.extra(PREDICTOR, first), TILE_ROWS)
    null.sums.loss += respond(task, weights, residuals, irls)
    for i in range(basis.rows):
        null.gradient[i] += dot(row_of(basis, i), residuals, TILE_ROWS)
    task.add_block(null, basis, irls)
    task.covariates.total_irls += block_sum(irls, TILE_ROWS)
    task.covariates.total_weight += block_sum(weights, TILE_ROWS)
    task.covariates.total_events += dot(weights, task.outcomes, TILE_ROWS)
    for i in range(TILE_ROWS):
        task.covariates.longest_row = max(task.covariates.longest_row, sqrt(squares[i]))
        squares[i] = min(squares[i] / (irls[i] + TINY), 1 / TINY)


cdef inline double respond(
    ScanPass task, const double* weights, double* predictors, double* irls
) noexcept nogil:
    """Return a tile's loss, replace its predictors by residuals, and write its IRLS weights."""
    task.family.weights, task.family.cache = weights, irls
    return task.family.evaluate(0, matrix(predictors, 1, TILE_ROWS, TILE_ROWS))


cdef class ScanPass(Owner):
    def __init__(self, Covariates covariates not None):
        cdef Index size = covariates.size
        outcomes = new_array(TILE_ROWS)
        outcomes.fill(0)
        self.covariates, self.family = covariates, Binomial(outcomes, None, None)
        self.outcomes = doubles_of(outcomes, TILE_ROWS)
        self.vectors = zeros(self, WIDTH * TILE_ROWS)
        self.coefficients, self.products = zeros(self, WIDTH * size), zeros(self, WIDTH * size)
        self.gathered = zeros(self, 2 * size * TILE_ROWS)

    cdef Fit new_fit(self) except *:
        cdef Index n = self.covariates.n_tiles * TILE_ROWS
        cdef Fit fit = lay_out_fit(self, self.covariates.size)
        fit.x.values, fit.x.gaps = self.allocate(n), <int*>self.allocate(n // 2)
        fit.x.listed, fit.x.rows = self.allocate(n // RARE), <int*>self.allocate(n // RARE)
        clear(fit.x.values + n - TILE_ROWS, TILE_ROWS)
        return fit

    cdef void start(self, Fit** fits, Index count) noexcept nogil:
        """The sums at the covariates' own fit, whose residuals and IRLS weights are known."""
        cdef Index k, tile, n_dense = 0, size = self.covariates.size
        cdef (Fit*)[MOST_FITS] dense
        for k in range(count):
            fits[k].sums, fits[k].slope = Sums(self.covariates.null.sums.loss, 0, 0, 0, 0, 0), 0
            fits[k].lumped = 0
            clear(fits[k].shift, size)
            clear(fits[k].border, size)
            copy(fits[k].gradient, self.covariates.null.gradient, size)
            if fits[k].x.is_rare:
                start_rare(self.covariates, fits[k])
            else:
                dense[n_dense] = fits[k]
                n_dense += 1
        clear(self.products, WIDTH * size)
        for tile in range(self.covariates.n_tiles if n_dense else 0):
            for k in range(n_dense):
                start_dense(self.covariates, dense[k], tile, self.vectors + k * TILE_ROWS)
            add_products(self, tile, n_dense)
        for k in range(n_dense):
            collect(self, k, dense[k].border)

    cdef void leave_out_gaps(self, Fit* fit) noexcept nogil:
        """Correct the gradient from `start`, and write the block. The loss is left too high."""
        cdef Index i, j, row, done = 0, size = self.covariates.size
        cdef Matrix basis = matrix(self.gathered + size * TILE_ROWS, size, 0, TILE_ROWS)
        cdef double[TILE_ROWS] irls
        cdef double[TILE_ROWS] residuals
        for j in range(size):
            copy(row_of(fit.block.upper, j), row_of(self.covariates.null.block.upper, j), size)
        while done < fit.x.n_gaps:
            basis.columns = min(TILE_ROWS, fit.x.n_gaps - done)
            for i in range(basis.columns):
                row = fit.x.gaps[done + i]
                irls[i] = -self.covariates.extra(IRLS, row)[0]
                residuals[i] = self.covariates.extra(RESIDUAL, row)[0]
                for j in range(size):
                    row_of(basis, j)[i] = row_in(self.covariates, row)[j * TILE_ROWS]
            for j in range(size):
                fit.gradient[j] -= dot(row_of(basis, j), residuals, basis.columns)
            self.add_block(fit, basis, irls)
            done += basis.columns

    cdef void evaluate(self, Fit** fits, Index count) noexcept nogil:
        """The sums at each fit's own point. Their columns must have been spread."""
        cdef Index j, k, tile, size = self.covariates.size
        cdef Index[MOST_FITS] gaps_done
        for k in range(count):
            fits[k].sums, gaps_done[k] = Sums(0, 0, 0, 0, 0, 0), 0
            copy(self.coefficients + 2 * k * size, fits[k].shift, size)
            copy(self.coefficients + (2 * k + 1) * size, fits[k].regression, size)
            for j in range(size if fits[k].wants_block else 0):
                clear(row_of(fits[k].block.upper, j), size)
        clear(self.products, WIDTH * size)
        for tile in range(self.covariates.n_tiles):
            copy(self.outcomes, self.covariates.extra(OUTCOME, tile * TILE_ROWS), TILE_ROWS)
            clear(self.vectors, 2 * count * TILE_ROWS)
            add_product(
                matrix(self.vectors, 2 * count, TILE_ROWS, TILE_ROWS),
                matrix(self.coefficients, 2 * count, size, size), self.covariates.basis(tile),
            )
            for k in range(count):
                evaluate_tile(self, fits[k], tile, self.vectors + 2 * k * TILE_ROWS, gaps_done + k)
            add_products(self, tile, 2 * count)
        for k in range(count):
            collect(self, 2 * k, fits[k].gradient)
            collect(self, 2 * k + 1, fits[k].border)

    cdef void evaluate_lumped(self, Fit* fit) noexcept nogil:
        """The same, with the block, in a time that follows the column's entries."""
        cdef double[3][TILE_ROWS] own
        cdef double* z = own[0]
        cdef double* weights = own[1]
        cdef double* irls = own[2]
        cdef Index i, tile, row = self.covariates.model_row
        cdef double q = row_in(self.covariates, row)[0]
        cdef double eta = self.covariates.extra(PREDICTOR, row)[0] + q * fit.shift[0]
        fit.sums, fit.lumped = Sums(0, 0, 0, 0, 0, 0), fit.lumped - q * fit.regression[0]
        fit.gradient[0] = fit.border[0] = row_of(fit.block.upper, 0)[0] = 0
        for tile in range(count_blocks(fit.x.n_listed + 1, TILE_ROWS)):
            gather_lumped(self, fit, tile * TILE_ROWS, z, weights)
            for i in range(TILE_ROWS):
                self.vectors[i] = eta + fit.slope * z[i]
            fit.sums.loss += respond(self, weights, self.vectors, irls)
            add_sums(&fit.sums, z, self.vectors, irls, irls, irls)
            fit.gradient[0] += q * block_sum(self.vectors, TILE_ROWS)
            fit.border[0] += q * block_sum(self.vectors + TILE_ROWS, TILE_ROWS)
            row_of(fit.block.upper, 0)[0] += q * q * block_sum(irls, TILE_ROWS)

    cdef void add_block(self, Fit* fit, Matrix basis, const double* irls) noexcept nogil:
        cdef Matrix weighted = matrix(self.gathered, basis.rows, basis.columns, TILE_ROWS)
        cdef Index i, j
        for j in range(basis.rows):
            for i in range(basis.columns):
                row_of(weighted, j)[i] = irls[i] * row_of(basis, j)[i]
        add_product(fit.block.upper, weighted, transposed(basis), True)


cdef void gather_lumped(
    ScanPass task, Fit* fit, Index first, double* z, double* weights
) noexcept nogil:
    """A tile of the listed rows from `first` on. One for all the others follows the last."""
    cdef Index i, row, count = min(TILE_ROWS, fit.x.n_listed - first)
    cdef double own, weight = task.covariates.total_weight, events = task.covariates.total_events
    fill(z, fit.lumped, TILE_ROWS)
    clear(weights, TILE_ROWS)
    for i in range(count):
        row = fit.x.rows[first + i]
        z[i] += fit.x.listed[first + i]
        weights[i] = task.covariates.extra(ROW_WEIGHT, row)[0]
        task.outcomes[i] = task.covariates.extra(OUTCOME, row)[0]
    if count < TILE_ROWS:
        for i in range(fit.x.n_listed + fit.x.n_gaps):
            row = fit.x.rows[i] if i < fit.x.n_listed else fit.x.gaps[i - fit.x.n_listed]
            own = task.covariates.extra(ROW_WEIGHT, row)[0]
            weight -= own
            events -= own * task.covariates.extra(OUTCOME, row)[0]
        weights[count], task.outcomes[count] = weight, events / weight if weight else 0


cdef void add_products(ScanPass task, Index tile, Index n_vectors) noexcept nogil:
    add_product(
        matrix(task.products, task.covariates.size, n_vectors, WIDTH), task.covariates.basis(tile),
        transposed(matrix(task.vectors, n_vectors, TILE_ROWS, TILE_ROWS)),
    )


cdef void collect(ScanPass task, Index vector, double* out) noexcept nogil:
    cdef Index j
    for j in range(task.covariates.size):
        out[j] = task.products[j * WIDTH + vector]


cdef void start_rare(Covariates covariates, Fit* fit) noexcept nogil:
    cdef Index j, k, row
    cdef double z, weighted
    cdef const double* q
    for k in range(fit.x.n_listed):
        row, z = fit.x.rows[k], fit.x.listed[k]
        q, weighted = row_in(covariates, row), covariates.extra(IRLS, row)[0] * z
        fit.sums.gradient += covariates.extra(RESIDUAL, row)[0] * z
        fit.sums.curvature += weighted * z
        for j in range(covariates.size):
            fit.border[j] += weighted * q[j * TILE_ROWS]


cdef void start_dense(Covariates covariates, Fit* fit, Index tile, double* out) noexcept nogil:
    """Write Wz to `out`."""
    cdef Index i, k, first = tile * TILE_ROWS
    cdef const double* irls = covariates.extra(IRLS, first)
    cdef const double* residuals = covariates.extra(RESIDUAL, first)
    cdef const double* values = fit.x.values + first
    cdef doubles[2] gradient
    cdef doubles[2] curvature
    cdef doubles z, weighted
    memset(gradient, 0, sizeof(gradient))
    memset(curvature, 0, sizeof(curvature))
    for i in range(TILE_ROWS // LANES // 2):
        for k in range(2):
            z = at(values)[2 * i + k]
            at(out)[2 * i + k] = weighted = at(irls)[2 * i + k] * z
            gradient[k] += at(residuals)[2 * i + k] * z
            curvature[k] += weighted * z
    fit.sums.gradient += total(gradient[0] + gradient[1])
    fit.sums.curvature += total(curvature[0] + curvature[1])


cdef void evaluate_tile(
    ScanPass task, Fit* fit, Index tile, double* pair, Index* gaps_done
) noexcept nogil:
    """Turn a `pair` of vectors from Q shift and Q regression into r and Wz."""
    cdef Index i, first = tile * TILE_ROWS
    cdef double* z = fit.x.values + first
    cdef const double* predictors = task.covariates.extra(PREDICTOR, first)
    cdef const double* weights = task.covariates.extra(ROW_WEIGHT, first)
    cdef const double* former = task.covariates.extra(IRLS, first)
    cdef double[2][TILE_ROWS] masked
    cdef double[TILE_ROWS] irls
    cdef double slope = fit.slope
    cdef doubles own
    for i in range(TILE_ROWS // LANES):
        at(z)[i] = own = at(z)[i] - at(pair + TILE_ROWS)[i]
        at(pair)[i] += at(predictors)[i] + own * slope
    if has_gap(&fit.x, first, gaps_done[0]):
        copy(masked[0], weights, TILE_ROWS)
        mask_gaps(&fit.x, first, gaps_done, masked[0])
        for i in range(TILE_ROWS):
            masked[1][i] = former[i] if masked[0][i] else 0
        weights, former = masked[0], masked[1]
    elif not task.covariates.weighted and first + TILE_ROWS <= task.covariates.outcomes.n_rows:
        weights = NULL  # the loss then needs few logarithms
    fit.sums.loss += respond(task, weights, pair, irls)
    add_sums(&fit.sums, z, pair, irls, former, task.covariates.extra(SENSITIVITY, first))
    if fit.wants_block:
        task.add_block(fit, task.covariates.basis(tile), irls)


cdef inline void add_sums(
    Sums* sums, const double* values, double* pair, const double* irls, const double* former,
    const double* sensitivities,
) noexcept nogil:
    cdef doubles[5] own
    cdef doubles z, weighted, change
    cdef Index i
    memset(own, 0, sizeof(own))
    for i in range(TILE_ROWS // LANES):
        z, change = at(values)[i], at(irls)[i] - at(former)[i]
        at(pair + TILE_ROWS)[i] = weighted = at(irls)[i] * z
        own[0] += at(pair)[i] * z
        own[1] += weighted * z
        own[2] += (weighted * z) * (z * z)
        own[3] += z * z
        own[4] += (at(sensitivities)[i] * change) * change
    sums.gradient += total(own[0])
    sums.curvature += total(own[1])
    sums.kurtosis += total(own[2])
    sums.length += total(own[3])
    sums.change += total(own[4])


cdef inline double total(doubles lanes) noexcept nogil:
    return sum_lanes(<double*>&lanes)
