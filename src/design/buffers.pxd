# Numbers as a frame or an array stores them, and their conversion to float64.

from ..platform cimport Index


cdef struct Chunk:  # some rows of one column
    const char* data
    Index stride  # in numbers
    Index first, end  # rows
    int dtype  # NumPy's number for it
    int itemsize


cdef Chunk chunk_of(object array, Index column, Index first) except *
cdef void convert(
    const Chunk* chunk, const Index* rows, Index first, Index count, double centre, double* out
) noexcept nogil
