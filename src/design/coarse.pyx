"""Copies of X with 8 significant bits, on which a pass reads less and sums twice the lanes."""

cimport cython
from libc.string cimport memset

from ..linalg.vectors cimport MAX_BLOCK, real, sum_eight
from ..platform cimport LANES, floats, prefetch
from ..runtime.memory cimport CACHE_LINE, count_blocks, round_up
from ..runtime.team cimport abstract

cdef extern from "platform.h" nogil:
    enum:
        WIDE "(VECTOR_BYTES / 4)"  # floats in a register

# Speed
cdef enum:
    TALLEST = 5  # predictors in a tile
    BLOCK_BYTES = 48 << 10
    CACHED_WORDS = 2 << 20
cdef const double WORD_COST = 0.2, CACHED_WORD_COST = 0.07  # nanoseconds to fetch one
cdef const double PRODUCTS_COST = 0.6  # for a register's two products
cdef const double SUM_COST = 1.5  # to add up a register


cdef class CoarseCopy(Owner):
    cdef void store(self, Index first, Index count) noexcept nogil:
        """Copy these rows from X."""
        abstract(self, "store")

    cdef void write_predictors(
        self, Index first, Index count, const float* slopes, float* out
    ) noexcept nogil:
        abstract(self, "write_predictors")

    cdef void add_gradient(
        self, Index first, Index count, const float* residuals, float* sums
    ) noexcept nogil:
        abstract(self, "add_gradient")


@cython.final
cdef class DenseCopy(CoarseCopy):
    """A register of words holds two of columns: the first in its low halves, then the second."""

    cdef Matrix x
    cdef Index stride  # words in a row

    cdef void store(self, Index first, Index count) noexcept nogil:
        if self.x.single:
            store_rows(self, <float*>self.x.data, first, count)
        else:
            store_rows(self, <double*>self.x.data, first, count)

    cdef void write_predictors(
        self, Index first, Index count, const float* slopes, float* out
    ) noexcept nogil:
        multiply_in_tiles(self, False, first, count, <float*>slopes, out)

    cdef void add_gradient(
        self, Index first, Index count, const float* residuals, float* sums
    ) noexcept nogil:
        multiply_in_tiles(self, True, first, count, sums, <float*>residuals)


cdef CoarseCopy copy_of_dense(Matrix x, const double* centres, Index n_predictors):
    cdef DenseCopy copy = DenseCopy()
    copy.x, copy.n_rows, copy.n_columns, copy.centres = x, x.rows, x.columns, centres
    copy.n_predictors, copy.stride = n_predictors, round_up(max(x.columns, 1), 2 * WIDE) // 2
    copy.n_words = x.rows * copy.stride
    copy.predictor_stride, copy.column_stride = 2 * copy.stride, 1
    copy.table_size = n_predictors * copy.predictor_stride
    copy.block_rows = min(MAX_BLOCK, max(32, BLOCK_BYTES // (4 * copy.stride) // 16 * 16))
    cdef double word_cost = WORD_COST if copy.n_words > CACHED_WORDS else CACHED_WORD_COST
    copy.row_cost = word_cost * copy.stride + n_predictors * (
        SUM_COST + PRODUCTS_COST * copy.stride / LANES
    )
    return copy


cdef void store_rows(DenseCopy copy, const real* x, Index first, Index count) noexcept nogil:
    cdef Index i, group, whole = copy.n_columns // (2 * WIDE), step = copy.x.column_stride
    if step == 1:
        for i in range(first, first + count):
            for group in range(whole):
                store_group(copy, x, i, group, 1, 2 * WIDE)
    else:
        for group in range(whole):
            for i in range(first, first + count):
                store_group(copy, x, i, group, step, 2 * WIDE)
    if whole * WIDE < copy.stride:
        for i in range(first, first + count):
            store_group(copy, x, i, whole, step, copy.n_columns % (2 * WIDE))


cdef inline void store_group(
    DenseCopy copy, const real* x, Index i, Index group, Index step, Index count
) noexcept nogil:
    cdef const double* centres = copy.centres + 2 * WIDE * group
    cdef uint32_t[2 * WIDE] halves
    cdef uint32_t* out = copy.words + i * copy.stride + WIDE * group
    cdef Index j
    x += i * copy.x.row_stride + 2 * WIDE * group * step
    memset(halves, 0, sizeof(halves))
    for j in range(count):
        halves[j] = rounded(x[j * step] - centres[j])
    for j in range(WIDE):
        out[j] = halves[j] >> 16 | halves[WIDE + j]


cdef struct Tile:
    const uint32_t* words  # of the block
    Index count, stride
    float* table  # at the tile's first predictor, as is
    float* block
    const char* next  # to be fetched: each product fetches half of the next block


cdef inline void multiply_in_tiles(
    DenseCopy copy, bint gradient, Index first, Index count, float* table, float* block
) noexcept nogil:
    cdef const uint32_t* words = copy.words + first * copy.stride
    cdef Index left, height, done = 0, size = count * copy.stride
    cdef Tile tile
    for left in range(count_blocks(copy.n_predictors, TALLEST), 0, -1):
        height = (copy.n_predictors - done) // left
        tile = Tile(
            words, count, copy.stride, table + done * copy.predictor_stride,
            block + done * MAX_BLOCK, <char*>(words + size + gradient * size // 2),
        )
        if height == 1:
            multiply_tile(&tile, gradient, 1, 4)
        elif height == 2:
            multiply_tile(&tile, gradient, 2, 2)
        elif height == 3:
            multiply_tile(&tile, gradient, 3, 2)
        elif height == 4:
            multiply_tile(&tile, gradient, 4, 1)
        else:
            multiply_tile(&tile, gradient, TALLEST, 1)
        done += height


cdef inline void multiply_tile(Tile* tile, bint gradient, int height, int width) noexcept nogil:
    """The sums of `height` predictors by twice `width` fill most of the registers."""
    cdef Index i, j = 0
    if not gradient:
        for i in range(0, tile.count, 8):
            write_dots(tile, i, height, 4 if width > 1 else 2)
        return
    while j + width * WIDE <= tile.stride:
        add_combination(tile, j, height, width)
        j += width * WIDE
    while j < tile.stride:
        add_combination(tile, j, height, 1)
        j += WIDE


cdef inline void unpack(const uint32_t* words, floats* out) noexcept nogil:
    cdef Index k
    for k in range(WIDE):
        (<float*>&out[0])[k] = high_half(words[k] << 16)
    for k in range(WIDE):
        (<float*>&out[1])[k] = high_half(words[k])


cdef inline void fetch(Tile* tile, int registers) noexcept nogil:
    cdef Index line, size = registers * sizeof(floats) // 2
    for line in range(count_blocks(size, CACHE_LINE)):
        prefetch(tile.next + line * CACHE_LINE)
    tile.next += size


cdef inline void write_dots(Tile* tile, Index first, int height, int depth) noexcept nogil:
    """For eight rows, `depth` at a time. Past the block's end, its last row is repeated."""
    cdef floats[TALLEST][8] totals
    cdef floats[TALLEST][4] sums
    cdef floats[2] values
    cdef (const uint32_t*)[4] rows
    cdef const floats* slopes
    cdef Index part, i, j, k
    for part in range(8 // depth):
        for i in range(depth):
            rows[i] = tile.words + min(first + part * depth + i, tile.count - 1) * tile.stride
            for k in range(height):
                memset(&sums[k][i], 0, sizeof(floats))
        for j in range(tile.stride // WIDE):
            fetch(tile, depth)
            for i in range(depth):
                unpack(rows[i] + j * WIDE, values)
                for k in range(height):
                    slopes = <floats*>(tile.table + 2 * k * tile.stride) + 2 * j
                    if height == 1:  # too few sums to hide the latency of two additions
                        sums[k][i] += values[0] * slopes[0] + values[1] * slopes[1]
                    else:
                        sums[k][i] = sums[k][i] + values[0] * slopes[0] + values[1] * slopes[1]
        for k in range(height):
            for i in range(depth):
                totals[k][part * depth + i] = sums[k][i]
    for k in range(height):
        sum_eight(tile.block + k * MAX_BLOCK + first, <float*>totals[k])


cdef inline void add_combination(Tile* tile, Index first, int height, int width) noexcept nogil:
    cdef floats[TALLEST][8] sums
    cdef floats[2] values
    cdef Index i, j, k
    for k in range(height):
        for j in range(2 * width):
            memset(&sums[k][j], 0, sizeof(floats))
    for i in range(tile.count):
        fetch(tile, width)
        for j in range(width):
            unpack(tile.words + i * tile.stride + first + j * WIDE, values)
            for k in range(height):
                sums[k][2 * j] += values[0] * tile.block[k * MAX_BLOCK + i]
                sums[k][2 * j + 1] += values[1] * tile.block[k * MAX_BLOCK + i]
    for k in range(height):
        for j in range(2 * width):
            (<floats*>(tile.table + 2 * (k * tile.stride + first)))[j] += sums[k][j]
