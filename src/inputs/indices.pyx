"""Checking the indices of a compressed sparse matrix."""

cimport numpy as cnp
from libc.stdint cimport int64_t

from ..platform cimport Index
from ..runtime.memory cimport data_of, new_array

ctypedef fused integer:
    int
    int64_t

cdef enum:
    PLACES_PER_ENTRY = 64  # with more, a set of the entries is smaller than a table of the places


def survey_indices(indices, starts, Index limit):
    """Return the place of the first index outside [0, limit), or -1; and whether any repeats."""
    cdef Index n_lines = len(starts) - 1
    cdef const int64_t* lines = <int64_t*>data_of(starts, n_lines + 1, cnp.NPY_INT64)
    if indices.itemsize == sizeof(int):
        return survey(<int*>data_of(indices, len(indices), cnp.NPY_INT), lines, n_lines, limit)
    return survey(<int64_t*>data_of(indices, len(indices), cnp.NPY_INT64), lines, n_lines, limit)


cdef tuple survey(const integer* indices, const int64_t* starts, Index n_lines, Index limit):
    cdef Index outside
    cdef bint rising
    with nogil:
        outside = first_outside(indices, starts[n_lines], limit)
        rising = is_rising(indices, starts, n_lines)
    return outside, outside < 0 and not rising and has_repeats(indices, starts, n_lines, limit)


cdef Index first_outside(const integer* indices, Index count, Index limit) noexcept nogil:
    cdef integer least = 0, most = 0
    cdef Index k
    for k in range(count):
        least = min(least, indices[k])
        most = max(most, indices[k])
    if least < 0 or most >= limit:
        for k in range(count):
            if not 0 <= indices[k] < limit:
                return k
    return -1


cdef bint is_rising(const integer* indices, const int64_t* starts, Index n_lines) noexcept nogil:
    cdef Index line, k, n_falls = 0
    for k in range(1, starts[n_lines]):
        n_falls += indices[k] <= indices[k - 1]
    for line in range(1, n_lines):  # a new line may begin anywhere
        k = starts[line]
        if 0 < k < starts[line + 1]:
            n_falls -= indices[k] <= indices[k - 1]
    return n_falls == 0


cdef bint has_repeats(const integer* indices, const int64_t* starts, Index n_lines, Index limit):
    if starts[n_lines] < limit // PLACES_PER_ENTRY:
        return has_repeats_among_few(indices, starts, n_lines)
    workspace = new_array(limit, -1, cnp.NPY_INT64)
    workspace.fill(-1)
    cdef int64_t* last_line = <int64_t*>cnp.PyArray_DATA(workspace)
    cdef Index line, k, n_repeats = 0
    with nogil:
        for line in range(n_lines):
            for k in range(starts[line], starts[line + 1]):
                n_repeats += last_line[indices[k]] == line
                last_line[indices[k]] = line
    return n_repeats > 0


cdef bint has_repeats_among_few(const integer* indices, const int64_t* starts, Index n_lines):
    cdef Index line, k
    for line in range(n_lines):
        seen = {indices[k] for k in range(starts[line], starts[line + 1])}
        if len(seen) < starts[line + 1] - starts[line]:
            return True
    return False
