"""The loss near an anchor, from a coarse copy of X.

The anchor w0 is the last point that was evaluated exactly, with predictors z0, residuals r0 and
gradient g0. With C the copy and z = z0 + C (w - w0), the surrogate is

    loss(z) - r0'(z - z0) + g0'(w - w0),  and its gradient is  g0 + C'(r - r0).

Its errors are thus in proportion to the way from the anchor, as in iterative refinement with mixed
precision (Moler 1967). They can cost time, but no fit stops on an estimate.
"""

cimport cython
from libc.math cimport NAN, fabs
from libc.stdint cimport uint32_t
from libc.string cimport memset

from ..design.coarse cimport CoarseCopy
from ..family.family cimport Family
from ..layout cimport Layout
from ..linalg.products cimport Matrix, matrix, row_of
from ..linalg.vectors cimport MAX_BLOCK, add_scaled, block_sum, clear, combine, copy, dot
from ..platform cimport Index
from ..runtime.memory cimport count_blocks, round_up
from .local cimport DerivativePass, LocalObjective

# The memory that it may take: as much as X and a little, but only a little if X is tall
cdef const double SPARE_BYTES = 16e6, TALL_BYTES = 40e6
cdef const double TALL = 120  # rows for each parameter

# Speed
cdef const double MOST_ERROR = 0.1  # of the curvature along a move; with more, the copy is no use
cdef const double MOST_SHARE = 0.6  # of an exact pass's cost
cdef const double ANCHOR_COST = 4  # nanoseconds for a row and a predictor
cdef const double TABLE_COST = 0.5  # nanoseconds to convert or add up an entry
cdef const double LEAST_RESIDUAL = 1e-25  # a smaller one's products may be subnormal, and slow
cdef enum:
    BLOCKS_PER_CHECK = 32  # for signals
    STRIP = 256  # columns of a table that stay in the first cache


cdef enum Phase:
    SLOPES  # into the copy's layout
    ROWS
    SUMS  # out of it


@cython.final
cdef class AnchorPass(DerivativePass):
    """An exact pass that keeps what it finds for each row. The first also writes the copy."""

    cdef CoarseCopy x
    cdef bint stores
    cdef Matrix predictors, residuals

    cdef void respond(self, Index first, Matrix predictors, double* results) noexcept nogil:
        if self.stores:
            self.x.store(first, predictors.columns)
        keep(predictors, self.predictors, first)
        results[0] += self.family.evaluate(first, predictors)
        keep(predictors, self.residuals, first)


cdef inline void keep(Matrix block, Matrix whole, Index first) noexcept nogil:
    cdef Index k
    for k in range(block.rows):
        copy(row_of(whole, k) + first, row_of(block, k), block.columns)


cdef struct Workspace:  # of a chunk
    double* loss
    double* totals  # of each predictor's residuals
    double* predictors
    float* singles  # the same, in float32
    float* sums


@cython.final
cdef class CoarsePass(Task):
    """The change in the gradient over a move from the anchor; or, if `product`, its linear part."""

    cdef CoarseCopy x
    cdef Family family
    cdef AnchorPass anchor
    cdef Layout layout
    cdef double cost  # rough nanoseconds
    cdef bint product
    cdef Phase phase
    cdef Matrix move, out
    cdef float* slopes
    cdef double* workspaces
    cdef Index workspace_each
    cdef int n_row_chunks

    cdef int prepare(self) except -1:
        cdef Index count = self.x.n_predictors, table = round_up(self.x.table_size, 32) // 2
        self.n_row_chunks = min(self.team.chunks_for(self.cost), max(1, <Index>self.cost // table))
        self.workspace_each = round_up(count + 1, 16) + count * MAX_BLOCK * 3 // 2 + table
        self.slopes = <float*>self.allocate(table + self.n_row_chunks * self.workspace_each)
        self.workspaces = <double*>self.slopes + table
        clear(<double*>self.slopes, table)
        return 0

    cdef inline Workspace workspace(self, int chunk) noexcept nogil:
        cdef double* start = self.workspaces + chunk * self.workspace_each
        cdef double* predictors = start + round_up(self.x.n_predictors + 1, 16)
        cdef Index block = self.x.n_predictors * MAX_BLOCK
        cdef float* singles = <float*>(predictors + block)
        return Workspace(start, start + 1, predictors, singles, singles + block)

    cdef double run(self, bint product, const double* move, double* out) except? -1 nogil:
        """Return the loss, less its linear part."""
        cdef int chunk, for_table = self.team.chunks_for(TABLE_COST * self.layout.size)
        cdef Index k
        self.product, self.move, self.out = product, self.layout.rows(move), self.layout.rows(out)
        self.run_phase(SLOPES, for_table)
        self.run_phase(ROWS, self.n_row_chunks)
        self.run_phase(SUMS, self.team.chunks_for(TABLE_COST * self.layout.size * self.n_chunks))
        cdef Workspace own = self.workspace(0)
        for chunk in range(1, self.n_row_chunks):
            add_scaled(own.loss, 1, self.workspace(chunk).loss, 1 + self.out.rows)
        for k in range(self.out.rows):
            row_of(self.out, k)[0] = own.totals[k]
        return own.loss[0]

    cdef int run_phase(self, Phase phase, int n_chunks) except -1 nogil:
        self.phase, self.n_chunks = phase, n_chunks
        return self.team.run(self)

    cdef void work(self, int chunk) noexcept nogil:
        cdef Index count = self.x.n_rows if self.phase == ROWS else self.x.n_columns
        cdef Index first = self.boundary(chunk, count), last = self.boundary(chunk + 1, count)
        if self.phase == ROWS:
            self.sum_rows(chunk, first, last)
            return
        while first < last:
            if self.phase == SLOPES:
                self.write_slopes(first, min(STRIP, last - first))
            else:
                self.collect(first, min(STRIP, last - first))
            first += STRIP

    cdef void write_slopes(self, Index first, Index count) noexcept nogil:
        cdef Index j, k, step = self.x.column_stride
        cdef const double* slopes
        cdef float* out
        for k in range(self.move.rows):
            slopes = row_of(self.move, k) + 1 + first
            out = self.slopes + k * self.x.predictor_stride + first * step
            for j in range(count):
                out[j * step] = <float>slopes[j]

    cdef void collect(self, Index first, Index count) noexcept nogil:
        cdef Index j, k, step = self.x.column_stride, apart = self.x.predictor_stride
        cdef float* sums = self.workspace(0).sums + first * step
        cdef const float* more
        cdef double* out
        cdef int chunk
        for chunk in range(1, self.n_row_chunks):
            more = self.workspace(chunk).sums + first * step
            for k in range(self.out.rows if step == 1 else 1):
                for j in range(k * apart, k * apart + count * step):
                    sums[j] += more[j]
        for k in range(self.out.rows):
            out = row_of(self.out, k) + 1 + first
            for j in range(count):
                out[j] = sums[k * apart + j * step]

    cdef void sum_rows(self, int chunk, Index first, Index last) noexcept nogil:
        cdef Workspace own = self.workspace(chunk)
        cdef Index count, done = 0
        clear(own.loss, 1 + self.x.n_predictors)
        memset(own.sums, 0, self.x.table_size * sizeof(float))
        while first < last:
            count = min(self.x.block_rows, last - first)
            self.x.write_predictors(first, count, self.slopes, own.singles)
            self.respond(first, matrix(own.predictors, self.x.n_predictors, count, MAX_BLOCK), &own)
            self.x.add_gradient(first, count, own.singles, own.sums)
            first += count
            done += 1
            if done % BLOCKS_PER_CHECK == 0 and self.team.should_stop(chunk):
                break

    cdef void respond(self, Index first, Matrix block, Workspace* own) noexcept nogil:
        """Replace the change in the predictors by that in the residuals."""
        cdef Index i, k, count = block.columns
        cdef double intercept
        cdef double* z
        cdef float* singles
        for k in range(block.rows):
            z, singles = row_of(block, k), own.singles + k * MAX_BLOCK
            intercept = row_of(self.move, k)[0]
            for i in range(count):
                z[i] = intercept + singles[i]
            if not self.product:
                own.loss[0] -= dot(z, row_of(self.anchor.residuals, k) + first, count)
                add_scaled(z, 1, row_of(self.anchor.predictors, k) + first, count)
        if self.product:
            self.family.apply_curvature(first, block)
        else:
            own.loss[0] += self.family.evaluate(first, block)
        for k in range(block.rows):
            z, singles = row_of(block, k), own.singles + k * MAX_BLOCK
            if not self.product:
                add_scaled(z, -1, row_of(self.anchor.residuals, k) + first, count)
            own.totals[k] += block_sum(z, count)
            for i in range(count):
                singles[i] = <float>(0.0 if fabs(z[i]) < LEAST_RESIDUAL else z[i])


cdef class Surrogate(Owner):
    cdef double evaluate(self, const double* w, double* gradient) except? -1 nogil:
        """Exactly, and make `w` the anchor."""
        cdef double loss = evaluate_exactly(self, w, gradient)
        set_anchor(self, w, gradient)
        return loss

    cdef double estimate(self, const double* w, double* gradient) except? -1 nogil:
        cdef Index size = self.objective.layout.size
        self.objective.work.passes += share_of(<CoarsePass>self.coarse, self.objective)
        self.objective.family.tails = self.objective.tails
        combine(self.move, 1, w, -1, self.anchor, size)
        cdef double loss = (<CoarsePass>self.coarse).run(False, self.move, gradient)
        self.curvature = dot(gradient, self.move, size)
        add_scaled(gradient, 1, self.gradient, size)
        return loss + dot(self.gradient, self.move, size)

    cdef double confirm(self, double* w, double* gradient) except? -1 nogil:
        """Evaluate `w`, the last to be estimated. If that was wrong, give up the anchor, and
        return NaN with `w` back there."""
        cdef Index size = self.objective.layout.size
        cdef double loss = evaluate_exactly(self, w, gradient)
        cdef double curvature = dot(gradient, self.move, size) - dot(self.gradient, self.move, size)
        if fabs(curvature - self.curvature) <= MOST_ERROR * self.curvature:
            set_anchor(self, w, gradient)
            return loss
        copy(w, self.anchor, size)
        self.anchored = False
        return NAN

    cdef int multiply(self, const double* v, double* out) except -1 nogil:
        """Roughly, once there has been an anchor."""
        self.objective.work.products += share_of(<CoarsePass>self.coarse, self.objective)
        (<CoarsePass>self.coarse).run(True, v, out)
        return 0


cdef double evaluate_exactly(Surrogate s, const double* w, double* gradient) except? -1 nogil:
    cdef Index count = s.objective.layout.n_predictors
    s.objective.work.passes += 1
    s.objective.family.tails = s.objective.tails
    (<AnchorPass>s.exact).stores = not s.anchored
    s.exact.prepare(count, count, s.objective.costs.gradient)
    s.exact.run(w)
    return s.exact.collect(gradient)


cdef void set_anchor(Surrogate s, const double* w, const double* gradient) noexcept nogil:
    copy(s.anchor, w, s.objective.layout.size)
    copy(s.gradient, gradient, s.objective.layout.size)
    s.anchored = True


cdef inline double share_of(CoarsePass task, Objective objective) noexcept nogil:
    return task.cost / objective.costs.gradient


cdef Surrogate surrogate_for(Objective objective):
    """None unless the objective's design has a copy that is quick and small enough."""
    if type(objective) is not LocalObjective or objective.layout.n_own:
        return None
    cdef LocalObjective local = <LocalObjective>objective
    cdef Index n = local.design.n_rows, count = local.layout.n_predictors
    cdef CoarsePass coarse = CoarsePass()
    coarse.x = local.design.coarse_copy(count)
    if coarse.x is None:
        return None
    coarse.cost = local.costs.gradient + n * (
        coarse.x.row_cost + ANCHOR_COST * count - local.costs.row.products
    )
    cdef Index size = count_blocks(coarse.x.n_words, 2)
    cdef double most_bytes = SPARE_BYTES + local.costs.bytes
    if n >= TALL * local.layout.size:
        most_bytes = min(most_bytes, TALL_BYTES)
    if share_of(coarse, local) > MOST_SHARE or sizeof(double) * (size + 2 * n * count) > most_bytes:
        return None
    coarse.x.words = <uint32_t*>coarse.allocate(size)
    coarse.family, coarse.layout, coarse.team = local.family, local.layout, local.team
    coarse.anchor = anchor_pass(local, coarse.x)
    coarse.prepare()
    cdef Surrogate result = Surrogate()
    result.objective, result.exact, result.coarse = local, coarse.anchor, coarse
    result.anchor = result.allocate(3 * local.layout.size)
    result.gradient = result.anchor + local.layout.size
    result.move = result.gradient + local.layout.size
    return result


cdef AnchorPass anchor_pass(LocalObjective objective, CoarseCopy x):
    cdef AnchorPass task = AnchorPass(objective.design, objective.team)
    cdef Index n = x.n_rows, count = x.n_predictors
    task.family, task.x = objective.family, x
    task.offset, task.n_offsets = objective.family.offset, count
    task.predictors = matrix(task.allocate(count * n), count, n, n)
    task.residuals = matrix(task.allocate(count * n), count, n, n)
    return task
