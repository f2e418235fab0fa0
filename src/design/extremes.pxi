# The range of each column within groups of rows, which is all that a sign test needs.

from libc.math cimport INFINITY


def extremes_by_group(Design design not None, const unsigned char[:, ::1] members):
    """The least values, then the greatest: a row for each column of `members`, which marks rows.

    A group without rows has the empty range from infinity to minus infinity.
    """
    cdef Index size = members.shape[1] * design.n_columns
    if members.shape[0] != design.n_rows:
        raise ValueError("members must have a row for each of the design's")
    result = new_array(2, size)
    result[0], result[1] = INFINITY, -INFINITY
    cdef double* lowest = doubles_of(result, 2 * size)
    if isinstance(design, SparseDesign):
        widen_sparse_groups(design, members, lowest, lowest + size)
    else:
        widen_dense_groups(<DenseDesign?>design, members, lowest, lowest + size)
    return result.reshape(2, members.shape[1], design.n_columns)


cdef int widen_dense_groups(
    DenseDesign design, const unsigned char[:, ::1] members, double* lowest, double* highest
) except -1:
    cdef Index i, j, group, p = design.n_columns
    cdef double* row = design.allocate(p)
    with nogil:
        for i in range(design.n_rows):
            for j in range(p):
                row[j] = design.entry(i, j)
            for group in range(members.shape[1]):
                for j in range(p if members[i, group] else 0):
                    lowest[group * p + j] = min(lowest[group * p + j], row[j])
                    highest[group * p + j] = max(highest[group * p + j], row[j])
    return 0


cdef int widen_sparse_groups(
    SparseDesign design, const unsigned char[:, ::1] members, double* lowest, double* highest
) except -1:
    cdef Index i, j, k, group, n_members, p = design.n_columns
    cdef double* n_stored = design.allocate(p)
    with nogil:
        for group in range(members.shape[1]):
            n_members = 0
            clear(n_stored, p)
            for i in range(design.n_rows):
                if members[i, group]:
                    n_members += 1
                    for k in range(design.x.starts[i], design.x.starts[i + 1]):
                        j = design.x.indices[k]
                        n_stored[j] += 1
                        stretch(lowest + group * p + j, highest + group * p + j, design.value(k))
            for j in range(p):
                if n_stored[j] < n_members:
                    stretch(lowest + group * p + j, highest + group * p + j, 0)
    return 0
