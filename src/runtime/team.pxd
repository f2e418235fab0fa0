cimport cython

from ..platform cimport Index
from .memory cimport Owner, round_up

cdef void abstract(object self, const char* method) noexcept with gil


cdef class Task(Owner):
    cdef Team team
    cdef int n_chunks

    cdef void work(self, int chunk) noexcept nogil

    cdef inline Index boundary(self, int chunk, Index count) noexcept nogil:
        """Where a chunk's share of `count` items begins."""
        return min(count, round_up(count * chunk // self.n_chunks, 16))


@cython.final
cdef class Team:
    cdef int n_threads
    cdef bint by_default
    cdef bint in_turn  # the calling thread is doing every chunk
    cdef bint interrupted
    cdef double next_check

    cdef int chunks_for(self, double nanoseconds) noexcept nogil
    cdef int run(self, Task task) except -1 nogil
    cdef void run_whole(self, Task task) noexcept nogil
    cdef bint should_stop(self, int chunk) noexcept nogil
    cdef int check_signals(self) except -1 nogil
