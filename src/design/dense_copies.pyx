"""Threaded copies of part of a dense X, for the smaller problems that stand in for a large one."""

cimport numpy as cnp

from ..linalg.vectors cimport MAX_BLOCK
from ..runtime.memory cimport data_of, new_array
from ..runtime.team cimport Task

# Speed
cdef enum:
    ROWS_AHEAD = 8  # of the one being copied, that are fetched
    STRIP_ROWS = 16  # that stay in cache while their columns are picked out
    ROW_COST = 5  # nanoseconds to reach a row, beside one for each entry
    LONG_ROW = 96  # columns; with more, a block that is stored by columns falls out of cache
    PICKING_COST = 2  # nanoseconds for an entry


cdef class RowCopy(Task):
    cdef Matrix x
    cdef const double* centres
    cdef const Index* rows
    cdef Index count
    cdef bint by_rows
    cdef float* out

    cdef void work(self, int chunk) noexcept nogil:
        cdef Index first = self.boundary(chunk, self.count)
        cdef Index last = self.boundary(chunk + 1, self.count)
        if self.x.single:
            copy_row_range(self, <float*>self.x.data, first, last)
        else:
            copy_row_range(self, <double*>self.x.data, first, last)


cdef void copy_row_range(RowCopy task, const real* x, Index first, Index last) noexcept nogil:
    cdef Index i, j, p = task.x.columns, count = task.count
    cdef Index row_stride = task.x.row_stride, column_stride = task.x.column_stride
    cdef const double* centres = task.centres
    cdef const Index* rows = task.rows
    cdef float* out = task.out
    if task.by_rows:
        for i in range(first, last):
            prefetch_row(x + rows[min(i + ROWS_AHEAD, last - 1)] * row_stride, p)
            for j in range(p):
                out[i * p + j] = <float>(x[rows[i] * row_stride + j] - centres[j])
        return
    while first < last:
        for j in range(p):
            for i in range(first, min(first + MAX_BLOCK, last)):
                out[j * count + i] = <float>(
                    x[rows[i] * row_stride + j * column_stride] - centres[j]
                )
        first += MAX_BLOCK


cdef object copy_centred_rows(
    Matrix x, const double* centres, const Index* rows, Index count, bint by_rows, Team team
):
    """In float32, and in Fortran order unless `by_rows`."""
    cdef RowCopy task = RowCopy()
    result = (
        new_array(count, x.columns, cnp.NPY_FLOAT) if by_rows
        else new_array(x.columns, count, cnp.NPY_FLOAT).T
    )
    task.x, task.centres, task.rows, task.count, task.by_rows = x, centres, rows, count, by_rows
    task.out, task.team = <float*>cnp.PyArray_DATA(result), team
    task.n_chunks = team.chunks_for(count * (ROW_COST + x.columns))
    with nogil:
        team.run(task)
    return result


cdef class ColumnCopy(Task):
    cdef Matrix x
    cdef const Index* columns
    cdef Index count
    cdef bint by_rows
    cdef void* out

    cdef void work(self, int chunk) noexcept nogil:
        cdef Index first = self.boundary(chunk, self.x.rows)
        cdef Index last = self.boundary(chunk + 1, self.x.rows)
        if self.x.single:
            pick_columns(self, <float*>self.x.data, <float*>self.out, first, last)
        else:
            pick_columns(self, <double*>self.x.data, <double*>self.out, first, last)


cdef void pick_columns(
    ColumnCopy task, const real* x, real* out, Index first, Index last
) noexcept nogil:
    cdef Index i, j, height = STRIP_ROWS if task.by_rows or task.x.row_stride != 1 else last
    cdef Index down = task.count if task.by_rows else 1, across = 1 if task.by_rows else task.x.rows
    cdef const Index* columns = task.columns
    cdef const real* column
    if task.by_rows and task.x.column_stride == 1:
        for i in range(first, last):
            for j in range(down):
                out[i * down + j] = x[i * task.x.row_stride + columns[j]]
        return
    while first < last:
        for j in range(task.count):
            column = x + columns[j] * task.x.column_stride
            for i in range(first, min(first + height, last)):
                out[j * across + i * down] = column[i * task.x.row_stride]
        first += height


cdef object copy_columns(Matrix x, object columns, Team team):
    """In Fortran order, unless there are many."""
    cdef ColumnCopy task = ColumnCopy()
    task.x, task.count, task.team = x, len(columns), team
    task.by_rows = task.count >= LONG_ROW
    task.columns = <Index*>data_of(columns, task.count, cnp.NPY_INTP)
    result = new_array(task.count, x.rows, cnp.NPY_FLOAT if x.single else cnp.NPY_DOUBLE)
    task.out = cnp.PyArray_DATA(result)
    task.n_chunks = team.chunks_for(<double>PICKING_COST * task.count * x.rows)
    with nogil:
        team.run(task)
    return result.reshape(x.rows, task.count) if task.by_rows else result.T
