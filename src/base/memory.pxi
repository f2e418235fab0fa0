# Memory is held by Python objects, so it is traced, and failure is a MemoryError. NumPy backs the
# large ones with huge pages.

cimport numpy as cnp
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize

cdef Index FEW_DOUBLES = 1 << 15  # less room is a bytes object, which is quicker to make


cdef inline Index round_up(Index count, Index multiple) noexcept nogil:
    return (count + multiple - 1) // multiple * multiple


cdef inline Index padded(Index count) noexcept nogil:
    """A stride for rows of `count` numbers: whole cache lines, and never a large power of two."""
    return round_up(count, 16) | (16 if count > 48 else 0)


cdef cnp.ndarray new_array(Index rows, Index columns=-1, int dtype=cnp.NPY_DOUBLE):
    """An uninitialised vector or, given `columns`, matrix."""
    cdef cnp.npy_intp[2] shape = [rows, columns]
    return cnp.PyArray_EMPTY(1 if columns < 0 else 2, shape, dtype, False)


cdef void* data_of(object array, Index size, int dtype=cnp.NPY_DOUBLE) except? NULL:
    """The memory of a contiguous array of the given size and type; NULL for None."""
    if array is None:
        return NULL
    if not (
        cnp.PyArray_Check(array)
        and cnp.PyArray_ISCARRAY_RO(array)
        and cnp.PyArray_EquivTypenums(cnp.PyArray_TYPE(array), dtype)
        and cnp.PyArray_SIZE(array) == size
    ):
        raise ValueError(f"expected a contiguous array of {size} numbers of type {dtype}")
    return cnp.PyArray_DATA(array)


cdef inline double* doubles_of(object array, Index size) except? NULL:
    return <double*>data_of(array, size)


cdef class Owner:
    """Keeps the arrays behind its pointers alive for as long as it lives."""

    cdef object kept

    cdef object keep(self, object array):
        self.kept = (array, self.kept)
        return array

    cdef double* allocate(self, Index count) except NULL with gil:
        """Uninitialised room for `count` doubles, starting on a cache line."""
        cdef size_t address
        if count < FEW_DOUBLES:
            room = self.keep(PyBytes_FromStringAndSize(NULL, 8 * count + 63))
            address = <size_t>PyBytes_AS_STRING(room)
        else:
            address = <size_t>cnp.PyArray_DATA(self.keep(new_array(count + 7)))
        return <double*>((address + 63) & ~<size_t>63)


cdef struct Buffer:  # room that grows on demand
    double* data
    Index size


cdef inline double* reserve(Owner owner, Buffer* buffer, Index size) except NULL nogil:
    if buffer.size < size or not buffer.data:
        buffer.data = owner.allocate(size)
        buffer.size = size
    return buffer.data
