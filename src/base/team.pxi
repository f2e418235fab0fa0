# Threads and signals. Work is cut into fixed parts that are summed in order, so the bits of a
# result depend on the number of parts and never on the scheduler.

from cpython.exc cimport PyErr_CheckSignals
from cython.parallel cimport prange
from openmp cimport omp_get_max_threads, omp_get_num_procs, omp_get_thread_limit, omp_get_wtime

import os

cdef double NANOSECONDS_PER_PART = 25e3  # less work than this does not repay waking a thread
cdef double SECONDS_BETWEEN_SIGNAL_CHECKS = 0.05

cdef bint forked = False


def note_fork():
    """GNU OpenMP hangs in a child whose parent has used it, so a child runs its parts in turn."""
    global forked
    forked = True


os.register_at_fork(after_in_child=note_fork)


cpdef int default_threads() noexcept nogil:
    """As many threads as OpenMP's settings, threadpoolctl and CPU affinity all allow."""
    return 1 if forked else min(omp_get_max_threads(), omp_get_thread_limit(), omp_get_num_procs())


cdef class Task(Owner):
    cdef Team team
    cdef int parts

    cdef void work(self, int part) noexcept nogil:
        pass

    cdef inline Index boundary(self, int part, Index count) noexcept nogil:
        """Where a part's share of `count` items begins."""
        return min(count, round_up(count * part // self.parts, 16))


# When other programs hold the cores, every parallel region waits for a thread that is not running,
# and threads cost far more than they save. So keep a balance, and stop using them while in debt.
cdef double MOST_SECONDS_SAVED = 0.02
cdef double seconds_saved = MOST_SECONDS_SAVED
cdef double serial_until = 0


cdef void run_in_parallel(Task task, int n_threads) noexcept nogil:
    global seconds_saved, serial_until
    cdef double start = omp_get_wtime()
    cdef double[1] first_part
    cdef int part
    for part in prange(task.parts, num_threads=n_threads, schedule="static"):
        if part == 0:
            first_part[0] = -omp_get_wtime()
        task.work(part)
        if part == 0:
            first_part[0] += omp_get_wtime()
    cdef double end = omp_get_wtime()
    seconds_saved += task.parts * first_part[0] - (end - start)
    if seconds_saved < 0:
        serial_until = end - 8 * seconds_saved
    seconds_saved = min(max(seconds_saved, 0.0), MOST_SECONDS_SAVED)


cdef class Team:
    """The threads of one call. Zero threads means the default."""

    cdef int n_threads
    cdef bint by_default
    cdef bint in_turn  # the calling thread is doing every part
    cdef bint interrupted
    cdef double next_check

    def __cinit__(self, int n_threads):
        self.n_threads, self.by_default = n_threads, n_threads == 0

    cdef int parts_for(self, double nanoseconds) noexcept nogil:
        if nanoseconds < 2 * NANOSECONDS_PER_PART:
            return 1
        if self.n_threads == 0:
            self.n_threads = default_threads()
        return <int>min(<double>self.n_threads, nanoseconds / NANOSECONDS_PER_PART)

    cdef int run(self, Task task) except -1 nogil:
        """Do each part of `task`, and raise whatever a signal handler raised meanwhile."""
        self.interrupted = False
        self.run_whole(task)
        return -1 if self.interrupted else 0

    cdef void run_whole(self, Task task) noexcept nogil:
        """For a task that never asks whether it should stop."""
        cdef int part, n_threads = task.parts
        if n_threads > 1 and self.by_default:  # a limit may have come since the parts were cut
            n_threads = min(n_threads, omp_get_max_threads())
        self.in_turn = n_threads == 1 or forked or omp_get_wtime() < serial_until
        if self.in_turn:
            for part in range(task.parts):
                task.work(part)
        else:
            run_in_parallel(task, n_threads)

    cdef bint should_stop(self, int part) noexcept nogil:
        """Long parts ask this often. Part 0 is on the calling thread, so it runs the handlers."""
        cdef double now
        if (part == 0 or self.in_turn) and not self.interrupted:
            now = omp_get_wtime()
            if now > self.next_check:
                self.interrupted = self.next_check > 0 and handle_signals() < 0
                self.next_check = now + SECONDS_BETWEEN_SIGNAL_CHECKS
        return self.interrupted

    cdef int check_signals(self) except -1 nogil:
        self.interrupted = False
        return -1 if self.should_stop(0) else 0


cdef int handle_signals() noexcept with gil:
    """Run Python's handlers, leaving their exception pending for `Team` to propagate."""
    return (<int (*)() noexcept>PyErr_CheckSignals)()
