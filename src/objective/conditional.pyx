"""The passes of a matched fit. If a set is too large for a block, all the predictors come first.

Each row of X should be less its set's first, as `within_sets` leaves it. That changes no
probability, and leaves nothing to cancel.
"""

cimport cython
cimport numpy as cnp
from libc.math cimport INFINITY

from ..design.design cimport MAX_SAMPLE, Design, Sample
from ..family.conditional cimport Conditional
from ..linalg.products cimport (
    Matrix, add_product, copy_by_columns, matrix, row_of, row_range, transposed,
)
from ..linalg.vectors cimport MAX_BLOCK, clear, copy, fill, weyl
from ..platform cimport Index
from ..runtime.memory cimport (
    Buffer, count_blocks, data_of, doubles_of, new_array, padded, round_up,
)
from ..runtime.team cimport Task
from .local cimport DerivativePass, LocalObjective
from .objective cimport DIAGONAL, MAX_OVERSTATEMENT, Audit, Request
from .passes cimport Pass
from .sampling cimport Sampling, draw

# Speed
cdef const double ROW_COST = 5, FREQUENCY_COST = 8  # nanoseconds
cdef const double MAX_SUM_BYTES = 2e9  # fewer threads are used rather than more memory than this
cdef enum:
    BATCH_ROWS = 96  # of small sets, that are multiplied at once
    SETS_PER_CHECK = 1024  # for signals


cdef double respond_to_sets(Conditional sets, bint product, Index first, Index last) noexcept nogil:
    if not product:
        return sets.evaluate_sets(first, last)
    sets.curve_sets(first, last)
    return 0


@cython.final
cdef class WholeSets(DerivativePass):
    """Its blocks end only where sets do."""

    cdef Conditional sets

    cdef Index next_wanted(self, Index first, Index last) noexcept nogil:
        return self.sets.starts[self.sets.set_from(first)]

    cdef Index rows_in_block(self, Index first, Index last) noexcept nogil:
        cdef Index end = self.sets.set_from(min(last, first + self.block_rows))
        end -= self.sets.starts[end] > first + self.block_rows
        return self.sets.starts[end] - first

    cdef void respond(self, Index first, Matrix predictors, double* results) noexcept nogil:
        cdef Index end = self.sets.set_from(first + predictors.columns)
        copy(self.sets.values + first, row_of(predictors, 0), predictors.columns)
        results[0] += respond_to_sets(self.sets, self.product, self.sets.set_from(first), end)
        self.sets.evaluate(first, predictors)


@cython.final
cdef class KeptPredictors(Pass):
    cdef double* out

    cdef void respond(self, Index first, Matrix predictors, double* results) noexcept nogil:
        if predictors.rows == 1:
            copy(self.out + first, row_of(predictors, 0), predictors.columns)
        else:
            copy_by_columns(predictors, self.out + first * predictors.rows, predictors.rows)


@cython.final
cdef class SetResponses(Task):
    """Each set's residuals or, if `product`, its Hessian times its values."""

    cdef Conditional family
    cdef bint product
    cdef double* losses

    cdef void work(self, int chunk) noexcept nogil:
        cdef Index first = self.boundary(chunk, self.family.n_sets), end
        cdef Index last = self.boundary(chunk + 1, self.family.n_sets)
        cdef double loss = 0
        while first < last and not self.team.should_stop(chunk):
            end = min(last, first + SETS_PER_CHECK)
            loss += respond_to_sets(self.family, self.product, first, end)
            first = end
        self.losses[chunk] = loss


cdef struct Batch:  # one thread's share of a Hessian
    Matrix sums  # its lower triangle
    Matrix rows  # [1, X] for the sets in hand, if X is dense
    Matrix images  # their Hessians times those
    double* workspace


@cython.final
cdef class SetGrams(Task):
    """The sum of X'CX over sets, which are drawn in proportion to the traces of their C."""

    cdef Design design
    cdef Conditional family
    cdef double certain  # see Sampling; 0 for every set
    cdef Index height, workspace_each
    cdef Buffer workspaces

    cdef int run(self, Request request, double row_cost, double* out) except -1 nogil:
        cdef Index i, j, n = self.design.n_rows, width = self.design.n_columns + 1
        cdef double total = 0
        cdef int chunk
        for i in range(n if request.rows < INFINITY else 0):
            total += self.family.cache[i]
        self.certain = total / request.rows * n / self.family.n_sets
        self.height = round_up(BATCH_ROWS + self.family.largest, 16)
        self.workspace_each = width * padded(width) + round_up(2 * self.height + (
            2 * (most_entries(self) + width) if self.design.is_sparse()
            else 2 * self.height * padded(width) + self.design.sample_workspace()
        ), 16)
        self.n_chunks = <int>max(1.0, min(
            MAX_SUM_BYTES / sizeof(double) / self.workspace_each,
            self.team.chunks_for(min(<double>n, request.rows) * row_cost),
        ))
        self.reserve(&self.workspaces, self.n_chunks * self.workspace_each)
        self.team.run(self)
        for i in range(width):
            for j in range(i + 1):
                total = 0
                for chunk in range(self.n_chunks):
                    total += row_of(batch_of(self, chunk).sums, i)[j]
                total = 0 if j == 0 or (i == j and total < 0) else total
                out[i * width + j] = out[j * width + i] = total
        return 0

    cdef void work(self, int chunk) noexcept nogil:
        cdef Index i, count, first = self.boundary(chunk, self.family.n_sets)
        cdef Index last = self.boundary(chunk + 1, self.family.n_sets)
        cdef Index[MAX_BLOCK] sets
        cdef double[MAX_BLOCK] probabilities
        cdef Batch batch = batch_of(self, chunk)
        clear(row_of(batch.sums, 0), batch.sums.rows * batch.sums.row_stride)
        while first < last and not self.team.should_stop(chunk):
            count = draw_sets(self, first, min(MAX_BLOCK, last - first), sets, probabilities)
            if not self.design.is_sparse():
                add_dense_sets(self, &batch, sets, probabilities, count)
            for i in range(count if self.design.is_sparse() else 0):
                add_sparse_set(self, &batch, sets[i], 1 / probabilities[i])
            first += MAX_BLOCK


cdef Batch batch_of(SetGrams task, int chunk) noexcept nogil:
    cdef Index width = task.design.n_columns + 1, stride = padded(width)
    cdef Batch batch
    batch.sums = matrix(task.workspaces.data + chunk * task.workspace_each, width, width, stride)
    if task.design.is_sparse():
        batch.rows = matrix(row_of(batch.sums, width), 0, 1, 1)
    else:
        batch.rows = matrix(row_of(batch.sums, width), 0, width, stride)
    batch.images = row_range(batch.rows, task.height, 0)
    batch.workspace = row_of(batch.images, task.height)
    return batch


cdef Index draw_sets(
    SetGrams task, Index first, Index count, Index* sets, double* probabilities
) noexcept nogil:
    cdef double[MAX_BLOCK] traces
    cdef Index i, s
    for s in range(count):
        sets[s], probabilities[s], traces[s] = first + s, 1, 0
        if task.certain:
            for i in range(task.family.starts[first + s], task.family.starts[first + s + 1]):
                traces[s] += task.family.cache[i]
    if not task.certain:
        return count
    return draw(traces, first, count, Sampling(task.certain, 0, 0), sets, probabilities)


cdef void add_dense_sets(
    SetGrams task, Batch* batch, const Index* sets, const double* probabilities, Index count
) noexcept nogil:
    cdef const Index* starts = task.family.starts
    cdef Index i, size, end, done = 0, height
    while done < count:
        end, height = done, 0
        while end < count and height < BATCH_ROWS:
            height += starts[sets[end] + 1] - starts[sets[end]]
            end += 1
        load_sets(task, batch, sets + done, end - done)
        height = 0
        for i in range(done, end):
            size = starts[sets[i] + 1] - starts[sets[i]]
            task.family.curve_set(
                sets[i], 1 / probabilities[i], row_range(batch.rows, height, size),
                row_range(batch.images, height, size),
            )
            height += size
        for i in range(count_blocks(height, 2 * BATCH_ROWS)):
            size = min(2 * BATCH_ROWS, height - 2 * BATCH_ROWS * i)
            add_product(
                batch.sums, transposed(row_range(batch.rows, 2 * BATCH_ROWS * i, size)),
                row_range(batch.images, 2 * BATCH_ROWS * i, size), True,
            )
        done = end


cdef void load_sets(SetGrams task, Batch* batch, const Index* sets, Index count) noexcept nogil:
    cdef Index[MAX_SAMPLE] rows
    cdef double[MAX_SAMPLE] ones
    cdef Sample sample = Sample(&rows[0], &ones[0], 0, False, batch.workspace)
    cdef Index i, k, end, done = 0
    cdef Matrix tile
    for k in range(count):
        end = task.family.starts[sets[k] + 1]
        for i in range(task.family.starts[sets[k]], end):
            rows[sample.count], ones[sample.count] = i, 1
            sample.count += 1
            if sample.count == MAX_SAMPLE or (k == count - 1 and i == end - 1):
                tile = task.design.pack(&sample)
                tile.columns = batch.rows.columns
                copy_rows(tile, row_range(batch.rows, done, sample.count))
                done, sample.count = done + sample.count, 0


cdef void copy_rows(Matrix source, Matrix out) noexcept nogil:
    cdef Index i, j
    if source.column_stride != 1:
        copy_by_columns(transposed(source), row_of(out, 0), out.row_stride)
        return
    for i in range(source.rows):
        for j in range(source.columns):
            row_of(out, i)[j] = row_of(source, i)[j]


cdef Index most_entries(SetGrams task) except -1 nogil:
    """That one set of a sparse X stores."""
    cdef Index i, s, count, most = 0, p = task.design.n_columns
    cdef double* values = task.reserve(&task.workspaces, 2 * p + 1)
    for s in range(task.family.n_sets):
        count = 0
        for i in range(task.family.starts[s], task.family.starts[s + 1]):
            count += task.design.write_entries(i, <int*>(values + p), values)
        most = max(most, count)
    return most


cdef void add_sparse_set(SetGrams task, Batch* batch, Index s, double scale) noexcept nogil:
    """One stored column at a time. An entry's row is negated once its column has been done."""
    cdef Index first = task.family.starts[s], size = task.family.starts[s + 1] - first
    cdef Index i, e, k, added, count = 0
    cdef Index room = (task.workspace_each - (batch.workspace - row_of(batch.sums, 0))) // 2
    cdef double* values = batch.workspace
    cdef int* columns = <int*>(values + room)
    cdef int* rows = columns + room
    cdef Matrix column = row_range(batch.rows, 0, size)
    cdef double* v = row_of(column, 0)
    cdef double* out
    for i in range(size):
        added = task.design.write_entries(first + i, columns + count, values + count)
        for e in range(count, count + added):
            rows[e] = i
        count += added
    for e in range(count):
        if rows[e] < 0:
            continue
        clear(v, size)
        for k in range(e, count):
            if columns[k] == columns[e]:
                v[rows[k]], rows[k] = values[k], ~rows[k]
        task.family.curve_set(s, scale, column, column)
        out = row_of(batch.sums, 1 + columns[e]) + 1
        for k in range(count):
            out[columns[k]] += values[k] * v[max(rows[k], ~rows[k])]


@cython.final
cdef class ConditionalObjective(LocalObjective):
    """Its intercept changes nothing, so must be frozen."""

    cdef Conditional sets
    cdef KeptPredictors predictors
    cdef SetResponses responses  # None if every set fits in a block
    cdef SetGrams set_grams
    cdef Buffer moves

    def __init__(self, Design design, Conditional family not None, centre, n_threads, exact=False):
        LocalObjective.__init__(self, design, family, None, n_threads, exact)
        cdef double row_cost = ROW_COST + FREQUENCY_COST * family.effort
        self.predictors, self.n_levels = KeptPredictors(design, self.team), 0
        self.set_grams = SetGrams()
        self.sets = self.set_grams.family = family
        self.set_grams.design, self.set_grams.team = design, self.team
        self.costs.gradient += design.n_rows * row_cost
        if family.largest <= self.derivatives.block_rows:
            self.derivatives = WholeSets(design, self.team)
            (<WholeSets>self.derivatives).sets = family
            self.derivatives.prepare(1, 1, self.costs.gradient)
        else:
            self.responses = SetResponses()
            self.responses.family, self.responses.team = family, self.team
            self.responses.n_chunks = self.team.chunks_for(design.n_rows * row_cost)
            self.responses.losses = self.allocate(self.responses.n_chunks)
            self.costs.gradient += design.n_rows * self.costs.row.products / 2
        self.costs.row.exact_gram += 2 * row_cost + self.costs.row.moments * (2 + family.effort)
        self.costs.row.gram = self.costs.row.exact_gram

    cdef int predict(self, const double* w, Index count, double* out) except -1 nogil:
        self.predictors.out, self.predictors.n_offsets = out, 1
        self.predictors.prepare(count, 0, self.costs.n_rows * self.costs.row.products)
        return self.predictors.run(w)

    cdef double differentiate(
        self, bint product, const double* w, const double* offset, double* out
    ) except? -1 nogil:
        cdef double loss = 0
        cdef int chunk
        if self.responses is None:
            return LocalObjective.differentiate(self, product, w, offset, out)
        self.predictors.offset, self.sets.tails = offset, self.tails
        self.responses.product = product
        self.predict(w, 1, self.sets.values)
        self.team.run(self.responses)
        for chunk in range(self.responses.n_chunks):
            loss += self.responses.losses[chunk]
        LocalObjective.differentiate(self, product, NULL, NULL, out)
        return loss

    cdef int curvature(self, Request request, double* out) except -1 nogil:
        if request.structure == DIAGONAL:
            return LocalObjective.curvature(self, request, out)
        self.work.hessians += 1
        self.set_grams.run(request, self.costs.row.gram, out)
        return self.audits.remember()

    cdef int audit(self, const double* moves, bint aged, double light, Audit* out) except -1 nogil:
        """A row's move is measured from that of the row of its set that is most in doubt."""
        cdef Index i, k, s, anchor, n = self.design.n_rows, count = 3 if aged else 1
        cdef double level
        self.audits.light, self.audits.aged, out[0] = light, aged, Audit(0, 0, 0)
        if self.audits.next_wanted(0, n) == n:
            return 0
        cdef double* table = self.reserve(&self.moves, count * n)
        self.predictors.offset = NULL
        self.predict(moves, count, table)
        for s in range(self.sets.n_sets):
            anchor = self.sets.starts[s]
            for i in range(anchor, self.sets.starts[s + 1]):
                anchor = i if self.sets.cache[i] > self.sets.cache[anchor] else anchor
            for k in range(count):
                level = table[anchor * count + k]
                for i in range(self.sets.starts[s], self.sets.starts[s + 1]):
                    table[i * count + k] -= level
        self.audits.offset, self.audits.n_offsets = table, count
        return LocalObjective.audit(self, NULL, aged, light, out)

    def residuals(self):
        """The loss's derivative in each row's predictor, if the last pass was an evaluation."""
        result = new_array(self.design.n_rows)
        copy(doubles_of(result, len(result)), self.sets.values, self.design.n_rows)
        return result

    def sample(self, double wanted):
        """Of whole sets, each as likely as the others."""
        cdef Index i, s, drawn = 0, n = self.design.n_rows
        cdef double share = max(wanted / n, 1 / MAX_OVERSTATEMENT)
        rows = new_array(n, -1, cnp.NPY_INTP)
        cdef Index* out = <Index*>data_of(rows, n, cnp.NPY_INTP)
        for s in range(self.sets.n_sets):
            if weyl(s) < share:
                for i in range(self.sets.starts[s], self.sets.starts[s + 1]):
                    out[drawn], drawn = i, drawn + 1
        probabilities = new_array(drawn)
        fill(doubles_of(probabilities, drawn), share, drawn)
        return rows[:drawn], probabilities, None
