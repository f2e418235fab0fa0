# A design is X behind a few products. Coefficients and gradients are matrices with a row for each
# score; scores and residuals have a row for each score and a column for each row of a block.
# Products are of the raw columns if `shifted`. Second moments are about `centre`, lest they cancel.

from libc.math cimport INFINITY, fabs, sqrt

cdef struct Block:
    Index first
    Index count
    Matrix values  # dense designs only
    double* scratch

cdef struct Sample:  # rows, in order, with a weight each
    Index* rows
    double* weights
    Index count
    bint single  # float32 products will do
    double* scratch

cdef struct Column:  # centred
    const double* values
    const int* rows  # NULL for all
    Index count

cdef struct RowCosts:  # rough nanoseconds for one row on one thread; only their ratios matter much
    double products
    double moments
    double gram  # in float32, where that is cheaper
    double exact_gram
    double fill  # not a cost: the share of the row that is stored
    double bytes

cdef enum:
    MAX_SAMPLE = 2 * MAX_BLOCK

cpdef enum:
    SMALL_SIZE = 100_000  # a smaller X is worth copying once, centred and in the fastest layout

cdef double FAR = 1e4  # raw products that are this many times their sum lose too many digits


cdef inline double median_of_three(double a, double b, double c) noexcept nogil:
    return max(min(a, b), min(max(a, b), c))


cdef class Design(Owner):
    cdef readonly Index n_rows, n_columns
    cdef readonly object centre
    cdef double* centres  # of the values as they are stored
    cdef bint shifted  # products must be corrected for the centres

    cdef void set_shape(self, Index n_rows, Index n_columns) noexcept:
        self.n_rows = n_rows
        self.n_columns = n_columns

    cdef int use_centre(self, object centre) except -1:
        """Take moments about `centre`, or about zero for None."""
        cdef cnp.npy_intp size = self.n_columns
        if centre is None:
            centre = cnp.PyArray_ZEROS(1, &size, cnp.NPY_DOUBLE, False)
        self.centre, self.centres = centre, doubles_of(centre, size)
        return 0

    cdef int settle(self, const double* weights, bint find_centre) except -1 nogil:
        """Get ready for many passes."""
        cdef Index j
        if find_centre and self.n_rows:
            self.find_centre(weights)
        self.shifted = False
        for j in range(self.n_columns):
            self.shifted |= self.centres[j] != 0
        return 0

    cdef int centre_outright(self) except -1 nogil:
        """Stop being `shifted`."""
        return 0

    cdef inline double at_centre(self, const double* coef) noexcept nogil:
        return dot(coef, self.centres, self.n_columns) if self.shifted else 0

    cdef double entry(self, Index i, Index j) noexcept nogil:
        return 0

    cdef bint has_far_column(self) noexcept nogil:
        cdef Index j, k, count = min(self.n_rows, 32)
        cdef double spread, limit, value
        for j in range(self.n_columns):
            k, spread, limit = 0, 0, fabs(self.centres[j]) / FAR
            while k < count and spread < limit:
                value = self.entry(k * self.n_rows // count, j)
                spread = max(spread, fabs(value - self.centres[j]))
                k += 1
            if 0 < spread < limit:
                return True
        return False

    cdef int find_centre(self, const double* weights) except -1 nogil:
        """Put each column's centre among its values: robustly, and exactly if it is constant."""
        return 0

    cdef void typical_rows(self, const double* weights, Index* rows) noexcept nogil:
        """Three rows, far apart, that carry weight."""
        cdef Index k, _
        for k in range(3):
            rows[k] = (2 * k + 1) * self.n_rows // 6
            for _ in range(self.n_rows if weights else 0):
                if weights[rows[k]] > 0:
                    break
                rows[k] = rows[k] + 1 if rows[k] + 1 < self.n_rows else 0

    cdef RowCosts costs(self, Index n_scores) noexcept nogil:
        return RowCosts(0, 0, 0, 0, 1, 0)

    cdef Index block_rows(self, Index n_scores) noexcept nogil:
        return MAX_BLOCK

    cdef Index block_room(self, Index n_scores) noexcept nogil:
        return 0

    cdef Index sample_room(self) noexcept nogil:
        return padded(self.n_columns + 1) * padded(min(MAX_SAMPLE, self.n_rows))

    cdef int run_bits(self) noexcept nogil:
        """Samples are drawn in runs of 2 ** run_bits rows, lest they waste what memory delivers."""
        return 0

    cdef bint interleaves(self) noexcept nogil:
        """Whether coefficients and gradients must hold each column's scores side by side."""
        return False

    cdef void load(self, Block* block, Index n_scores) noexcept nogil:
        pass

    cdef void add_scores(self, Block* block, Matrix coef, Matrix scores) noexcept nogil:
        pass

    cdef void add_gradient(self, Block* block, Matrix residuals, Matrix gradient) noexcept nogil:
        pass

    cdef void add_moments(self, Sample* sample, double* sums, double* squares) noexcept nogil:
        pass

    cdef void add_gram(self, Sample* sample, Matrix out) noexcept nogil:
        """Add to the lower triangle of the Gram matrix of a column of ones and X."""
        cdef Index i, done = 0
        cdef Sample piece = sample[0]
        cdef Matrix tile
        for i in range(sample.count):
            sample.weights[i] = sqrt(sample.weights[i])
        for i in range(1 + sample.count // 160 if self.packs_rows() else 1, 0, -1):
            piece.rows = sample.rows + done
            piece.weights = sample.weights + done
            piece.count = (sample.count - done) // i
            done += piece.count
            tile = self.pack(&piece)
            add_product(out, row_range(transposed(tile), 0, self.n_columns + 1), tile, True)

    cdef bint packs_rows(self) noexcept nogil:
        """Whether `pack` keeps rows contiguous, rather than columns."""
        return True

    cdef Matrix pack(self, Sample* sample) noexcept nogil:
        """The sample's rows, centred, after a one, and times their weights."""
        return matrix(NULL, 0, 0, 0)

    cdef inline double packed_gram_cost(self) noexcept nogil:
        """For a row, in float32."""
        return 0.1 * (self.n_columns + 1) * (self.n_columns + 1 + 2 * LANES) / LANES

    cdef void widen(self, double* lowest, double* highest) noexcept nogil:
        """Make each column's range hold its values."""

    cdef int index_columns(self) except -1 nogil:
        """Prepare for calls of `column`."""
        return 0

    cdef Column column(self, Index j) noexcept nogil:
        return Column(NULL, NULL, 0)


cdef inline void stretch(double* lowest, double* highest, double value) noexcept nogil:
    lowest[0] = min(lowest[0], value if value == value else -INFINITY)
    highest[0] = max(highest[0], value)


def column_extremes(Design design not None):
    """A row of lower bounds on the columns' values, and one of upper bounds. NaN is unbounded."""
    result = new_array(2, design.n_columns)
    result[0], result[1] = INFINITY, -INFINITY
    cdef double* lowest = doubles_of(result, 2 * design.n_columns)
    with nogil:
        design.widen(lowest, lowest + design.n_columns)
    return result
