"""sigmoid and log1pexp over whole arrays."""

from ..platform cimport Index
from ..runtime.memory cimport doubles_of
from ..runtime.team cimport Task, Team
from .elementary cimport log1pexp_of, sigmoid_of


cdef class Elementwise(Task):
    cdef const double* z
    cdef double* out
    cdef Index count
    cdef bint logarithmic

    cdef void work(self, int chunk) noexcept nogil:
        cdef const double* z = self.z
        cdef double* out = self.out
        cdef Index i, first = self.boundary(chunk, self.count)
        cdef Index last = self.boundary(chunk + 1, self.count)
        if self.logarithmic:
            for i in range(first, last):
                out[i] = log1pexp_of(z[i])
        else:
            for i in range(first, last):
                out[i] = sigmoid_of(z[i])


def elementwise(z, out, bint logarithmic, int n_threads):
    """Write log1pexp(z) if `logarithmic`, else sigmoid(z), to `out`, which may be `z`."""
    cdef Elementwise task = Elementwise()
    task.count = z.size
    task.z = doubles_of(z, task.count)
    task.out = doubles_of(out, task.count)
    task.logarithmic = logarithmic
    task.team = Team(n_threads)
    task.n_chunks = task.team.chunks_for(task.count)
    with nogil:
        task.team.run(task)
