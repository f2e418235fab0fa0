"""Dense columns of any real type, read from their own buffers a block at a time."""

cimport cython
cimport numpy as cnp

from ..linalg.products cimport Matrix, add_product, matrix, row_of, transposed
from ..linalg.vectors cimport MAX_BLOCK, dot, number
from ..platform cimport LANES, Index, prefetch
from ..runtime.memory cimport count_blocks, new_array, padded
from ..runtime.team cimport Task, Team
from .buffers cimport ADD_SCALED, CONVERT, DOT, GROUP, Chunk, Reading, Use, chunk_of, read_chunks
from .design cimport (
    MAX_SAMPLE, SMALL_SIZE, Block, Column, Design, Ranges, RowCosts, Sample, extend_range,
    is_member,
)


@cython.final
cdef class ColumnsDesign(Design):
    """Each of `groups` is some adjacent columns, as a list of matrices from the top down."""

    cdef Chunk* chunks
    cdef Index* starts  # of each column's chunks, and then their end
    cdef Chunk whole  # every value, if X is one matrix in C order
    cdef bint strided, centres_blocks
    cdef double row_bytes
    cdef double* one_column

    def __init__(self, list groups not None):
        self.keep(groups)
        self.n_rows = sum([len(piece) for piece in groups[0]])
        self.starts = <Index*>self.allocate(sum([group[0].shape[1] for group in groups]) + 1)
        self.chunks = <Chunk*>self.allocate(
            sum([group[0].shape[1] * len(group) for group in groups]) * sizeof(Chunk) // 8
        )
        self.starts[0] = 0
        for group in groups:
            self.add_group(group)
        self.use_centre(None)
        if len(groups) == len(groups[0]) == 1 and groups[0][0].flags.c_contiguous and self.strided:
            self.whole = chunk_of(groups[0][0].reshape(-1, 1), 0)

    cdef int add_group(self, list pieces) except -1:
        cdef Index j, k, step, width = pieces[0].shape[1], count = len(pieces)
        cdef Chunk* chunks = self.chunks + self.starts[self.n_columns]
        cdef Chunk chunk
        chunk.end = 0
        for k in range(count):
            chunk, step = chunk_of(pieces[k], chunk.end), pieces[k].strides[1]
            if pieces[k].shape[1] != width:
                raise ValueError("a group's matrices must have the same columns")
            self.strided |= chunk.stride != 1
            for j in range(width):
                chunks[j * count + k] = chunk
                chunk.data += step
        if chunk.end != self.n_rows:
            raise ValueError("every column must have the same rows")
        for j in range(self.n_columns, self.n_columns + width):
            self.starts[j + 1] = self.starts[j] + count
        self.n_columns += width
        self.row_bytes += width * chunk.itemsize
        return 0

    cdef void read(
        self, Index j, const Index* rows, Index first, Index count, double centre, double* out
    ) noexcept nogil:
        """Write `count` values of column j less `centre`: from row `first`, or of rising `rows`."""
        cdef const Chunk* chunk = self.chunk_with(j, rows[0] if rows else first)
        cdef Index n
        while count:
            n = count if rows else min(count, chunk.end - first)
            while rows != NULL and n > 0 and rows[n - 1] >= chunk.end:
                n -= 1
            read_chunks(&chunk, Reading(CONVERT, rows, first, n, out, &centre))
            if rows:
                rows += n
            first, count, out, chunk = first + n, count - n, out + n, chunk + 1

    cdef inline Chunk* chunk_with(self, Index j, Index i) noexcept nogil:
        cdef Index middle, low = self.starts[j], high = self.starts[j + 1] - 1
        while low < high:
            middle = (low + high) // 2
            if self.chunks[middle].end > i:
                high = middle
            else:
                low = middle + 1
        return self.chunks + low

    cdef double entry(self, Index i, Index j) noexcept nogil:
        cdef double value
        self.read(j, NULL, i, 1, 0, &value)
        return value

    cdef int prepare(self, const double* weights, bint find_centre) except -1 nogil:
        Design.prepare(self, weights, find_centre)
        self.centres_blocks = False
        return self.centre_outright() if self.shifted and self.has_far_column() else 0

    cdef int centre_outright(self) except -1 nogil:
        self.centres_blocks, self.shifted = True, False
        return 0

    cdef inline bint by_rows(self) noexcept nogil:
        return self.whole.data != NULL and self.n_columns >= LANES and not self.centres_blocks

    cdef RowCosts costs(self, Index n_predictors) noexcept nogil:
        return self.dense_costs(n_predictors, self.row_bytes)

    cdef Index block_rows(self, Index n_predictors) noexcept nogil:
        return self.cached_rows(self.by_rows(), n_predictors)

    cdef Index block_workspace(self, Index n_predictors) noexcept nogil:
        return self.n_columns * padded(self.block_rows(n_predictors))

    cdef int run_bits(self) noexcept nogil:
        """Sixteen rows fill the cache lines of a column."""
        return 0 if self.strided or self.n_rows * self.n_columns <= SMALL_SIZE else 4

    cdef void load_block(self, Block* block, Index n_predictors) noexcept nogil:
        """Convert it into `values`, unless it can be multiplied where it is."""
        cdef Index j, p = self.n_columns, count = block.count, stride = padded(count)
        cdef const Chunk* chunk = &self.whole
        cdef double zero = 0
        if self.by_rows():
            read_chunks(
                &chunk, Reading(CONVERT, NULL, block.first * p, count * p, block.workspace, &zero)
            )
            block.values = matrix(block.workspace, count, p, p)
        elif n_predictors == 1 and not self.centres_blocks and self.list_chunks(block):
            block.values.data = NULL
        else:
            for j in range(p):  # a short block would otherwise wait for each column in turn
                chunk = self.chunk_with(j, block.first)
                prefetch(chunk.data + (block.first - chunk.first) * chunk.stride * chunk.itemsize)
            for j in range(p):
                self.read(
                    j, NULL, block.first, count, self.centres[j] if self.centres_blocks else 0,
                    block.workspace + j * stride,
                )
            block.values = transposed(matrix(block.workspace, p, count, stride))

    cdef bint list_chunks(self, Block* block) noexcept nogil:
        """Write each column's in the workspace. Return whether each holds the block, unbroken."""
        cdef Chunk** chunks = <Chunk**>block.workspace
        cdef Index j
        for j in range(self.n_columns):
            chunks[j] = self.chunk_with(j, block.first)
            if chunks[j].stride != 1 or chunks[j].end < block.first + block.count:
                return False
        return True

    cdef void add_predictors(self, Block* block, Matrix slopes, Matrix predictors) noexcept nogil:
        if block.values.data:
            add_product(predictors, slopes, transposed(block.values))
        else:
            self.multiply_in_place(block, ADD_SCALED, row_of(predictors, 0), row_of(slopes, 0))

    cdef void add_gradient(self, Block* block, Matrix residuals, Matrix gradient) noexcept nogil:
        if block.values.data:
            add_product(gradient, residuals, block.values)
        else:
            self.multiply_in_place(block, DOT, row_of(residuals, 0), row_of(gradient, 0))

    cdef void multiply_in_place(
        self, Block* block, Use use, double* by_row, double* by_column
    ) noexcept nogil:
        """A run of columns of one type at a time. A short one repeats its last, times zero."""
        cdef Chunk** chunks = <Chunk**>block.workspace
        cdef (const Chunk*)[GROUP] group
        cdef double[GROUP] numbers
        cdef Index k, size, j = 0
        while j < self.n_columns:
            size = 1
            while size < min(GROUP, self.n_columns - j) and (
                chunks[j + size].dtype == chunks[j].dtype
            ):
                size += 1
            for k in range(GROUP):
                group[k] = chunks[j + min(k, size - 1)]
                numbers[k] = by_column[j + k] if k < size else 0
            read_chunks(group, Reading(use, NULL, block.first, block.count, by_row, &numbers[0]))
            if use == DOT:
                for k in range(size):
                    by_column[j + k] += numbers[k]
            j += size

    cdef inline void read_sample(self, Sample* sample, Index j, double* out) noexcept nogil:
        cdef Index first = sample.rows[0], count = sample.count
        cdef bint consecutive = sample.rows[count - 1] - first == count - 1
        self.read(j, NULL if consecutive else sample.rows, first, count, self.centres[j], out)

    cdef void add_moments(self, Sample* sample, double* sums, double* squares) noexcept nogil:
        cdef double[MAX_SAMPLE] values
        cdef double[MAX_SAMPLE] weighted
        cdef Index i, j
        for j in range(self.n_columns):
            self.read_sample(sample, j, values)
            for i in range(sample.count):
                weighted[i] = sample.weights[i] * values[i]
            sums[j] += dot(sample.weights, values, sample.count)
            squares[j] += dot(weighted, values, sample.count)

    cdef bint packs_rows(self) noexcept nogil:
        return False

    cdef Matrix pack(self, Sample* sample) noexcept nogil:
        if sample.single:
            return pack_columns(self, sample, <float*>sample.workspace)
        return pack_columns(self, sample, sample.workspace)

    cdef int extend_ranges(self, Ranges ranges) except -1 nogil:
        cdef double[MAX_BLOCK] values
        cdef Index block, first, count, group, i, j, place
        for block in range(count_blocks(self.n_rows, MAX_BLOCK)):
            first = block * MAX_BLOCK
            count = min(MAX_BLOCK, self.n_rows - first)
            for j in range(self.n_columns):
                self.read(j, NULL, first, count, 0, values)
                for group in range(ranges.n_groups):
                    place = group * ranges.stride + j
                    for i in range(count):
                        if is_member(&ranges, first + i, group):
                            extend_range(ranges.lowest + place, ranges.highest + place, values[i])
        return 0

    cdef object excerpt(self, const Index* rows, Index count, Team team):
        cdef Excerpt task = Excerpt()
        result = new_array(self.n_columns, count, cnp.NPY_FLOAT)
        task.design, task.rows, task.count, task.team = self, rows, count, team
        task.out = <float*>cnp.PyArray_DATA(result)
        task.n_chunks = team.chunks_for(<double>count * self.n_columns)
        with nogil:
            team.run(task)
        return result.T

    cdef int index_columns(self) except -1 nogil:
        if not self.one_column:
            self.one_column = self.allocate(self.n_rows)
        return 0

    cdef Column column(self, Index j) noexcept nogil:
        self.read(j, NULL, 0, self.n_rows, self.centres[j], self.one_column)
        return Column(self.one_column, NULL, self.n_rows)


cdef Matrix pack_columns(ColumnsDesign design, Sample* sample, number* tile) noexcept nogil:
    cdef double[MAX_SAMPLE] values
    cdef Index i, j, count = sample.count, stride = padded(count)
    for i in range(count):
        tile[i] = <number>sample.weights[i]
    for j in range(design.n_columns):
        design.read_sample(sample, j, values)
        for i in range(count):
            tile[(1 + j) * stride + i] = <number>(sample.weights[i] * values[i])
    return Matrix(tile, count, design.n_columns + 1, 1, stride, number is float, 0)


@cython.final
cdef class Excerpt(Task):
    cdef ColumnsDesign design
    cdef const Index* rows
    cdef Index count
    cdef float* out

    cdef void work(self, int chunk) noexcept nogil:
        cdef double[MAX_BLOCK] values
        cdef Index i, j, count, first = self.boundary(chunk, self.count)
        cdef Index last = self.boundary(chunk + 1, self.count)
        while first < last:
            count = min(MAX_BLOCK, last - first)
            for j in range(self.design.n_columns):
                self.design.read(j, self.rows + first, 0, count, self.design.centres[j], values)
                for i in range(count):
                    self.out[j * self.count + first + i] = <float>values[i]
            first += count
