# Checking and reshaping the arrays of a compressed sparse matrix.

cimport cython
from libc.math cimport fabs, sqrt
from libc.stdint cimport int64_t

ctypedef fused integer:
    int
    int64_t


def survey_indices(const integer[::1] indices, const int64_t[::1] starts, Index limit):
    """Return the place of the first index outside [0, limit), or -1; and whether any repeats."""
    cdef Index line, k, bad = -1, unsorted = 0, repeats = 0, count = starts[len(starts) - 1]
    cdef integer least = 0, most = 0
    with nogil:
        for k in range(count):
            least = min(least, indices[k])
            most = max(most, indices[k])
        for k in range(count if least < 0 or most >= limit else 0):
            if not 0 <= indices[k] < limit:
                bad = k
                break
        for k in range(1, count):
            unsorted += indices[k] <= indices[k - 1]
        for line in range(1, starts.shape[0] - 1):  # a new line may begin anywhere
            k = starts[line]
            if 0 < k < starts[line + 1]:
                unsorted -= indices[k] <= indices[k - 1]
    if bad >= 0 or not unsorted:
        return bad, False
    cdef int64_t[::1] last_line = new_array(limit, -1, cnp.NPY_INT64)
    with nogil:
        last_line[:] = -1
        for line in range(starts.shape[0] - 1):
            for k in range(starts[line], starts[line + 1]):
                repeats += last_line[indices[k]] == line
                last_line[indices[k]] = line
    return -1, repeats > 0


def select_columns(SparseDesign design not None, const Index[::1] columns):
    """Return the values, indices and starts of the matrix with only those columns."""
    cdef int[::1] places = new_array(design.n_columns, -1, cnp.NPY_INT)
    cdef Index i, k, count = 0
    cdef Compressed x = design.x
    places[:] = -1
    for k in range(len(columns)):
        places[columns[k]] = k
    cdef Builder out = Builder(design)
    with nogil:
        for i in range(design.n_rows):
            for k in range(x.starts[i], x.starts[i + 1]):
                count = out.offer(count, places[x.indices[k]], design.value(k))
            out.starts[i + 1] = count
    return out.arrays()


cdef cnp.ndarray count_by_column(SparseDesign design):
    cdef cnp.ndarray result = new_array(design.n_columns, -1, cnp.NPY_INT)
    cdef int* counts = <int*>cnp.PyArray_DATA(result)
    cdef Index k
    result.fill(0)
    for k in range(design.n_entries):
        counts[design.x.indices[k]] += 1
    return result


def outdone_lone_columns(SparseDesign design not None):
    """Mark each column whose only entry shares its row with a larger one of the same kind."""
    counts = count_by_column(design)
    cdef int* outdone = <int*>cnp.PyArray_DATA(counts)
    cdef const int* indices = design.x.indices
    cdef Index i, k, best
    for i in range(design.n_rows):
        best = -1
        for k in range(design.x.starts[i], design.x.starts[i + 1]):
            if outdone[indices[k]] == 1 and (
                best < 0 or fabs(design.value(k)) > fabs(design.value(best))
            ):
                best = k
        if best >= 0:
            outdone[indices[best]] = 0
    return counts == 1


def merge_lone_columns(SparseDesign design not None, double least_saving):
    """Replace the columns whose only entry is in the same row by one, that holds their norm.

    Return None unless that, and leaving out empty columns, saves the given share of them. Otherwise
    return the new matrix's arrays, and for each old column its new one and its share of that.
    """
    cdef Index i, j, k, count = 0, width = 0, p = design.n_columns
    cdef Compressed x = design.x
    cdef double norm
    targets, loadings = count_by_column(design), new_array(p)
    cdef int* places = <int*>data_of(targets, p, cnp.NPY_INT)
    cdef double* shares = doubles_of(loadings, p)
    for j in range(p):
        shares[j] = places[j] > 1
        places[j] = width if places[j] > 1 else -1
        width += places[j] >= 0
    if width + design.n_rows > (1 - least_saving) * p:
        return None
    cdef Builder out = Builder(design)
    cdef Index[::1] lone = new_array(p + 1, -1, cnp.NPY_INTP)
    cdef Index n_lone
    with nogil:
        for i in range(design.n_rows):
            norm, n_lone = 0, 0
            for k in range(x.starts[i], x.starts[i + 1]):
                count = out.offer(count, places[x.indices[k]], design.value(k))
                lone[n_lone] = k
                n_lone += places[x.indices[k]] < 0
            for k in range(n_lone):
                norm += design.value(lone[k]) * design.value(lone[k])
            if norm != 0:
                norm = sqrt(norm)
                for k in range(n_lone):
                    j = x.indices[lone[k]]
                    places[j], shares[j] = width, design.value(lone[k]) / norm
                count = out.offer(count, width, norm)
                width += 1
            out.starts[i + 1] = count
    return out.arrays(), width, targets, loadings


@cython.final
cdef class Builder:
    """Room for a matrix with no more entries than `design`. Only what is written is paged in."""

    cdef tuple room
    cdef double* values
    cdef int* indices
    cdef int64_t* starts

    def __cinit__(self, SparseDesign design):
        cdef Index size = design.n_entries + 1, n_starts = design.n_rows + 1
        self.room = (
            new_array(size), new_array(size, -1, cnp.NPY_INT),
            new_array(n_starts, -1, cnp.NPY_INT64),
        )
        self.values = doubles_of(self.room[0], size)
        self.indices = <int*>data_of(self.room[1], size, cnp.NPY_INT)
        self.starts = <int64_t*>data_of(self.room[2], n_starts, cnp.NPY_INT64)
        self.starts[0] = 0

    cdef inline Index offer(self, Index count, int column, double value) noexcept nogil:
        """Add an entry, without a branch, unless its column is negative; return the new count."""
        self.values[count], self.indices[count] = value, column
        return count + (column >= 0)

    cdef tuple arrays(self):
        values, indices, starts = self.room
        cdef Index count = self.starts[len(starts) - 1]
        values.resize(count, refcheck=False)
        indices.resize(count, refcheck=False)
        return values, indices, starts
