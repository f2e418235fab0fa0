"""out += a @ b for blocks in cache, by register tiles (Goto and van de Geijn 2008).

BLAS cannot do this job: the operands are often a few rows or columns wide, float32 data must be
summed in float64, and its threads would fight with ours.
"""

from libc.string cimport memset

from ..platform cimport TILE, doubles, floats, prefetch
from ..runtime.memory cimport CACHE_LINE, count_blocks, round_up
from .vectors cimport (
    DOUBLE_MASKS, FLOAT_MASKS, copy, load, number, real, register, skip_lanes, sum_eight,
)

cdef enum:
    TALL = 6  # rows in the tallest tile, which does the most arithmetic for what it loads
    BAND = 24 * TALL  # rows of `a` that stay in the second cache


# A pass reads each block once through dot products and once through combinations. To keep memory
# busy throughout, each of those fetches half of the next block, as two steady streams. If the
# block is not contiguous, each fetches two of every four lines.
cdef struct Fetch:
    const char* next
    Index gap  # to the second stream
    Index step


cdef inline Fetch plan_fetch(
    const real* block, Matrix lines, Index half, Index done, Index each
) noexcept nogil:
    """For a kernel that is `done` numbers into a contiguous block, and reads `each` at once."""
    cdef Index size = sizeof(real), quarter = lines.ahead * size // 4
    return Fetch(
        <char*>(block + lines.ahead) + 2 * half * quarter + done * size // 4, quarter,
        each * size // 4,
    )


cdef inline void fetch(Fetch* plan) noexcept nogil:
    prefetch(plan.next)
    prefetch(plan.next + plan.gap)
    plan.next += plan.step


cdef struct Product:
    Matrix out  # float64, with contiguous rows
    Matrix a
    Matrix b
    bint lower  # only the lower triangle of `out` is needed


cdef void add_product(Matrix out, Matrix a, Matrix b, bint lower=False) noexcept nogil:
    """out += a @ b. Either b's rows are contiguous, or b's columns and a's rows are."""
    cdef Product p = Product(out, a, b, lower)
    if a.single:
        multiply_blocks(&p, <floats*>FLOAT_MASKS, <float*>a.data, <float*>b.data)
    elif b.single:
        multiply_blocks(&p, <doubles*>DOUBLE_MASKS, <double*>a.data, <float*>b.data)
    else:
        multiply_blocks(&p, <doubles*>DOUBLE_MASKS, <double*>a.data, <double*>b.data)


# Below, `kind` is a register of zeros, whose type is the one that the sums are kept in.

cdef inline void multiply_blocks(Product* p, register* kind, number* a, real* b) noexcept nogil:
    cdef Index lanes = sizeof(register) // sizeof(number)
    if p.b.column_stride == 1 and p.b.columns >= lanes:
        combine_rows(p, kind, a, b)
    elif p.b.row_stride == 1 and p.a.column_stride == 1 and p.b.rows >= lanes:
        dot_columns(p, kind, a, b)
    else:
        multiply_scalars(p, a, b)


cdef inline void multiply_scalars(Product* p, number* a, real* b) noexcept nogil:
    cdef Index i, j, k
    cdef double total
    for i in range(p.a.rows):
        for j in range(p.b.columns):
            total = 0
            for k in range(p.b.rows):
                total += (
                    <double>a[i * p.a.row_stride + k * p.a.column_stride]
                    * b[k * p.b.row_stride + j * p.b.column_stride]
                )
            row_of(p.out, i)[j] += total


cdef inline void combine_rows(Product* p, register* kind, number* a, real* b) noexcept nogil:
    """Each row of `out` gains a combination of b's rows, in bands of rows and strips of columns."""
    cdef Index lanes = sizeof(register) // sizeof(number)
    cdef Index band, i, j, end, last, strip, widest = widest_tile(p.a.rows) * lanes
    for band in range(count_blocks(p.a.rows, BAND)):
        j, end = 0, min(p.a.rows, (band + 1) * BAND)
        last = min(end, p.b.columns) if p.lower else p.b.columns
        while j < last:
            strip = min(widest, p.b.columns - j)
            if 0 < p.b.columns - j - strip < lanes:  # leave the last strip a whole register
                strip -= lanes
            i = max(band * BAND, j if p.lower else 0)
            while i < end:
                if i + TALL <= end:
                    i += combine_strip(p, kind, a, b, i, TALL, j, strip)
                elif i + 4 <= end:
                    i += combine_strip(p, kind, a, b, i, 4, j, strip)
                elif i + 2 <= end:
                    i += combine_strip(p, kind, a, b, i, 2, j, strip)
                else:
                    i += combine_strip(p, kind, a, b, i, 1, j, strip)
            j += strip


cdef inline Index widest_tile(Index height) noexcept nogil:
    """In registers, such that its sums and operands fit in the register file."""
    return 4 if TILE == 4 or height < 4 else 3 if height < TALL else 2


cdef inline Index combine_strip(
    Product* p, register* kind, number* a, real* b, Index i, int height, Index j, Index width
) noexcept nogil:
    """Return the `height` that is done."""
    cdef Index lanes = sizeof(register) // sizeof(number)
    cdef double* out = row_of(p.out, i) + j
    a += i * p.a.row_stride
    if p.lower:
        width = min(width, round_up(i + height - j, lanes))
    if widest_tile(height) > 3 and width > 3 * lanes:
        combine_tile(p, kind, out, a, b + j, height, 4, width)
    elif widest_tile(height) > 2 and width > 2 * lanes:
        combine_tile(p, kind, out, a, b + j, height, 3, width)
    elif width > lanes:
        combine_tile(p, kind, out, a, b + j, height, 2, width)
    else:
        combine_tile(p, kind, out, a, b + j, height, 1, width)
    return height


cdef inline void combine_tile(
    Product* p, register* kind, double* out, number* a, real* b, int height, int count, Index width
) noexcept nogil:
    """`height` rows of `count` registers. The last overlaps its neighbour to end at `width`."""
    cdef Index lanes = sizeof(register) // sizeof(number)
    cdef register[TALL][4] sums
    cdef register[4] values
    cdef Index i, j, k, start, ahead = p.b.ahead if p.b.ahead else count * lanes
    cdef Index per_line = <Index>CACHE_LINE // <Index>sizeof(register)
    cdef bint whole = p.b.ahead == p.b.rows * p.b.columns, by_lines = p.b.ahead and not whole
    cdef Fetch plan = plan_fetch(<real*>p.b.data, p.b, 1, (b - <real*>p.b.data) * p.b.rows, width)
    for i in range(height):
        for j in range(count):
            memset(&sums[i][j], 0, sizeof(register))
    for k in range(p.b.rows):
        if height < TALL and whole:
            fetch(&plan)
        for j in range(count):
            start = j * lanes if j < count - 1 else width - lanes
            if height < TALL and by_lines and k & 2 or height == TALL and j % per_line == 0:
                prefetch(b + k * p.b.row_stride + start + ahead)
            load(&values[j], <number*>&values[j], b + k * p.b.row_stride + start)
        for i in range(height):
            for j in range(count):
                if register is doubles or number is float:  # else unused, and not valid C
                    sums[i][j] += values[j] * a[i * p.a.row_stride + k * p.a.column_stride]
    for i in range(height):
        for j in range(count - 1):
            add_lanes(out + j * lanes, <number*>kind, sums[i][j], 0)
        add_lanes(out + width - lanes, <number*>kind, sums[i][count - 1], count * lanes - width)
        out += p.out.row_stride


cdef inline void add_lanes(double* out, number* kind, register sums, Index skipped) noexcept nogil:
    cdef Index i
    if skipped:
        sums = skip_lanes(sums, skipped)
    for i in range(<Index>(sizeof(register) // sizeof(kind[0]))):
        out[i] += (<number*>&sums)[i]


cdef inline void dot_columns(Product* p, register* kind, number* a, real* b) noexcept nogil:
    """Each entry of `out` gains one dot product, eight of b's columns at a time."""
    cdef Index i, j
    cdef int tallest = 4 if TILE == 4 else 2  # a third row's sums would spill from 16 registers
    for j in range(0, p.b.columns, 8):
        i = j if p.lower else 0
        while i < p.a.rows:
            if p.a.rows - i >= tallest:
                dot_strip(p, kind, a, b, i, tallest, j)
            elif tallest > 3 and p.a.rows - i == 3:
                dot_strip(p, kind, a, b, i, 3, j)
            elif tallest > 2 and p.a.rows - i == 2:
                dot_strip(p, kind, a, b, i, 2, j)
            else:
                dot_strip(p, kind, a, b, i, 1, j)
            i += tallest


cdef inline void dot_strip(
    Product* p, register* kind, number* a, real* b, Index row, int height, Index column
) noexcept nogil:
    cdef Index i, j, count = min(8, p.b.columns - column)
    cdef register[4][8] sums
    cdef number[8] totals
    cdef double* out
    if p.lower:
        count = min(count, row + height - column)
    a += row * p.a.row_stride
    for j in range(0, 8, 4):
        if j < count:
            dot_tile(p, &sums[0][j], a, height, b, column + j)
        else:
            for i in range(4 * height):
                sums[i // 4][j + i % 4] = kind[0]
    for i in range(height):
        sum_eight(&totals[0], <number*>sums[i])
        out = row_of(p.out, row + i) + column
        if count == 8:
            for j in range(8):
                out[j] += totals[j]
        else:
            for j in range(count):
                out[j] += totals[j]


cdef inline void dot_tile(
    Product* p, register* out, number* a, int height, real* b, Index column
) noexcept nogil:
    """Write the lanes of `height` x 4 dot products, to rows that are eight registers apart."""
    cdef Index lanes = sizeof(register) // sizeof(number)
    cdef Index i, j, k = 0, length = p.b.rows
    cdef register[16] sums
    cdef (real*)[4] columns
    for j in range(4):  # past the edge, repeat the last column
        columns[j] = b + min(column + j, p.b.columns - 1) * p.b.column_stride
    for i in range(4 * height):
        memset(&sums[i], 0, sizeof(register))
    cdef Fetch plan = plan_fetch(b, p.b, 0, column * length, 4 * lanes)
    if p.b.ahead != p.b.rows * p.b.columns:
        plan.next = <char*>(columns[0] + p.b.ahead)
        plan.gap, plan.step = p.b.column_stride * sizeof(real), lanes * sizeof(real)
    while k + lanes <= length:
        if p.b.ahead:
            fetch(&plan)
        dot_step(p, &sums[0], a, height, &columns[0], k, 0)
        k += lanes
    if k < length:
        if p.b.ahead:
            fetch(&plan)
        dot_step(p, &sums[0], a, height, &columns[0], length - lanes, k + lanes - length)
    for i in range(height):
        for j in range(4):
            out[8 * i + j] = sums[4 * i + j]


cdef inline void dot_step(
    Product* p, register* sums, number* a, int height, real** columns, Index k, Index skipped
) noexcept nogil:
    cdef register[4] factors
    cdef register values
    cdef Index i, j
    for i in range(height):
        factors[i] = (<register*>(a + i * p.a.row_stride + k))[0]
        if skipped:
            factors[i] = skip_lanes(factors[i], skipped)
    for j in range(4):
        load(&values, <number*>&values, columns[j] + k)
        for i in range(height):
            sums[4 * i + j] += factors[i] * values


cdef void copy_by_columns(Matrix source, double* out, Index stride) noexcept nogil:
    """Write the transpose in float64, with its rows `stride` apart."""
    if source.single:
        copy_columns(<float*>source.data, source, out, stride)
    else:
        copy_columns(<double*>source.data, source, out, stride)


cdef inline void copy_columns(real* x, Matrix m, double* out, Index stride) noexcept nogil:
    """Eight rows at a time, which fill a cache line of `out`."""
    cdef Index first, i, j, whole = m.rows // 8 * 8
    cdef double[8] line
    for first in range(0, whole, 8):
        for j in range(m.columns):
            for i in range(8):
                line[i] = x[(first + i) * m.row_stride + j * m.column_stride]
            copy(out + j * stride + first, line, 8)
    for j in range(m.columns):
        for i in range(whole, m.rows):
            out[j * stride + i] = x[i * m.row_stride + j * m.column_stride]
