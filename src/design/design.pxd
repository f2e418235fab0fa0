# A design is X behind a few products. Slopes and gradients are matrices with a row for each linear
# predictor; predictors and residuals have such a row, and a column for each row of a block.
# Products are of the raw columns if `shifted`. Second moments are about `centre`, lest they cancel.

from libc.math cimport INFINITY

from ..linalg.products cimport Matrix
from ..linalg.vectors cimport MAX_BLOCK, dot
from ..platform cimport LANES, Index
from ..runtime.memory cimport Owner
from ..runtime.team cimport Team

cdef struct Block:
    Index first
    Index count
    Matrix values  # for `load_block` to set
    double* workspace

cdef struct Sample:  # rows, in order, with a weight each
    Index* rows
    double* weights
    Index count
    bint single  # float32 products will do
    double* workspace

cdef struct Column:  # centred
    const double* values
    const int* rows  # NULL for all
    Index count

cdef struct Ranges:  # of each column, within groups of rows
    Index n_groups
    const unsigned char* members  # for each row, a mark for each group; NULL for one group of all
    double* lowest  # a row for each group
    double* highest
    Index stride  # between those rows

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

cdef const double MOST_CANCELLATION = 1e4  # raw products this many times their sum lose four digits


cdef class Design(Owner):
    cdef readonly Index n_rows, n_columns
    cdef readonly object centre
    cdef double* centres  # of the values as they are stored
    cdef bint shifted  # products must be corrected for the centres
    cdef Index* gram_places  # where `add_gram` puts the ones and each column; NULL for in order
    cdef Index n_levels  # this many of the columns that it puts last never share a row

    # Every design defines these.
    cdef RowCosts costs(self, Index n_predictors) noexcept nogil
    cdef void add_predictors(self, Block* block, Matrix slopes, Matrix predictors) noexcept nogil
    cdef void add_gradient(self, Block* block, Matrix residuals, Matrix gradient) noexcept nogil
    cdef void add_moments(self, Sample* sample, double* sums, double* squares) noexcept nogil
    cdef double entry(self, Index i, Index j) noexcept nogil
    cdef int centre_outright(self) except -1 nogil
    cdef int index_columns(self) except -1 nogil
    cdef Column column(self, Index j) noexcept nogil
    cdef int extend_ranges(self, Ranges ranges) except -1 nogil

    # A dense design defines the first of these, and a sparse one the other two.
    cdef Matrix pack(self, Sample* sample) noexcept nogil
    cdef bint is_sparse(self) noexcept nogil
    cdef Index write_entries(self, Index i, int* columns, double* values) noexcept nogil

    # A design may replace these, for speed.
    cdef int find_centre(self, const double* weights) except -1 nogil
    cdef int use_centre(self, object centre) except -1
    cdef int prepare(self, const double* weights, bint find_centre) except -1 nogil
    cdef Index block_rows(self, Index n_predictors) noexcept nogil
    cdef Index block_workspace(self, Index n_predictors) noexcept nogil
    cdef void load_block(self, Block* block, Index n_predictors) noexcept nogil
    cdef Index sample_workspace(self) noexcept nogil
    cdef int run_bits(self) noexcept nogil
    cdef void add_gram(self, Sample* sample, Matrix out) noexcept nogil
    cdef bint packs_rows(self) noexcept nogil
    cdef list partitions(self)
    cdef object excerpt(self, const Index* rows, Index count, Team team)
    cdef object coarse_copy(self, Index n_predictors)
    cdef int stand_for(self, Design whole, Index first, Index count) except -1 nogil

    # These serve them all.
    cdef RowCosts dense_costs(self, Index n_predictors, double row_bytes) noexcept nogil
    cdef Index cached_rows(self, bint by_rows, Index n_predictors) noexcept nogil
    cdef bint has_far_column(self) noexcept nogil
    cdef void typical_rows(self, const double* weights, Index* rows) noexcept nogil

    cdef inline double at_centre(self, const double* slopes) noexcept nogil:
        return dot(slopes, self.centres, self.n_columns) if self.shifted else 0


cdef inline double packed_gram_cost(Index width) noexcept nogil:
    """For a row, in float32: half a square of products, and the ragged edge of its tiles."""
    return 0.1 * width * (width + 2 * LANES) / LANES


cdef inline bint is_member(const Ranges* ranges, Index i, Index group) noexcept nogil:
    return not ranges.members or ranges.members[i * ranges.n_groups + group]


cdef inline double median_of_three(double a, double b, double c) noexcept nogil:
    return max(min(a, b), min(max(a, b), c))


cdef inline void extend_range(double* lowest, double* highest, double value) noexcept nogil:
    lowest[0] = min(lowest[0], value if value == value else -INFINITY)
    highest[0] = max(highest[0], value)
