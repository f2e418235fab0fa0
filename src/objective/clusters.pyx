"""Weighted sums of the rows within each cluster, for a sandwich."""

cimport cython
cimport numpy as cnp

from ..design.design cimport MAX_SAMPLE, Design, Sample
from ..linalg.vectors cimport clear
from ..platform cimport Index
from ..runtime.memory cimport data_of, doubles_of, new_array
from ..runtime.team cimport Task, Team


@cython.final
cdef class ClusterSums(Task):
    cdef Design design
    cdef Index* rows
    cdef const Index* starts
    cdef Index n_clusters
    cdef double* weights
    cdef double* out
    cdef double* squares  # which a design finds too, and nobody reads

    cdef void work(self, int chunk) noexcept nogil:
        cdef Index i, cluster, first, count, width = self.design.n_columns + 1
        cdef double* squares = self.squares + chunk * width
        cdef double* sums
        cdef Sample sample
        clear(squares, width)
        for cluster in range(
            self.boundary(chunk, self.n_clusters), self.boundary(chunk + 1, self.n_clusters)
        ):
            sums, first = self.out + cluster * width, self.starts[cluster]
            clear(sums, width)
            while first < self.starts[cluster + 1]:
                count = min(MAX_SAMPLE, self.starts[cluster + 1] - first)
                sample = Sample(self.rows + first, self.weights + first, count, False, NULL)
                self.design.add_moments(&sample, sums + 1, squares)
                for i in range(count):
                    sums[0] += sample.weights[i]
                first += count


def cluster_sums(Design design not None, centre, rows, weights, starts, int n_threads):
    """A row of sum(weight * [1, x - centre]) for each cluster.

    Cluster c has the rising `rows`, and their `weights`, from starts[c] up to starts[c + 1].
    """
    cdef ClusterSums task = ClusterSums()
    cdef Index n = design.n_rows, width = design.n_columns + 1
    task.design, task.team, task.n_clusters = design, Team(n_threads), len(starts) - 1
    task.rows, task.weights = <Index*>data_of(rows, n, cnp.NPY_INTP), doubles_of(weights, n)
    task.starts = <Index*>data_of(starts, task.n_clusters + 1, cnp.NPY_INTP)
    result = new_array(task.n_clusters, width)
    task.out = doubles_of(result, task.n_clusters * width)
    n = task.starts[task.n_clusters] - task.starts[0]
    task.n_chunks = task.team.chunks_for(n * design.costs(1).moments)
    task.squares = task.allocate(task.n_chunks * width)
    design.use_centre(centre)
    with nogil:
        task.team.run(task)
    return result
