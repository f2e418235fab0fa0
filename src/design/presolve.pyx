"""Smaller sparse matrices that have the same optimum.

A singleton column is one with a single entry (Andersen and Andersen 1995, Presolving in linear
programming).
"""

cimport cython
cimport numpy as cnp
from libc.math cimport fabs, sqrt
from libc.stdint cimport int64_t
from libc.string cimport memmove

from ..linalg.vectors cimport real
from ..platform cimport Index
from ..runtime.memory cimport data_of, doubles_of, new_array
from ..runtime.team cimport Task, Team
from .csr cimport Compressed, CsrDesign

# Speed
cdef const double ENTRY_COST = 1  # nanoseconds


@cython.final
cdef class Builder:
    """Space for a matrix with no more entries than `design`. Only what is written is paged in."""

    cdef tuple buffers
    cdef double* values
    cdef int* indices
    cdef int64_t* starts

    def __cinit__(self, CsrDesign design):
        cdef Index size = design.n_entries + 1, n_starts = design.n_rows + 1
        self.buffers = (
            new_array(size), new_array(size, -1, cnp.NPY_INT),
            new_array(n_starts, -1, cnp.NPY_INT64),
        )
        self.values = doubles_of(self.buffers[0], size)
        self.indices = <int*>data_of(self.buffers[1], size, cnp.NPY_INT)
        self.starts = <int64_t*>data_of(self.buffers[2], n_starts, cnp.NPY_INT64)
        self.starts[0] = 0

    cdef inline Index offer(self, Index count, int column, double value) noexcept nogil:
        """Add an entry, without a branch, unless its column is negative; return the new count."""
        self.values[count], self.indices[count] = value, column
        return count + (column >= 0)

    cdef tuple arrays(self):
        values, indices, starts = self.buffers
        cdef Index count = self.starts[len(starts) - 1]
        values.resize(count, refcheck=False)
        indices.resize(count, refcheck=False)
        return values, indices, starts


@cython.final
cdef class Selection(Task):
    """Each chunk of rows writes its entries from the place where they began in the source."""

    cdef CsrDesign source
    cdef Builder out
    cdef const int* places  # of each column; -1 to leave it out

    cdef void work(self, int chunk) noexcept nogil:
        cdef Index first = self.boundary(chunk, self.source.n_rows)
        cdef Index last = self.boundary(chunk + 1, self.source.n_rows)
        if self.source.x.single:
            select_entries(self, <float*>self.source.x.values, first, last)
        else:
            select_entries(self, <double*>self.source.x.values, first, last)

    cdef void close_gaps(self) noexcept nogil:
        cdef Index i, first, last, start, end, count
        cdef int64_t* starts = self.out.starts
        cdef int chunk
        for chunk in range(1, self.n_chunks):
            first = self.boundary(chunk, self.source.n_rows)
            last = self.boundary(chunk + 1, self.source.n_rows)
            start, end = self.source.x.starts[first], starts[first]
            count = starts[last] - start if last > first else 0
            memmove(self.out.values + end, self.out.values + start, count * sizeof(double))
            memmove(self.out.indices + end, self.out.indices + start, count * sizeof(int))
            for i in range(first, last):
                starts[i + 1] -= start - end


cdef void select_entries(
    Selection task, const real* values, Index first, Index last
) noexcept nogil:
    cdef Compressed x = task.source.x
    cdef const int* places = task.places
    cdef double* kept_values = task.out.values
    cdef int* kept_indices = task.out.indices
    cdef Index i, k, count = x.starts[first]
    cdef int place
    for i in range(first, last):
        for k in range(x.starts[i], x.starts[i + 1]):
            place = places[x.indices[k]]
            kept_values[count], kept_indices[count] = values[k], place
            count += place >= 0
        task.out.starts[i + 1] = count


def select_columns(CsrDesign design not None, columns, int n_threads):
    """Return the values, indices and starts of the matrix with only those columns."""
    cdef const Index* chosen = <Index*>data_of(columns, len(columns), cnp.NPY_INTP)
    targets = new_array(design.n_columns, -1, cnp.NPY_INT)
    targets.fill(-1)
    cdef int* places = <int*>cnp.PyArray_DATA(targets)
    cdef Index k
    for k in range(len(columns)):
        places[chosen[k]] = k
    cdef Selection task = Selection()
    task.source, task.out, task.places, task.team = design, Builder(design), places, Team(n_threads)
    task.n_chunks = task.team.chunks_for(ENTRY_COST * design.n_entries)
    if len(columns) == 0:
        task.out.buffers[2].fill(0)
        return task.out.arrays()
    with nogil:
        task.team.run(task)
        task.close_gaps()
    return task.out.arrays()


cdef cnp.ndarray count_by_column(CsrDesign design):
    cdef cnp.ndarray result = new_array(design.n_columns, -1, cnp.NPY_INT)
    cdef int* counts = <int*>cnp.PyArray_DATA(result)
    cdef Index k
    result.fill(0)
    for k in range(design.n_entries):
        counts[design.x.indices[k]] += 1
    return result


def dominated_singletons(CsrDesign design not None):
    """Mark each column whose only entry shares its row with a larger one of the same kind."""
    counts = count_by_column(design)
    cdef int* dominated = <int*>cnp.PyArray_DATA(counts)
    cdef const int* indices = design.x.indices
    cdef Index i, k, best
    for i in range(design.n_rows):
        best = -1
        for k in range(design.x.starts[i], design.x.starts[i + 1]):
            if dominated[indices[k]] == 1 and (
                best < 0 or fabs(design.value(k)) > fabs(design.value(best))
            ):
                best = k
        if best >= 0:
            dominated[indices[best]] = 0
    return counts == 1


def merge_singletons(CsrDesign design not None, double least_saving):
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
    workspace = new_array(p + 1, -1, cnp.NPY_INTP)
    cdef Index* singletons = <Index*>cnp.PyArray_DATA(workspace)
    cdef Index n_singletons
    with nogil:
        for i in range(design.n_rows):
            norm, n_singletons = 0, 0
            for k in range(x.starts[i], x.starts[i + 1]):
                count = out.offer(count, places[x.indices[k]], design.value(k))
                singletons[n_singletons] = k
                n_singletons += places[x.indices[k]] < 0
            for k in range(n_singletons):
                norm += design.value(singletons[k]) * design.value(singletons[k])
            if norm != 0:
                norm = sqrt(norm)
                for k in range(n_singletons):
                    j = x.indices[singletons[k]]
                    places[j], shares[j] = width, design.value(singletons[k]) / norm
                count = out.offer(count, width, norm)
                width += 1
            out.starts[i + 1] = count
    return out.arrays(), width, targets, loadings
