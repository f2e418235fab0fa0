"""Several designs side by side, dense and sparse.

Its Gram matrix has the dense columns first, so that a sparse entry adds to a run of them at once,
and the largest factor last.
"""

cimport cython
from libc.math cimport sqrt

from ..linalg.products cimport (
    Matrix, add_product, column_range, copy_by_columns, matrix, row_of, row_range, transposed,
)
from ..linalg.vectors cimport MAX_BLOCK, at, clear, copy
from ..platform cimport LANES, Index, prefetch
from ..runtime.memory cimport count_blocks, padded, round_up
from .design cimport Block, Column, Design, Ranges, RowCosts, Sample, packed_gram_cost

# Speed
cdef enum:
    TILE_ROWS = 128  # of the dense columns, that stay in cache
    NARROW = 8  # columns of such a tile
cdef const double ENTRY_COST = 4  # nanoseconds, for a sparse entry in a Gram matrix
cdef const double PAIR_COST = 0.6  # and for each other entry, or register of dense columns


@cython.final
cdef class BlocksDesign(Design):
    """A block's workspace holds a Block for each part, a dense part's slopes, and theirs."""

    def __init__(self, designs, Index n_rows=-1):
        """`n_rows` is needed only if there are no parts."""
        cdef Design design
        cdef Index k, place, largest = -1
        cdef Part* part
        designs = self.keep(tuple(designs))
        self.n_parts, self.n_dense = len(designs), 1
        self.n_rows = designs[0].n_rows if designs else n_rows
        self.parts = <Part*>self.allocate(self.n_parts * sizeof(Part) // sizeof(double))
        for k, design in enumerate(designs):
            if design.n_rows != self.n_rows or design.n_columns == 0:
                raise ValueError("every part must have some columns, and the same rows")
            self.parts[k] = Part(
                <void*>design, self.n_columns, design.n_columns, self.n_dense, design.is_sparse()
            )
            self.n_columns += design.n_columns
            if design.n_levels > self.n_levels:
                largest, self.n_levels = k, design.n_levels
            if not design.is_sparse():
                self.n_dense += design.n_columns
                self.widest = max(self.widest, design.n_columns)
        place = self.n_dense
        for k in range(self.n_parts):
            part = self.parts + k
            if k == largest:
                part.place = self.n_columns + 1 - self.n_levels
            elif part.sparse:
                part.place, place = place, place + part.n_columns

    cdef int use_centre(self, object centre) except -1:
        """Each part has a view of it. `centres` holds only those that its part leaves in X."""
        cdef Part part
        Design.use_centre(self, centre)
        self.centres = self.allocate(self.n_columns)
        place_columns(self)
        for part in self.parts[:self.n_parts]:
            (<Design>part.design).use_centre(self.centre[part.first:part.first + part.n_columns])
        return 0

    cdef int prepare(self, const double* weights, bint find_centre) except -1 nogil:
        cdef Part part
        self.shifted = False
        clear(self.centres, self.n_columns)
        for part in self.parts[:self.n_parts]:
            (<Design>part.design).prepare(weights, find_centre)
            if (<Design>part.design).shifted:
                self.shifted = True
                copy(self.centres + part.first, (<Design>part.design).centres, part.n_columns)
        return 0

    cdef int centre_outright(self) except -1 nogil:
        cdef Part part
        for part in self.parts[:self.n_parts]:
            if (<Design>part.design).shifted:
                (<Design>part.design).centre_outright()
        self.shifted = False
        return 0

    cdef RowCosts costs(self, Index n_predictors) noexcept nogil:
        cdef RowCosts own, total = RowCosts(0, 0, 0, 0, 0, 0)
        cdef double entries = 0, registers = count_blocks(self.n_dense, LANES)
        cdef Part part
        for part in self.parts[:self.n_parts]:
            own = (<Design>part.design).costs(n_predictors)
            total.products += own.products
            total.moments += own.moments
            total.bytes += own.bytes
            entries += part.sparse * (own.fill * (part.n_columns + 1) - 1)
        total.fill = (self.n_dense + entries) / (self.n_columns + 1)
        total.gram = total.exact_gram = (
            total.moments + self.n_dense + 2 * packed_gram_cost(self.n_dense)
            + entries * (ENTRY_COST + PAIR_COST * (registers + entries / 2))
        )
        return total

    cdef bint is_sparse(self) noexcept nogil:
        return self.n_dense <= self.n_columns

    cdef int run_bits(self) noexcept nogil:
        cdef int bits = 0
        cdef Part part
        for part in self.parts[:self.n_parts]:
            bits = max(bits, (<Design>part.design).run_bits())
        return bits

    cdef Index block_rows(self, Index n_predictors) noexcept nogil:
        cdef Index rows = MAX_BLOCK
        cdef Part part
        for part in self.parts[:self.n_parts]:
            rows = min(rows, (<Design>part.design).block_rows(n_predictors))
        return rows

    cdef Index blocks_size(self) noexcept nogil:
        return round_up(self.n_parts * sizeof(Block) // sizeof(double), 16)

    cdef Index block_workspace(self, Index n_predictors) noexcept nogil:
        cdef Index size = self.blocks_size() + round_up(n_predictors * self.widest, 16)
        cdef Part part
        for part in self.parts[:self.n_parts]:
            size += round_up((<Design>part.design).block_workspace(n_predictors), 16)
        return size

    cdef void load_block(self, Block* block, Index n_predictors) noexcept nogil:
        cdef Block* own = <Block*>block.workspace
        cdef double* workspace = block.workspace + self.blocks_size()
        cdef Part part
        workspace += round_up(n_predictors * self.widest, 16)
        for part in self.parts[:self.n_parts]:
            own.first, own.count, own.workspace = block.first, block.count, workspace
            (<Design>part.design).load_block(own, n_predictors)
            workspace += round_up((<Design>part.design).block_workspace(n_predictors), 16)
            own += 1

    cdef void add_predictors(self, Block* block, Matrix slopes, Matrix predictors) noexcept nogil:
        cdef Block* own = <Block*>block.workspace
        cdef double* spare = block.workspace + self.blocks_size()
        cdef Matrix some
        cdef Part part
        for part in self.parts[:self.n_parts]:
            some = column_range(slopes, part.first, part.n_columns)
            if not part.sparse and slopes.column_stride > 1:
                copy_by_columns(transposed(some), spare, some.columns)
                some = matrix(spare, some.rows, some.columns, some.columns)
            (<Design>part.design).add_predictors(own, some, predictors)
            own += 1

    cdef void add_gradient(self, Block* block, Matrix residuals, Matrix gradient) noexcept nogil:
        cdef Block* own = <Block*>block.workspace
        cdef double* spare = block.workspace + self.blocks_size()
        cdef Matrix some, sums
        cdef Index j, k
        cdef Part part
        for part in self.parts[:self.n_parts]:
            some = column_range(gradient, part.first, part.n_columns)
            if part.sparse or gradient.column_stride == 1:
                (<Design>part.design).add_gradient(own, residuals, some)
            else:
                sums = matrix(spare, some.rows, some.columns, some.columns)
                clear(spare, some.rows * some.columns)
                (<Design>part.design).add_gradient(own, residuals, sums)
                for j in range(some.columns):
                    for k in range(some.rows):
                        row_of(some, k)[j * some.column_stride] += row_of(sums, k)[j]
            own += 1

    cdef void add_moments(self, Sample* sample, double* sums, double* squares) noexcept nogil:
        cdef Part part
        for part in self.parts[:self.n_parts]:
            (<Design>part.design).add_moments(sample, sums + part.first, squares + part.first)

    cdef Index sample_workspace(self) noexcept nogil:
        """For a tile of every dense column, a dense part's own tile, and a row's sparse entries."""
        return 2 * padded(TILE_ROWS) * padded(self.n_dense) + 2 * (self.n_columns + 1)

    cdef void add_gram(self, Sample* sample, Matrix out) noexcept nogil:
        self.add_bordered_gram(sample, out, None)

    cdef void add_bordered_gram(self, Sample* sample, Matrix out, Levels levels) noexcept nogil:
        """Below the Gram matrix, `out` has the weighted sum of the rows of each of `levels`."""
        cdef Index i, first, size = padded(TILE_ROWS) * padded(self.n_dense)
        cdef Sample piece = Sample(NULL, NULL, 0, False, sample.workspace + size)
        cdef Matrix tile, by_level = row_range(out, self.n_columns + 1, 0)
        for i in range(sample.count):
            sample.weights[i] = sqrt(sample.weights[i])
        for i in range(count_blocks(sample.count, TILE_ROWS)):
            first = i * TILE_ROWS
            piece.rows, piece.weights = sample.rows + first, sample.weights + first
            piece.count = min(TILE_ROWS, sample.count - first)
            if levels is not None:
                fetch_levels(&piece, by_level, levels)
            tile = self.pack_dense_parts(&piece, sample.workspace)
            add_product(out, row_range(transposed(tile), 0, self.n_dense), tile, True)
            if self.is_sparse():
                self.add_sparse_parts(&piece, tile, piece.workspace + size, out, levels)
            if levels is not None:
                add_by_level(&piece, tile, by_level, levels)

    cdef Matrix pack_dense_parts(self, Sample* sample, double* out) noexcept nogil:
        """As `pack`, with rows that are contiguous and end in zeros."""
        cdef Index i, stride = round_up(self.n_dense, LANES)
        cdef Matrix own
        cdef Part part
        for i in range(sample.count):
            clear(out + (i + 1) * stride - LANES, LANES)
            out[i * stride] = sample.weights[i]
        for part in self.parts[:self.n_parts]:
            if not part.sparse:
                own = column_range((<Design>part.design).pack(sample), 1, part.n_columns)
                copy_by_columns(transposed(own), out + part.place, stride)
        return matrix(out, sample.count, stride, stride)

    cdef void add_sparse_parts(
        self, Sample* sample, Matrix tile, double* values, Matrix out, Levels levels
    ) noexcept nogil:
        """Each sparse entry times the dense columns, and times the sparse entries before it."""
        cdef int* places = <int*>(values + self.n_columns + 1)
        cdef Index a, b, i, j, count, added
        cdef double* row
        cdef double scaled
        cdef Part part
        for i in range(sample.count):
            count = 0
            for part in self.parts[:self.n_parts]:
                if part.sparse:
                    added = (<Design>part.design).write_entries(
                        sample.rows[i], places + count, values + count
                    )
                    for a in range(count, count + added):
                        places[a] += part.place
                        values[a] *= sample.weights[i]
                    count += added
            for a in range(count):
                row, scaled = row_of(out, places[a]), values[a]
                for j in range(tile.columns // LANES):
                    at(row + j * LANES)[0] += at(row_of(tile, i) + j * LANES)[0] * scaled
                for b in range(a + 1):
                    row = row_of(out, max(places[a], places[b]))
                    row[min(places[a], places[b], out.columns - 1)] += scaled * values[b]
                for b in range(0 if levels is None else levels.n_factors):
                    row = row_of(out, self.n_columns + 1 + levels.level(b, sample.rows[i]))
                    row[places[a]] += scaled * sample.weights[i]

    cdef list partitions(self):
        cdef Part part
        found = []
        for part in self.parts[:self.n_parts]:
            for own in (<Design>part.design).partitions():
                found.append(range(part.first + own.start, part.first + own.stop))
        return found

    cdef int extend_ranges(self, Ranges ranges) except -1 nogil:
        cdef Part part
        for part in self.parts[:self.n_parts]:
            (<Design>part.design).extend_ranges(ranges)
            ranges.lowest += part.n_columns
            ranges.highest += part.n_columns
        return 0

    cdef int index_columns(self) except -1 nogil:
        cdef Part part
        for part in self.parts[:self.n_parts]:
            (<Design>part.design).index_columns()
        return 0

    cdef Column column(self, Index j) noexcept nogil:
        cdef Part* part = self.parts + self.owners[j]
        return (<Design>part.design).column(j - part.first)


cdef int place_columns(BlocksDesign design) except -1:
    """A prediction needs none of this, so takes a time that follows its rows and not the levels."""
    cdef Index j, k
    cdef Part part
    design.owners = <Index*>design.allocate(design.n_columns)
    design.gram_places = <Index*>design.allocate(design.n_columns + 1)
    design.gram_places[0] = 0
    for k in range(design.n_parts):
        part = design.parts[k]
        for j in range(part.n_columns):
            design.owners[part.first + j] = k
            design.gram_places[1 + part.first + j] = part.place + j
    return 0


cdef void fetch_levels(Sample* sample, Matrix out, Levels levels) noexcept nogil:
    """The first factor's sums, which may be far too many for the cache."""
    cdef const int* codes = levels.codes[0]
    cdef Index i
    for i in range(sample.count):
        prefetch(row_of(out, codes[sample.rows[i]]))


cdef void add_by_level(Sample* sample, Matrix tile, Matrix out, Levels levels) noexcept nogil:
    """The tile's rows, and the sample's weights, are each the root of what is to be added."""
    cdef Index f
    cdef Matrix own
    for f in range(levels.n_factors):
        own = row_range(out, levels.firsts[f], 0)
        if tile.columns == NARROW:  # as a constant, so that its loop unrolls
            add_rows(sample[0], tile, NARROW, levels.codes[f], own)
        else:
            add_rows(sample[0], tile, tile.columns, levels.codes[f], own)


cdef inline void add_rows(
    Sample sample, Matrix tile, Index width, const int* codes, Matrix out
) noexcept nogil:
    cdef Index i, j
    cdef double* row
    cdef double weight
    for i in range(sample.count):
        row, weight = row_of(out, codes[sample.rows[i]]), sample.weights[i]
        for j in range(width // LANES):
            at(row + j * LANES)[0] += at(row_of(tile, i) + j * LANES)[0] * weight
