from ..platform cimport Index


cdef struct Matrix:
    void* data
    Index rows
    Index columns
    Index row_stride  # in numbers, not bytes
    Index column_stride
    bint single  # float32
    Index ahead  # how far on the same entry of the next block is; 0 not to fetch it


cdef inline Matrix matrix(
    const double* data, Index rows, Index columns, Index stride
) noexcept nogil:
    return Matrix(<void*>data, rows, columns, stride, 1, False, 0)


cdef inline Matrix transposed(Matrix m) noexcept nogil:
    return Matrix(m.data, m.columns, m.rows, m.column_stride, m.row_stride, m.single, m.ahead)


cdef inline Matrix row_range(Matrix m, Index first, Index count) noexcept nogil:
    m.data = <char*>m.data + first * m.row_stride * (4 if m.single else 8)
    m.rows = count
    return m


cdef inline Matrix column_range(Matrix m, Index first, Index count) noexcept nogil:
    return transposed(row_range(transposed(m), first, count))


cdef inline double* row_of(Matrix m, Index i) noexcept nogil:
    return <double*>m.data + i * m.row_stride


cdef void add_product(Matrix out, Matrix a, Matrix b, bint lower=*) noexcept nogil
cdef void copy_by_columns(Matrix source, double* out, Index stride) noexcept nogil
