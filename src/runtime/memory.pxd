from ..platform cimport Index

cdef enum:
    CACHE_LINE = 64  # bytes


cdef inline Index count_blocks(Index count, Index block) noexcept nogil:
    return (count + block - 1) // block


cdef inline Index round_up(Index count, Index multiple) noexcept nogil:
    return count_blocks(count, multiple) * multiple


cdef inline Index padded(Index count) noexcept nogil:
    """A stride for rows of `count` numbers: whole cache lines, and never a large power of two."""
    return round_up(count, 16) | (16 if count > 48 else 0)


cdef object new_array(Index rows, Index columns=*, int dtype=*)
cdef void* data_of(object array, Index size, int dtype=*) except? NULL
cdef double* doubles_of(object array, Index size) except? NULL


cdef struct Buffer:  # memory that grows on demand
    double* data
    Index size


cdef class Owner:
    cdef object kept

    cdef object keep(self, object array)
    cdef double* allocate(self, Index count) except NULL with gil

    cdef inline double* reserve(self, Buffer* buffer, Index size) except NULL nogil:
        if buffer.size < size or not buffer.data:
            buffer.data = self.allocate(size)
            buffer.size = size
        return buffer.data
