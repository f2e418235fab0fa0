cimport cython

from ..platform cimport Index
from ..runtime.memory cimport Owner


@cython.final
cdef class Levels(Owner):
    cdef Index n_rows, n_factors, n_levels
    cdef const int** codes  # for each factor, each row's level among its own
    cdef Index* firsts  # of each factor's levels among them all, and then their number
    cdef Index** starts  # for each factor, where each of its levels begins in its `rows`
    cdef int** rows  # in the order of that factor's levels; NULL until they are sorted
    cdef int* others  # in the order of the first factor, each row's other levels, numbered from 0

    cdef int sort_rows(self, Index factor) except -1

    cdef inline Index level(self, Index factor, Index row) noexcept nogil:
        return self.firsts[factor] + self.codes[factor][row]
