"""Rows that come with the numbers of their matched sets, in any order."""

cimport cython
cimport numpy as cnp
from libc.math cimport INFINITY, exp, log

from ..linalg.products cimport Matrix
from ..linalg.vectors cimport clear, fill, real
from ..platform cimport Index
from ..runtime.memory cimport data_of, doubles_of, new_array
from ..runtime.team cimport Task, Team

cdef const double ALONE = 1e100  # the log-odds of a row that has no rival
cdef const double ROW_COST = 5  # nanoseconds, beside one for each entry


def order_sets(sets, Index n_sets, y):
    """The rows of the sets that have both outcomes, with each one's events first; and their starts.

    `sets` has each row's number, or -1 to leave it out.
    """
    cdef Index i, s, n = len(sets), n_kept = 0, done = 0
    cdef const Index* codes = <Index*>data_of(sets, n, cnp.NPY_INTP)
    cdef const unsigned char* events = <unsigned char*>data_of(y, n, cnp.NPY_UINT8)
    rows, starts = new_array(n + 1, -1, cnp.NPY_INTP), new_array(n_sets + 1, -1, cnp.NPY_INTP)
    counts = new_array(2 * n_sets + 2, -1, cnp.NPY_INTP)
    counts[:] = 0
    cdef Index* places = <Index*>data_of(counts, 2 * n_sets + 2, cnp.NPY_INTP) + 2
    cdef Index* row_out = <Index*>data_of(rows, n + 1, cnp.NPY_INTP)
    cdef Index* start_out = <Index*>data_of(starts, n_sets + 1, cnp.NPY_INTP)
    for i in range(n):
        places[2 * codes[i] + events[i]] += 1
    for s in range(-1, n_sets):
        if s < 0 or not (places[2 * s] and places[2 * s + 1]):
            places[2 * s] = places[2 * s + 1] = n
            continue
        start_out[n_kept], n_kept = done, n_kept + 1
        places[2 * s + 1], done = done, done + places[2 * s + 1]
        places[2 * s], done = done, done + places[2 * s]
    start_out[n_kept] = done
    for i in range(n):
        s = 2 * codes[i] + events[i]
        row_out[places[s]] = i
        places[s] += places[s] < n
    return rows[:done], starts[:n_kept + 1]


@cython.final
cdef class Differences(Task):
    cdef Matrix x
    cdef const Index* rows
    cdef const Index* starts
    cdef Index n_sets
    cdef double* out

    cdef void work(self, int chunk) noexcept nogil:
        cdef Index s
        for s in range(self.boundary(chunk, self.n_sets), self.boundary(chunk + 1, self.n_sets)):
            if self.x.single:
                subtract_first(self, <float*>self.x.data, s)
            else:
                subtract_first(self, <double*>self.x.data, s)


cdef inline void subtract_first(Differences task, const real* x, Index s) noexcept nogil:
    cdef Index i, j, p = task.x.columns, step = task.x.column_stride
    cdef const real* first = x + task.rows[task.starts[s]] * task.x.row_stride
    cdef const real* row
    for i in range(task.starts[s], task.starts[s + 1]):
        row = x + task.rows[i] * task.x.row_stride
        for j in range(p):
            task.out[i * p + j] = <double>row[j * step] - first[j * step]


def within_sets(cnp.ndarray X not None, rows, starts, int n_threads):
    """Those rows of a matrix that the core reads in place, each less the first of its set."""
    cdef Differences task = Differences()
    cdef Index n = len(rows), p = cnp.PyArray_DIM(X, 1), size = cnp.PyArray_ITEMSIZE(X)
    task.x = Matrix(
        cnp.PyArray_DATA(X), len(X), p, cnp.PyArray_STRIDE(X, 0) // size,
        cnp.PyArray_STRIDE(X, 1) // size, size == sizeof(float), 0,
    )
    task.rows, task.n_sets = <Index*>data_of(rows, n, cnp.NPY_INTP), len(starts) - 1
    task.starts = <Index*>data_of(starts, task.n_sets + 1, cnp.NPY_INTP)
    result = new_array(n, p)
    task.out, task.team = doubles_of(result, n * p), Team(n_threads)
    task.n_chunks = task.team.chunks_for(<double>n * (ROW_COST + p))
    with nogil:
        task.team.run(task)
    return result


def log_odds_within_sets(predictors, sets, Index n_sets):
    """That each row is its set's one event. `sets` numbers them, in any order."""
    cdef Index i, s, n = len(sets)
    cdef const double* z = doubles_of(predictors, n)
    cdef const Index* codes = <Index*>data_of(sets, n, cnp.NPY_INTP)
    result, workspace = new_array(n), new_array(3, n_sets)
    cdef double* out = doubles_of(result, n)
    cdef double* first = doubles_of(workspace, 3 * n_sets)  # the largest predictor
    cdef double* second = first + n_sets
    cdef double* rest = second + n_sets  # the sum of exp(z - second), but for the largest
    fill(first, -INFINITY, 2 * n_sets)
    clear(rest, n_sets)
    for i in range(n):
        s = codes[i]
        first[s], second[s] = max(first[s], z[i]), max(second[s], min(first[s], z[i]))
    for i in range(n):
        s = codes[i]
        out[i] = exp(z[i] - second[s]) if z[i] <= second[s] else 0
        rest[s] += out[i]
    for i in range(n):
        s = codes[i]
        if z[i] > second[s]:
            out[i] = z[i] - second[s] - log(rest[s]) if rest[s] else ALONE
        else:
            out[i] = z[i] - first[s] - log(
                (first[s] > second[s]) + (rest[s] - out[i]) * exp(second[s] - first[s])
            )
    return result
