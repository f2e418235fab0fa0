"""Adding up the sums that a task's chunks have left, in their order."""

from ..runtime.team cimport Team
from .vectors cimport add_scaled

cdef const double ADDITION_COST = 0.5  # nanoseconds


cdef class Reduction(Task):
    def __cinit__(self, Team team not None):
        self.team = team

    cdef void run(self, double* sums, Index count, int n_parts, Index stride) noexcept nogil:
        """Add to the first of the parts, which are `stride` apart, all the others."""
        self.sums, self.count, self.n_parts, self.stride = sums, count, n_parts, stride
        self.n_chunks = self.team.chunks_for(ADDITION_COST * count * (n_parts - 1))
        self.team.run_whole(self)

    cdef void work(self, int chunk) noexcept nogil:
        cdef Index part, first = self.boundary(chunk, self.count)
        cdef Index count = self.boundary(chunk + 1, self.count) - first
        for part in range(1, self.n_parts):
            add_scaled(self.sums + first, 1, self.sums + part * self.stride + first, count)
