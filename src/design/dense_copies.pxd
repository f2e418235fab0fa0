from ..linalg.products cimport Matrix
from ..linalg.vectors cimport real
from ..platform cimport Index, prefetch
from ..runtime.team cimport Team

cdef object copy_centred_rows(
    Matrix x, const double* centres, const Index* rows, Index count, bint by_rows, Team team
)
cdef object copy_columns(Matrix x, object columns, Team team)


cdef inline void prefetch_row(const real* row, Index count) noexcept nogil:
    """Up to 32 cache lines, after which the processor follows a stream by itself."""
    cdef Index line
    for line in range(min(32, count * <Index>sizeof(real) // 64 + 2)):
        prefetch(<char*>row + 64 * line)
