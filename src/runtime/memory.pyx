"""Memory is held by Python objects, so it is traced, and failure is a MemoryError."""

cimport numpy as cnp
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize

cdef enum:
    FEW_DOUBLES = 1 << 15  # fewer are quicker made as bytes; NumPy backs more with huge pages


cdef object new_array(Index rows, Index columns=-1, int dtype=cnp.NPY_DOUBLE):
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


cdef double* doubles_of(object array, Index size) except? NULL:
    return <double*>data_of(array, size)


cdef class Owner:
    """Keeps the arrays behind its pointers alive for as long as it lives."""

    cdef object keep(self, object array):
        self.kept = (array, self.kept)
        return array

    cdef double* allocate(self, Index count) except NULL with gil:
        """Uninitialised memory for `count` doubles, starting on a cache line."""
        cdef Index size = count + CACHE_LINE // sizeof(double)
        cdef size_t address
        if count < FEW_DOUBLES:
            memory = self.keep(PyBytes_FromStringAndSize(NULL, size * sizeof(double)))
            address = <size_t>PyBytes_AS_STRING(memory)
        else:
            address = <size_t>cnp.PyArray_DATA(self.keep(new_array(size)))
        return <double*>((address + CACHE_LINE - 1) & ~<size_t>(CACHE_LINE - 1))
