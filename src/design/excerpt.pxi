# Some rows of a dense X, copied out small so that a fit to them runs in cache.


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
