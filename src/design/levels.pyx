"""The levels of absorbed factors, and how the rows join them."""

cimport cython
cimport numpy as cnp
from libc.stdint cimport uint8_t
from libc.string cimport memset

from ..runtime.memory cimport data_of, doubles_of, new_array

cdef enum:  # the bits that say which outcomes a row has; neither, if it does not count
    NON_EVENT = 1
    EVENT = 2


@cython.final
cdef class Levels(Owner):
    """`codes` has an int32 array for each factor, with values below its size.

    The levels are numbered in one sequence, which should begin with the largest factor's.
    """

    def __init__(self, codes, sizes):
        cdef Index f, count = len(sizes)
        self.n_rows, self.n_factors = len(codes[0]), count
        self.codes, self.rows = <const int**>self.allocate(count), <int**>self.allocate(count)
        self.firsts, self.starts = <Index*>self.allocate(count + 1), <Index**>self.allocate(count)
        self.firsts[0] = 0
        for f in range(count):
            self.codes[f] = <int*>data_of(self.keep(codes[f]), self.n_rows, cnp.NPY_INT32)
            self.firsts[f + 1], self.rows[f] = self.firsts[f] + sizes[f], NULL
        self.n_levels = self.firsts[count]
        if count > 1:
            self.sort_rows(0)
            self.others = <int*>self.allocate(self.n_rows * (count - 1) // 2 + 1)
            for f in range(1, count):
                list_other_levels(self, f)

    cdef int sort_rows(self, Index factor) except -1:
        """A counting sort."""
        cdef Index i, j, size = self.firsts[factor + 1] - self.firsts[factor]
        cdef const int* codes = self.codes[factor]
        cdef Index* starts = <Index*>self.allocate(size + 2)
        cdef int* rows = <int*>self.allocate(self.n_rows // 2 + 1)
        memset(starts, 0, (size + 2) * sizeof(Index))
        for i in range(self.n_rows):
            starts[2 + codes[i]] += 1
        for j in range(size):
            starts[j + 2] += starts[j + 1]
        for i in range(self.n_rows):
            rows[starts[1 + codes[i]]] = i
            starts[1 + codes[i]] += 1
        self.starts[factor], self.rows[factor] = starts, rows
        return 0

    def peel(self, outcomes):
        """Leave out each level that has only one outcome, until none is left.

        `outcomes` has each row's bits, which are cleared if it is left out. Return the rows with a
        non-event and with an event that each level still has; and its turn, counted from 1, with
        the sign of its effect's limit, or 0 if it stays.
        """
        cdef uint8_t* bits = <uint8_t*>data_of(outcomes, self.n_rows, cnp.NPY_UINT8)
        tallies = new_array(self.n_levels, 2, cnp.NPY_INT32)
        limits, queue = (new_array(self.n_levels, -1, cnp.NPY_INT32) for _ in range(2))
        cdef Peeling peeling = Peeling(ints_of(tallies), ints_of(limits), ints_of(queue), 0)
        cdef Index f, i, level, turn = 0
        cdef int* own
        tallies[:] = limits[:] = 0
        for f in range(self.n_factors):
            for i in range(self.n_rows):
                own = peeling.tallies + 2 * self.level(f, i)
                own[0] += bits[i] & NON_EVENT
                own[1] += bits[i] // EVENT
        for level in range(self.n_levels):
            queue_if_constant(&peeling, level)
        while turn < peeling.n_queued:
            leave_out(self, &peeling, peeling.queue[turn], bits)
            turn += 1
        return tallies, limits

    def subtract(self, values, effects):
        """From each row of `values`, in place, its levels' rows of `effects`."""
        cdef Index f, i, j, width = values.shape[1]
        cdef double* out = doubles_of(values, self.n_rows * width)
        cdef const double* table = doubles_of(effects, self.n_levels * width)
        cdef const double* own
        with nogil:
            for i in range(self.n_rows):
                for f in range(self.n_factors):
                    own = table + self.level(f, i) * width
                    for j in range(width):
                        out[i * width + j] -= own[j]

    def components(self, weights):
        """Join the levels of each later factor that share a level of the first, by union-find.

        Return each such level's component, as the lowest of its levels; and for each level of the
        first factor, a level of each other that it meets, or -1. Both count from the second's.
        """
        cdef const double* counted = doubles_of(weights, self.n_rows)
        cdef Index f, j, k, n_first = self.firsts[1], count = self.n_factors - 1
        roots = new_array(self.n_levels - n_first, -1, cnp.NPY_INT32)
        met = new_array(n_first, count, cnp.NPY_INT32)
        cdef int* parents = ints_of(roots)
        cdef int* firsts_met = ints_of(met)
        cdef int first, other
        for j in range(self.n_levels - n_first):
            parents[j] = j
        for j in range(n_first):
            for f in range(count):
                first = -1
                for k in range(self.starts[0][j], self.starts[0][j + 1]):
                    other = self.others[k * count + f]
                    if parents[other] != first and (not counted or counted[self.rows[0][k]] > 0):
                        first = unite(parents, other if first < 0 else first, other)
                firsts_met[j * count + f] = first
        for j in range(self.n_levels - n_first):
            parents[j] = parents[parents[j]]
        return roots, met


cdef struct Peeling:
    int* tallies
    int* limits
    int* queue
    int n_queued


cdef inline int* ints_of(cnp.ndarray array):
    return <int*>cnp.PyArray_DATA(array)


cdef void list_other_levels(Levels levels, Index factor) noexcept nogil:
    cdef Index k, step = levels.n_factors - 1
    cdef int shift = levels.firsts[factor] - levels.firsts[1]
    cdef const int* codes = levels.codes[factor]
    cdef const int* rows = levels.rows[0]
    for k in range(levels.n_rows):
        levels.others[k * step + factor - 1] = shift + codes[rows[k]]


cdef inline void queue_if_constant(Peeling* peeling, Index level) noexcept nogil:
    cdef bint has_other = peeling.tallies[2 * level], has_event = peeling.tallies[2 * level + 1]
    if (has_other != 0) != (has_event != 0) and not peeling.limits[level]:
        peeling.queue[peeling.n_queued] = level
        peeling.n_queued += 1
        peeling.limits[level] = peeling.n_queued if has_event else -peeling.n_queued


cdef int leave_out(Levels levels, Peeling* peeling, Index level, uint8_t* bits) except -1:
    cdef Index f, i, k, other, factor = 0
    while level >= levels.firsts[factor + 1]:
        factor += 1
    if not levels.rows[factor]:
        levels.sort_rows(factor)
    level -= levels.firsts[factor]
    for k in range(levels.starts[factor][level], levels.starts[factor][level + 1]):
        i = levels.rows[factor][k]
        for f in range(levels.n_factors if bits[i] else 0):
            other = levels.level(f, i)
            peeling.tallies[2 * other + bits[i] // EVENT] -= 1
            queue_if_constant(peeling, other)
        bits[i] = 0
    return 0


cdef inline int unite(int* parents, int a, int b) noexcept nogil:
    """Return the root of both, which is the lower of theirs."""
    a, b = root_of(parents, a), root_of(parents, b)
    parents[max(a, b)] = min(a, b)
    return min(a, b)


cdef inline int root_of(int* parents, int j) noexcept nogil:
    """With path halving (Tarjan and van Leeuwen 1984)."""
    while parents[j] != j:
        parents[j] = parents[parents[j]]
        j = parents[j]
    return j
