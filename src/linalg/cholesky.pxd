from ..platform cimport LANES, Index
from ..runtime.memory cimport Buffer, padded
from ..runtime.team cimport Task
from .products cimport Matrix

# A pivot is rounding error if it is below this share of the terms that cancelled to give it.
cdef const double DEPENDENT = 1e-13
# A sum of equal terms, as an indicator gives, may round the same way at every row.
cdef const double DRIFT_PER_ROW = 2.0 ** -53


cdef struct Factor:
    Matrix upper  # U, with U'U the matrix. The row of a dependent column is zero.
    double* norms  # square roots of the matrix's diagonal
    double* inverse_pivots  # 0 for a dependent column
    double* spare
    double* ridges  # positive for a column that cannot be dependent, whatever rounding error says
    # For a pivot lost in rounding error, (norm_j + sum |c_k| norm_k)^2, where c regresses column j
    # on the earlier ones: the size of the terms that cancelled. 0 for a sound pivot.
    double* cancellations
    double resolution  # DEPENDENT, unless the matrix is known more or less exactly than is usual
    double least_sound_pivot  # as such a share
    bint has_lost_pivot
    double scale  # of the objective whose slopes are solved for


cdef inline Index factor_workspace(Index size) noexcept nogil:
    return (size + 5) * padded(size)


cdef inline double cholesky_cost(double size) noexcept nogil:
    """Rough nanoseconds on one thread: for each row, each entry, and each vector product."""
    return size * (50 + size * (2 + 0.07 * size / LANES))


cdef Factor place_factor(double* workspace, Index size) noexcept nogil
cdef bint solve_factored(Factor* factor, double* x) noexcept nogil
cdef void solve_upper(Factor* factor, double* x, Index size) noexcept nogil
cdef void regress_on_earlier(Factor* factor, Index j, double* out) noexcept nogil
cdef double size_of_terms(Factor* factor, Index j) noexcept nogil
cdef double least_eigenvalue(Factor* factor) noexcept nogil
cdef void drop_column(Factor* factor, Index j) noexcept nogil
cdef bint append_column(Factor* factor, double* column) noexcept nogil


cdef class Cholesky(Task):
    cdef Matrix upper
    cdef Index first  # the panel's first row
    cdef Index end  # of the columns in which its rows are finished one at a time
    cdef const double* inverse_pivots  # NULL while the panel is updated, before it is finished
    cdef bint refines  # `refine_row` needs whole rows
    cdef double suspect  # a pivot below this share of its column may be rounding error
    cdef Buffer multipliers

    cdef int factorise(self, Factor* factor) except -1 nogil
    cdef int update_panel(self) except -1 nogil
    cdef int finish_panel(self, Factor* factor) except -1 nogil
    cdef int finish_row(self, Factor* factor, Index j) except -1 nogil
    cdef double refine_row(self, Factor* factor, Index j) except -1 nogil


cdef class Solves(Task):
    cdef Factor* factors
    cdef Index n_factors
    cdef Matrix sides

    cdef void run(self, Factor* factors, Index n_factors, Matrix sides) noexcept nogil
