# Numbers as a frame or an array stores them, and their conversion to float64.

from ..platform cimport Index


cdef struct Chunk:  # some rows of one column
    const char* data
    Index stride  # in numbers
    Index first, end  # rows
    int dtype  # NumPy's number for it
    int itemsize

cdef enum:
    GROUP = 4  # columns that are multiplied at once, so that memory serves several streams

cdef enum Use:  # of some rows of the values x
    CONVERT  # vector = x - numbers[0]
    ADD_SCALED  # vector += x @ numbers
    DOT  # numbers = vector @ x

cdef struct Reading:
    Use use
    const Index* rows  # NULL for those from `first` on, as it must be for a product
    Index first, count
    double* vector
    double* numbers


cdef Chunk chunk_of(object array, Index first) except *
cdef void read_chunks(const Chunk** chunks, Reading reading) noexcept nogil
