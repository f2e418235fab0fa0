"""Threads and signals.

Work is cut into fixed chunks that are summed in order, so the bits of a result depend on the number
of chunks and never on the scheduler.
"""

from cpython.exc cimport PyErr_CheckSignals
from cython.parallel cimport prange
from libc.limits cimport INT_MAX
from openmp cimport omp_get_max_threads, omp_get_num_procs, omp_get_thread_limit, omp_get_wtime

from ..platform cimport account

# Speed. When other programs hold the cores, every parallel region waits for a thread that is not
# running. So threads rest once they have lost more time than they saved.
cdef const double NANOSECONDS_PER_CHUNK = 25e3  # less work does not repay waking a thread
cdef const double MOST_SECONDS_LOST = 0.02
cdef const double REST_PER_SECOND_LOST = 8
cdef const double SECONDS_BETWEEN_SIGNAL_CHECKS = 0.05

cdef bint forked = False
cdef int cpu_quota = INT_MAX
cdef object abstract_call = None  # its message


def note_fork():
    """GNU OpenMP hangs in a child whose parent has used it, so a child runs its chunks in turn."""
    global forked
    forked = True


def note_cpu_quota(int n_cpus):
    """OpenMP counts the host's cores, though a container may have the time of only a few."""
    global cpu_quota
    cpu_quota = n_cpus


cpdef int default_threads() noexcept nogil:
    """As many threads as OpenMP's settings, threadpoolctl, CPU affinity and quota all allow."""
    if forked:
        return 1
    return min(omp_get_max_threads(), omp_get_thread_limit(), omp_get_num_procs(), cpu_quota)


cdef void abstract(object self, const char* method) noexcept with gil:
    """The body of an abstract kernel. No error can leave a thread, so `Team.run` raises this."""
    global abstract_call
    abstract_call = abstract_call or f"{type(self).__name__} must define {method.decode()}"


cdef int raise_abstract_call() except -1 with gil:
    global abstract_call
    message, abstract_call = abstract_call, None
    raise NotImplementedError(message)


cdef class Task(Owner):
    """Work that can be cut into chunks."""

    cdef void work(self, int chunk) noexcept nogil:
        abstract(self, "work")


cdef void run_in_parallel(Task task, int n_threads) noexcept nogil:
    cdef double start = omp_get_wtime()
    cdef double[1] first_chunk  # its seconds, in an array so that the threads share it
    cdef int chunk
    for chunk in prange(task.n_chunks, num_threads=n_threads, schedule="static"):
        if chunk == 0:
            first_chunk[0] = -omp_get_wtime()
        task.work(chunk)
        if chunk == 0:
            first_chunk[0] += omp_get_wtime()
    cdef double end = omp_get_wtime()
    cdef double lost = account.seconds_lost + (end - start) - task.n_chunks * first_chunk[0]
    if lost > MOST_SECONDS_LOST:
        account.serial_until = end + REST_PER_SECOND_LOST * (lost - MOST_SECONDS_LOST)
    account.seconds_lost = min(max(lost, 0.0), MOST_SECONDS_LOST)


cdef class Team:
    """The threads of one call. Zero threads means the default."""

    def __cinit__(self, int n_threads):
        self.n_threads, self.by_default = n_threads, n_threads == 0

    cdef int chunks_for(self, double nanoseconds) noexcept nogil:
        if nanoseconds < 2 * NANOSECONDS_PER_CHUNK:
            return 1
        if self.n_threads == 0:
            self.n_threads = default_threads()
        return <int>min(<double>self.n_threads, nanoseconds / NANOSECONDS_PER_CHUNK)

    cdef int run(self, Task task) except -1 nogil:
        """Do each chunk of `task`, and raise whatever a signal handler raised meanwhile."""
        self.interrupted = False
        self.run_whole(task)
        if self.interrupted:
            return -1
        return 0 if abstract_call is None else raise_abstract_call()

    cdef void run_whole(self, Task task) noexcept nogil:
        """For a task that never asks whether it should stop."""
        cdef int chunk, n_threads = task.n_chunks
        if n_threads > 1 and self.by_default:  # a limit may have come since the chunks were cut
            n_threads = min(n_threads, omp_get_max_threads())
        self.in_turn = n_threads == 1 or forked or omp_get_wtime() < account.serial_until
        if self.in_turn:
            for chunk in range(task.n_chunks):
                task.work(chunk)
        else:
            run_in_parallel(task, n_threads)

    cdef bint should_stop(self, int chunk) noexcept nogil:
        """Long chunks ask this often. Chunk 0 is on the calling thread, so it runs the handlers."""
        cdef double now
        if (chunk == 0 or self.in_turn) and not self.interrupted:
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
