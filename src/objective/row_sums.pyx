"""The two passes that statistics need: sums down the rows, and a quadratic form in each row."""

cimport cython

from ..design.design cimport Design
from ..linalg.products cimport Matrix, row_of
from ..linalg.vectors cimport copy
from ..platform cimport Index
from ..runtime.memory cimport doubles_of, new_array
from ..runtime.team cimport Team
from .passes cimport Pass


@cython.final
cdef class WeightedSums(Pass):
    cdef const double* weights

    cdef void respond(self, Index first, Matrix predictors, double* results) noexcept nogil:
        cdef Index k, n = self.design.n_rows
        for k in range(predictors.rows):
            copy(row_of(predictors, k), self.weights + k * n + first, predictors.columns)


@cython.final
cdef class QuadraticForms(Pass):
    """Its predictors come in runs of `size`, one run for each direction."""

    cdef Index size
    cdef double* out

    cdef void respond(self, Index first, Matrix predictors, double* results) noexcept nogil:
        cdef Index i, k, m, direction, size = self.size
        cdef double* out
        cdef double* a
        cdef double* b
        for k in range(size):
            for m in range(size):
                out = self.out + (k * size + m) * self.design.n_rows + first
                for i in range(predictors.columns):
                    out[i] = 0
                for direction in range(predictors.rows // size):
                    a = row_of(predictors, direction * size + k)
                    b = row_of(predictors, direction * size + m)
                    for i in range(predictors.columns):
                        out[i] += a[i] * b[i]


def column_sums(Design design not None, weights, int n_threads):
    """`weights`, which has a row for each sum and must have one, times [1, X]."""
    cdef Index n = design.n_rows, count = len(weights), width = design.n_columns + 1
    cdef WeightedSums task = WeightedSums(design, Team(n_threads))
    task.weights = doubles_of(weights, count * n)
    result = new_array(count, width)
    task.prepare(count, count, n * design.costs(count).products / 2)
    with nogil:
        task.run(NULL)
    task.collect(doubles_of(result, count * width))
    return result


def predictor_covariances(Design design not None, root, int n_threads):
    """Of each row's K linear predictors, with shape (K, K, n).

    `root` is a stack of at least one direction, whose outer products sum to the covariance of `w`.
    """
    cdef Index n = design.n_rows, size = root.shape[1], count = len(root) * size
    cdef const double* directions = doubles_of(root, count * (design.n_columns + 1))
    cdef QuadraticForms task = QuadraticForms(design, Team(n_threads))
    result = new_array(size * size, n)
    task.size, task.out = size, doubles_of(result, size * size * n)
    task.prepare(count, 0, n * design.costs(count).products / 2)
    with nogil:
        task.run(directions)
    return result.reshape(size, size, n)
