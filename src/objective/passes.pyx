"""One blocked, threaded pass over X: linear predictors, a response, and X' times that response."""

from ..design.design cimport Block
from ..layout cimport intercepts_of, slopes_of
from ..linalg.products cimport copy_by_columns, matrix, row_of, row_range, transposed
from ..linalg.vectors cimport add_scaled, block_sum, clear, copy, fill
from ..platform cimport LANES
from ..runtime.memory cimport round_up
from ..runtime.team cimport Team, abstract

cdef enum:
    MAX_RESULTS = 3
    BLOCKS_PER_CHECK = 32  # for signals


cdef class Pass(Task):
    """A chunk's workspace holds its sums for the slopes, those for the intercepts, its results, a
    block's predictors, and what the design needs."""

    def __init__(self, Design design not None, Team team not None):
        self.design, self.team = design, team

    cdef void respond(self, Index first, Matrix predictors, double* results) noexcept nogil:
        """Replace the predictors by the response, and bring the chunk's results up to date."""
        abstract(self, "respond")

    cdef Index next_wanted(self, Index first, Index last) noexcept nogil:
        """The first row of the next block."""
        return first

    cdef Index rows_in_block(self, Index first, Index last) noexcept nogil:
        """At most `block_rows`. It may pass `last`, if `next_wanted` then skips those rows."""
        return min(self.block_rows, last - first)

    cdef int prepare(self, Index n_predictors, Index n_sums, double nanoseconds) except -1 nogil:
        cdef Index n = self.design.n_rows, p = self.design.n_columns
        self.n_predictors, self.n_sums = n_predictors, n_sums
        self.block_rows = min(self.design.block_rows(n_predictors), round_up(n, 16))
        self.n_chunks = self.team.chunks_for(nanoseconds)
        while self.n_chunks > 1 and self.n_chunks * n_sums * p > nanoseconds:  # each has its sums
            self.n_chunks -= 1
        if self.n_chunks > 1 and self.reduction is None:
            with gil:
                self.reduction = Reduction(self.team)
        self.workspace_each = sums_size(self) + n_predictors * self.block_rows
        self.workspace_each += self.design.block_workspace(n_predictors)
        return 0

    cdef int run(self, const double* w) except -1 nogil:
        """With NULL for `w`, the offset is all of each predictor."""
        self.slopes.data = NULL
        if w:
            lay_out(self, w)
        self.reserve(&self.workspaces, self.n_chunks * self.workspace_each)
        return self.team.run(self)

    cdef void work(self, int chunk) noexcept nogil:
        cdef double* workspace = workspace_of(self, chunk)
        cdef double* results = self.results(chunk)
        cdef Matrix sums = as_table(self, workspace, self.n_sums)
        cdef Matrix predictors = matrix(
            workspace + sums_size(self), self.n_predictors, 0, self.block_rows
        )
        cdef Index k, done = 0, last = self.boundary(chunk + 1, self.design.n_rows)
        cdef Block block
        block.first = self.next_wanted(self.boundary(chunk, self.design.n_rows), last)
        block.workspace = row_of(predictors, self.n_predictors)
        clear(workspace, sums_size(self))
        while block.first < last:
            block.count = predictors.columns = self.rows_in_block(block.first, last)
            start_predictors(self, block.first, predictors)
            self.design.load_block(&block, self.n_predictors)
            if self.slopes.data:
                self.design.add_predictors(&block, self.slopes, predictors)
            self.respond(block.first, predictors, results)
            for k in range(self.n_sums):
                results[k - self.n_sums] += block_sum(row_of(predictors, k), block.count)
            if self.n_sums:
                self.design.add_gradient(&block, row_range(predictors, 0, self.n_sums), sums)
            block.first = self.next_wanted(block.first + block.count, last)
            done += 1
            if done % BLOCKS_PER_CHECK == 0 and self.team.should_stop(chunk):
                break

    cdef double collect(self, double* out) noexcept nogil:
        """Add up the chunks: write their sums, for centred columns, and return the first result."""
        cdef Index k, count = self.n_sums, p = self.design.n_columns
        cdef Matrix sums = as_table(self, workspace_of(self, 0), count)
        cdef Matrix intercepts = intercepts_of(out, count, p), slopes = slopes_of(out, count, p)
        cdef double* totals = self.results(0) - count
        if self.n_chunks > 1:
            self.reduction.run(
                self.workspaces.data, sums_size(self), self.n_chunks, self.workspace_each
            )
        if interleaves(self, count):
            copy_by_columns(transposed(sums), row_of(slopes, 0), slopes.row_stride)
        for k in range(count):
            row_of(intercepts, k)[0] = totals[k]
            if not interleaves(self, count):
                copy(row_of(slopes, k), row_of(sums, k), p)
            if self.design.shifted:
                add_scaled(row_of(slopes, k), -totals[k], self.design.centres, p)
        return totals[count]

    cdef double* results(self, int chunk) noexcept nogil:
        return workspace_of(self, chunk) + table_size(self, self.n_sums) + self.n_sums


cdef inline bint interleaves(Pass task, Index count) noexcept nogil:
    return count > 1 and task.design.is_sparse()


cdef inline Index table_size(Pass task, Index count) noexcept nogil:
    """For `count` rows of slopes."""
    cdef Index width = round_up(count, LANES) if interleaves(task, count) else count
    return round_up(width * task.design.n_columns, 16)


cdef inline Index sums_size(Pass task) noexcept nogil:
    return table_size(task, task.n_sums) + round_up(task.n_sums + MAX_RESULTS, 16)


cdef inline double* workspace_of(Pass task, int chunk) noexcept nogil:
    return task.workspaces.data + chunk * task.workspace_each


cdef Matrix as_table(Pass task, double* data, Index count) noexcept nogil:
    """View `data` as `count` rows of slopes, laid out as the design wants them."""
    cdef Index p = task.design.n_columns
    if interleaves(task, count):
        return transposed(matrix(data, p, count, round_up(count, LANES)))
    return matrix(data, count, p, p)


cdef int lay_out(Pass task, const double* w) except -1 nogil:
    cdef Index k, p = task.design.n_columns, count = task.n_predictors
    cdef Index table = table_size(task, count) if interleaves(task, count) else 0
    if task.shared.size < table + count:
        clear(task.reserve(&task.shared, table + count), table)
    task.intercepts, task.slopes = task.shared.data + table, slopes_of(w, count, p)
    for k in range(count):
        task.intercepts[k] = row_of(intercepts_of(w, count, p), k)[0]
        task.intercepts[k] -= task.design.at_centre(row_of(task.slopes, k))
    if interleaves(task, count):
        copy_by_columns(task.slopes, task.shared.data, round_up(count, LANES))
        task.slopes = as_table(task, task.shared.data, count)
    return 0


cdef void start_predictors(Pass task, Index first, Matrix predictors) noexcept nogil:
    cdef Index i, k, step = task.n_offsets, count = predictors.columns
    for k in range(task.n_predictors):
        fill(row_of(predictors, k), task.intercepts[k] if task.slopes.data else 0, count)
    if task.offset:
        for k in range(task.n_offsets):
            for i in range(count):
                row_of(predictors, k)[i] += task.offset[(first + i) * step + k]
