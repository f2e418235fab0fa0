"""What all designs share, and what each must do."""

cimport numpy as cnp
from libc.math cimport fabs, sqrt

from ..linalg.products cimport add_product, row_range, transposed
from ..runtime.memory cimport data_of, doubles_of, new_array, padded
from ..runtime.team cimport abstract

# Speed
cdef enum:
    ROWS_FOR_SPREAD = 32  # that are looked at for a column's spread
    PACKED_ROWS = 160  # a tile of more contiguous rows falls out of the first cache
    FIRST_CACHE = 4096  # entries of a block that stay in the first cache
    SECOND_CACHE = 32768
    CACHED_BYTES = 8 << 20  # a larger X comes from main memory on every pass
cdef const double MEMORY_SPEED = 14  # bytes in a nanosecond
cdef const double CACHE_SPEED = 60
cdef const double PRODUCTS_COST = 0.7  # nanoseconds for a register's two products


cdef class Design(Owner):
    cdef RowCosts costs(self, Index n_predictors) noexcept nogil:
        abstract(self, "costs")
        return RowCosts(1, 1, 1, 1, 1, 1)

    cdef void add_predictors(self, Block* block, Matrix slopes, Matrix predictors) noexcept nogil:
        """predictors += slopes @ X[block].T"""
        abstract(self, "add_predictors")

    cdef void add_gradient(self, Block* block, Matrix residuals, Matrix gradient) noexcept nogil:
        """gradient += residuals @ X[block]"""
        abstract(self, "add_gradient")

    cdef void add_moments(self, Sample* sample, double* sums, double* squares) noexcept nogil:
        """Add each centred column's weighted sum, and its weighted sum of squares."""
        abstract(self, "add_moments")

    cdef Matrix pack(self, Sample* sample) noexcept nogil:
        """The sample's rows, centred, after a one, and times their weights."""
        abstract(self, "pack")
        return Matrix(NULL, 0, 0, 0, 1, False, 0)

    cdef double entry(self, Index i, Index j) noexcept nogil:
        abstract(self, "entry")

    cdef int find_centre(self, const double* weights) except -1 nogil:
        """Put each column's centre among its values: robustly, and exactly if it is constant."""
        cdef Index j
        cdef Index[3] rows
        self.typical_rows(weights, rows)
        for j in range(self.n_columns):
            self.centres[j] = median_of_three(
                self.entry(rows[0], j), self.entry(rows[1], j), self.entry(rows[2], j)
            )
        return 0

    cdef int centre_outright(self) except -1 nogil:
        """Stop being `shifted`."""
        raise NotImplementedError("a design must define centre_outright")

    cdef int index_columns(self) except -1 nogil:
        """Prepare for calls of `column`."""
        raise NotImplementedError("a design must define index_columns")

    cdef Column column(self, Index j) noexcept nogil:
        abstract(self, "column")
        return Column(NULL, NULL, 0)

    cdef int extend_ranges(self, Ranges ranges) except -1 nogil:
        """Make each range hold its values."""
        raise NotImplementedError("a design must define extend_ranges")

    cdef int use_centre(self, object centre) except -1:
        """Take moments about `centre`, or about zero for None."""
        cdef cnp.npy_intp size = self.n_columns
        if centre is None:
            centre = cnp.PyArray_ZEROS(1, &size, cnp.NPY_DOUBLE, False)
        self.centre, self.centres = centre, doubles_of(centre, size)
        return 0

    cdef int prepare(self, const double* weights, bint find_centre) except -1 nogil:
        """Get ready for many passes."""
        cdef Index j
        if find_centre and self.n_rows:
            self.find_centre(weights)
        self.shifted = False
        for j in range(self.n_columns):
            self.shifted |= self.centres[j] != 0
        return 0

    cdef Index block_rows(self, Index n_predictors) noexcept nogil:
        return MAX_BLOCK

    cdef Index block_workspace(self, Index n_predictors) noexcept nogil:
        return 0

    cdef Index sample_workspace(self) noexcept nogil:
        return padded(self.n_columns + 1) * padded(min(MAX_SAMPLE, self.n_rows))

    cdef int run_bits(self) noexcept nogil:
        """Samples are drawn in runs of 2 ** run_bits rows, lest they waste what memory delivers."""
        return 0

    cdef bint is_sparse(self) noexcept nogil:
        """If so, slopes and gradients must hold each column's predictors side by side."""
        return False

    cdef Index write_entries(self, Index i, int* columns, double* values) noexcept nogil:
        """Those that row i stores, centred. Return how many."""
        abstract(self, "write_entries")

    cdef void load_block(self, Block* block, Index n_predictors) noexcept nogil:
        """Get a block ready for both of its products."""

    cdef void add_gram(self, Sample* sample, Matrix out) noexcept nogil:
        """Add to the lower triangle of the Gram matrix of a column of ones and X.

        If `out` lacks columns for the `n_levels`, their diagonal goes in its last.
        """
        cdef Index i, done = 0
        cdef Sample piece = sample[0]
        cdef Matrix tile
        for i in range(sample.count):
            sample.weights[i] = sqrt(sample.weights[i])
        for i in range(1 + sample.count // PACKED_ROWS if self.packs_rows() else 1, 0, -1):
            piece.rows = sample.rows + done
            piece.weights = sample.weights + done
            piece.count = (sample.count - done) // i
            done += piece.count
            tile = self.pack(&piece)
            add_product(out, row_range(transposed(tile), 0, self.n_columns + 1), tile, True)

    cdef bint packs_rows(self) noexcept nogil:
        """Whether `pack` keeps rows contiguous, rather than columns."""
        return True

    cdef list partitions(self):
        """Ranges of columns that add up to one in every row, as all the levels of a factor do."""
        return []

    cdef object excerpt(self, const Index* rows, Index count, Team team):
        """The rows less the centre, as a float32 array; None if they are better left as stored."""

    cdef object coarse_copy(self, Index n_predictors):
        """A CoarseCopy that has no words yet, or None."""

    cdef int stand_for(self, Design whole, Index first, Index count) except -1 nogil:
        """Become a range of the rows of `whole`, which is of the same kind."""
        raise NotImplementedError("this design cannot be fitted in a batch")

    cdef RowCosts dense_costs(self, Index n_predictors, double row_bytes) noexcept nogil:
        cdef bint cached = row_bytes * self.n_rows <= CACHED_BYTES
        cdef double reading = row_bytes / (CACHE_SPEED if cached else MEMORY_SPEED)
        cdef double p = self.n_columns, packing = 1 + reading + p / LANES
        cdef double products = packed_gram_cost(self.n_columns + 1)
        return RowCosts(
            reading + PRODUCTS_COST * p * n_predictors / LANES, packing, packing + products,
            packing + 2 * products, 1, row_bytes,
        )

    cdef Index cached_rows(self, bint by_rows, Index n_predictors) noexcept nogil:
        """As many dense rows as stay in cache between the predictors and the gradient."""
        cdef Index budget = FIRST_CACHE if by_rows and n_predictors == 1 else SECOND_CACHE
        cdef Index least = 16 if by_rows else 128
        return min(MAX_BLOCK, max(least, budget // (self.n_columns + 1) // 16 * 16))

    cdef bint has_far_column(self) noexcept nogil:
        """Whether some column's centre is MOST_CANCELLATION times its spread, or more."""
        cdef Index j, k, count = min(self.n_rows, ROWS_FOR_SPREAD)
        cdef double spread, limit, value
        for j in range(self.n_columns):
            k, spread, limit = 0, 0, fabs(self.centres[j]) / MOST_CANCELLATION
            while k < count and spread < limit:
                value = self.entry(k * self.n_rows // count, j)
                spread = max(spread, fabs(value - self.centres[j]))
                k += 1
            if 0 < spread < limit:
                return True
        return False

    cdef void typical_rows(self, const double* weights, Index* rows) noexcept nogil:
        """Three rows, far apart, that carry weight."""
        cdef Index k, _
        for k in range(3):
            rows[k] = (2 * k + 1) * self.n_rows // 6
            for _ in range(self.n_rows):
                if not weights or weights[rows[k]] > 0:
                    break
                rows[k] = rows[k] + 1 if rows[k] + 1 < self.n_rows else 0


def column_extremes(Design design not None):
    """A row of lower bounds on the columns' values, and one of upper bounds. NaN is unbounded."""
    return find_ranges(design, 1, NULL)[:, 0]


def extremes_by_group(Design design not None, members):
    """The least values, then the greatest: a row for each column of `members`, which marks rows.

    A group without rows has the empty range from infinity to minus infinity.
    """
    cdef Index n_groups = members.shape[1]
    cdef void* marks = data_of(members, design.n_rows * n_groups, cnp.NPY_UINT8)
    return find_ranges(design, n_groups, <unsigned char*>marks)


cdef object find_ranges(Design design, Index n_groups, const unsigned char* members):
    cdef Index size = n_groups * design.n_columns
    result = new_array(2, size)
    result[0], result[1] = INFINITY, -INFINITY
    cdef double* lowest = doubles_of(result, 2 * size)
    with nogil:
        design.extend_ranges(Ranges(n_groups, members, lowest, lowest + size, design.n_columns))
    return result.reshape(2, n_groups, design.n_columns)
