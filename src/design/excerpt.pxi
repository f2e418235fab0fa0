# Threaded copies of part of a dense X, for the smaller problems that stand in for a large one.


cdef class Excerpt(Task):
    cdef DenseDesign design
    cdef const Index* rows
    cdef Matrix out

    cdef void work(self, int part) noexcept nogil:
        cdef Index first = self.boundary(part, self.out.rows)
        cdef Index last = self.boundary(part + 1, self.out.rows)
        if self.design.x.single:
            copy_excerpt(self, <float*>self.design.x.data, first, last)
        else:
            copy_excerpt(self, <double*>self.design.x.data, first, last)


cdef void copy_excerpt(Excerpt task, const real* x, Index first, Index last) noexcept nogil:
    cdef Index i, j, start, p = task.out.columns
    cdef Index row_stride = task.design.x.row_stride, column_stride = task.design.x.column_stride
    cdef const double* centres = task.design.centres
    cdef const Index* rows = task.rows
    cdef float* out = <float*>task.out.data
    if task.design.by_rows(1):
        for i in range(first, last):
            prefetch_row(x + rows[min(i + 8, last - 1)] * row_stride, p)
            for j in range(p):
                out[i * p + j] = <float>(x[rows[i] * row_stride + j] - centres[j])
        return
    for start from first <= start < last by MAX_BLOCK:
        for j in range(p):
            for i in range(start, min(start + MAX_BLOCK, last)):
                out[j * task.out.rows + i] = <float>(
                    x[rows[i] * row_stride + j * column_stride] - centres[j]
                )


cdef cnp.ndarray excerpt(DenseDesign design, const Index* rows, Index count, Team team):
    """The rows, less the centre, in float32."""
    cdef Index p = design.n_columns
    cdef Excerpt task = Excerpt()
    cdef cnp.ndarray result = (
        new_array(count, p, cnp.NPY_FLOAT) if design.by_rows(1)
        else new_array(p, count, cnp.NPY_FLOAT).T
    )
    task.design, task.rows, task.team = design, rows, team
    task.out = matrix(<double*>cnp.PyArray_DATA(result), count, p, 0)
    task.parts = team.parts_for(count * (5 + p))
    with nogil:
        team.run(task)
    return result


cdef class Selection(Task):
    cdef Matrix x
    cdef const Index* columns
    cdef Index count
    cdef void* out

    cdef void work(self, int part) noexcept nogil:
        cdef Index first = self.boundary(part, self.x.rows)
        cdef Index last = self.boundary(part + 1, self.x.rows)
        if self.x.single:
            copy_selection(self, <float*>self.x.data, <float*>self.out, first, last)
        else:
            copy_selection(self, <double*>self.x.data, <double*>self.out, first, last)


cdef void copy_selection(
    Selection task, const real* x, real* out, Index first, Index last
) noexcept nogil:
    cdef Index i, j, start, height = last if task.x.row_stride == 1 else 16
    cdef const real* column
    for start from first <= start < last by height:
        for j in range(task.count):
            column = x + task.columns[j] * task.x.column_stride
            for i in range(start, min(start + height, last)):
                out[j * task.x.rows + i] = column[i * task.x.row_stride]


def select_dense_columns(DenseDesign design not None, const Index[::1] columns, int n_threads):
    """Those columns, in Fortran order."""
    cdef Selection task = Selection()
    task.x, task.count, task.team = design.x, len(columns), Team(n_threads)
    result = new_array(task.count, task.x.rows, cnp.NPY_FLOAT if task.x.single else cnp.NPY_DOUBLE)
    task.columns, task.out = &columns[0], cnp.PyArray_DATA(result)
    task.parts = task.team.parts_for(2.0 * task.count * task.x.rows)
    with nogil:
        task.team.run(task)
    return result.T
