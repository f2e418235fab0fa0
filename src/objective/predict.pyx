"""Linear predictors, probabilities or their logarithms.

Many rows take one threaded pass. A few are multiplied by the slopes where those lie, whatever
their precision and order, so that the time and memory of a prediction follow its rows.
"""

cimport cython
cimport numpy as cnp
from libc.limits cimport INT_MAX
from libc.stdint cimport int64_t

from ..design.csr cimport Compressed, CsrDesign
from ..design.design cimport Design
from ..family.family cimport Link
from ..linalg.products cimport (
    Matrix, add_product, column_range, copy_by_columns, matrix, row_of, row_range, transposed,
)
from ..linalg.vectors cimport MAX_BLOCK, add_scaled, all_finite, clear, real
from ..platform cimport LANES, Index
from ..runtime.memory cimport doubles_of, new_array, round_up
from ..runtime.team cimport Team
from .passes cimport Pass

# Speed. A sparse X is few rows while it has no more entries than columns.
cdef const double LINK_COST = 2  # nanoseconds for each predictor
cdef enum:
    FEW_ROWS = 8  # of a dense X

cpdef enum Output:
    PREDICTORS
    PROBABILITIES
    LOG_PROBABILITIES

cdef struct Coefficients:  # each with a row for each linear predictor
    Matrix intercepts
    Matrix slopes


def predict(
    Design design not None, w, offset, Output output, int n_threads, Link link=None, intercepts=None
):
    """Return the predictions from the rows of `w`, and whether every predictor was finite.

    The predictors themselves need no link, and a lone one is a vector. If `intercepts` are given,
    `w` has only the slopes.
    """
    cdef Index n = design.n_rows, p = design.n_columns, count = len(w)
    cdef Coefficients model
    if not read_coefficients(w, intercepts, &model) or model.slopes.columns != p:
        raise ValueError(f"expected aligned float32 or float64 coefficients for {p} columns")
    cdef const double* offsets = doubles_of(offset, n * count)
    if type(design) is CsrDesign and (<CsrDesign>design).n_entries <= p:
        predictors = sparse_predictors((<CsrDesign>design).x, n, model)
        if offsets:
            add_scaled(data(predictors), 1, offsets, n * count)
        return from_predictors(predictors, count, output, link), is_finite(predictors)
    cdef PredictionPass task = PredictionPass(design, Team(n_threads))
    result = new_result(n, count, output, link)
    task.link, task.output, task.out = link, output, data(result)
    task.width = result_width(count, output, link)
    task.offset, task.n_offsets = offsets, count
    task.prepare(count, 0, n * (design.costs(count).products / 2 + LINK_COST * count))
    with nogil:
        task.run_on(model)
    return result, task.collect(NULL) == 0


def predict_few(X, w, Output output, Link link, intercepts=None):
    """`predict` for a few rows of a float array or a SciPy CSR matrix, which it checks itself.

    It returns None for any other X, and for any fault, which is then for the caller to name.
    """
    cdef Coefficients model
    if not (read_coefficients(w, intercepts, &model) and model.slopes.rows):
        return None
    predictors = few_dense(X, model) if cnp.PyArray_CheckExact(X) else few_sparse(X, model)
    if predictors is None or not is_finite(predictors):
        return None
    return from_predictors(predictors, model.slopes.rows, output, link)


@cython.final
cdef class PredictionPass(Pass):
    """Its result is the number of blocks with a predictor that is not finite."""

    cdef Link link
    cdef Output output
    cdef double* out
    cdef Index width

    cdef int run_on(self, Coefficients model) except -1 nogil:
        self.slopes, self.intercepts = model.slopes, self.allocate(model.slopes.rows)
        copy_by_columns(model.intercepts, self.intercepts, model.slopes.rows)
        self.adapt_slopes()
        self.reserve(&self.workspaces, self.n_chunks * self.workspace_each)
        return self.team.run(self)

    cdef int adapt_slopes(self) except -1 nogil:
        """Copy them, if the design needs another form or has rows enough to repay one."""
        cdef Index count = self.slopes.rows, p = self.slopes.columns, width = round_up(count, LANES)
        cdef bint by_rows = self.slopes.column_stride == 1 and not self.slopes.single
        cdef bint few = self.design.n_rows * self.design.costs(count).fill <= 1
        cdef double* table
        if count > 1 and self.design.is_sparse() and not (by_rows and few):
            table = self.allocate(p * width)
            clear(table, p * width)
            copy_by_columns(self.slopes, table, width)
            self.slopes = transposed(matrix(table, p, count, width))
        elif not by_rows:
            table = self.allocate(count * p)
            copy_by_columns(transposed(self.slopes), table, p)
            self.slopes = matrix(table, count, p, p)
        return 0

    cdef void respond(self, Index first, Matrix predictors, double* results) noexcept nogil:
        cdef Index k
        for k in range(predictors.rows):
            results[0] += not all_finite(row_of(predictors, k), predictors.columns)
        write_output(predictors, self.output, self.link, self.out + first * self.width)


cdef inline double* data(object array) noexcept:
    return <double*>cnp.PyArray_DATA(<cnp.ndarray>array)


cdef inline bint is_finite(cnp.ndarray values) noexcept:
    return all_finite(data(values), cnp.PyArray_SIZE(values))


cdef bint read_matrix(object values, int ndim, Matrix* out) noexcept:
    """Whether it is a float array with `ndim` axes. A vector becomes a column."""
    if not cnp.PyArray_Check(values):
        return False
    cdef cnp.ndarray array = <cnp.ndarray>values
    cdef bint single = cnp.PyArray_TYPE(array) == cnp.NPY_FLOAT
    cdef Index size = sizeof(float) if single else sizeof(double)
    if not (single or cnp.PyArray_TYPE(array) == cnp.NPY_DOUBLE):
        return False
    if array.ndim != ndim or not cnp.PyArray_ISBEHAVED_RO(array):
        return False
    out[0] = Matrix(data(array), array.shape[0], 1, array.strides[0] // size, 1, single, 0)
    if ndim == 2:
        out.columns, out.column_stride = array.shape[1], array.strides[1] // size
    return True


cdef bint read_coefficients(object w, object intercepts, Coefficients* out) noexcept:
    if not read_matrix(w, 2, &out.slopes):
        return False
    if intercepts is not None:
        return read_matrix(intercepts, 1, &out.intercepts) and (
            out.intercepts.rows == out.slopes.rows
        )
    out.intercepts = column_range(out.slopes, 0, 1)
    out.slopes = column_range(out.slopes, 1, out.slopes.columns - 1)
    return out.slopes.columns >= 0


cdef Index result_width(Index count, Output output, Link link) except -1:
    return count if output == PREDICTORS else (<Link?>link).n_outcomes(count)


cdef object new_result(Index n, Index count, Output output, Link link):
    cdef Index width = result_width(count, output, link)
    return new_array(n, -1 if width == 1 else width)


cdef void write_output(Matrix predictors, Output output, Link link, double* out) noexcept nogil:
    """For a block, which has a column for each row of X, and is overwritten."""
    if output == PROBABILITIES:
        link.write_probabilities(predictors, out)
    elif output == LOG_PROBABILITIES:
        link.write_log_probabilities(predictors, out)
    else:
        copy_by_columns(predictors, out, predictors.rows)


cdef object from_predictors(cnp.ndarray predictors, Index count, Output output, Link link):
    """The output for linear predictors that have a row for each row of X."""
    if output == PREDICTORS:
        return predictors
    cdef Index size, first = 0, n = predictors.shape[0], width = result_width(count, output, link)
    cdef Matrix rows = matrix(data(predictors), n, count, count)
    result, workspace = new_result(n, count, output, link), new_array(min(n, MAX_BLOCK) * count)
    while first < n:
        size = min(MAX_BLOCK, n - first)
        copy_by_columns(row_range(rows, first, size), data(workspace), size)
        write_output(
            matrix(data(workspace), count, size, size), output, link, data(result) + first * width
        )
        first += size
    return result


cdef object repeated(Matrix intercepts, Index n):
    """The linear predictors of `n` rows of zeros."""
    predictors = new_result(n, intercepts.rows, PREDICTORS, None)
    cdef Index i
    for i in range(n):
        copy_by_columns(intercepts, data(predictors) + i * intercepts.rows, intercepts.rows)
    return predictors


cdef object few_dense(object X, Coefficients model):
    cdef Index count = model.slopes.rows, p = model.slopes.columns
    cdef Matrix rows
    if not (read_matrix(X, 2, &rows) and 0 < rows.rows <= FEW_ROWS and rows.columns == p):
        return None
    if rows.single or rows.column_stride != 1:
        X = new_array(rows.rows, p)
        copy_by_columns(transposed(rows), data(X), p)
        rows = matrix(data(X), rows.rows, p, p)
    predictors = repeated(model.intercepts, rows.rows)
    cdef Matrix out = matrix(data(predictors), rows.rows, count, count)
    with nogil:
        add_product(out, rows, transposed(model.slopes))
    return predictors


cdef object few_sparse(object X, Coefficients model):
    """Entries may repeat, so only those types are taken whose sums are as good in float64."""
    if type(X).__name__ not in ("csr_array", "csr_matrix"):
        return None
    shape, values, indices, starts = X.shape, X.data, X.indices, X.indptr
    cdef Index n = shape[0], p = model.slopes.columns
    if not (len(shape) == 2 and n > 0 and shape[1] == p and p <= INT_MAX):
        return None
    if not (is_vector(values, True) and is_vector(indices, False) and is_vector(starts, False)):
        return None
    if len(starts) != n + 1 or not len(values) == len(indices) <= p:
        return None
    starts, wide = converted(starts, cnp.NPY_INT64), converted(indices, cnp.NPY_INT64)
    if not is_well_formed(<int64_t*>data(starts), n, <int64_t*>data(wide), len(wide), p):
        return None
    values, indices = converted(values, cnp.NPY_DOUBLE), converted(indices, cnp.NPY_INT)
    return sparse_predictors(
        Compressed(<int64_t*>data(starts), <int*>data(indices), data(values), False), n, model
    )


cdef bint is_vector(object values, bint floats) noexcept:
    """Of indices as SciPy keeps them or, if `floats`, of floats or counts."""
    if not cnp.PyArray_CheckExact(values) or (<cnp.ndarray>values).ndim != 1:
        return False
    cdef int dtype = cnp.PyArray_TYPE(<cnp.ndarray>values)
    if floats:
        return dtype in (cnp.NPY_DOUBLE, cnp.NPY_FLOAT, cnp.NPY_INT64)
    return dtype in (cnp.NPY_INT, cnp.NPY_INT64)


cdef inline object converted(object vector, int dtype):
    return cnp.PyArray_FROM_OTF(vector, dtype, cnp.NPY_ARRAY_IN_ARRAY | cnp.NPY_ARRAY_FORCECAST)


cdef bint is_well_formed(
    const int64_t* starts, Index n, const int64_t* indices, Index n_entries, Index p
) noexcept nogil:
    cdef Index i, n_faults = starts[0] != 0 or starts[n] != n_entries
    for i in range(n):
        n_faults += starts[i] > starts[i + 1]
    for i in range(n_entries):
        n_faults += not 0 <= indices[i] < p
    return n_faults == 0


cdef object sparse_predictors(Compressed x, Index n, Coefficients model):
    predictors = repeated(model.intercepts, n)
    cdef double* out = data(predictors)
    cdef Index i, count = model.slopes.rows
    with nogil:
        for i in range(n):
            if model.slopes.single:
                add_sparse_row(&x, i, <float*>model.slopes.data, model.slopes, out + i * count)
            else:
                add_sparse_row(&x, i, <double*>model.slopes.data, model.slopes, out + i * count)
    return predictors


cdef inline void add_sparse_row(
    const Compressed* x, Index i, const real* first_slope, Matrix slopes, double* out
) noexcept nogil:
    cdef Index k, entry
    cdef const real* column
    cdef double value
    for entry in range(x.starts[i], x.starts[i + 1]):
        value = (<float*>x.values)[entry] if x.single else (<double*>x.values)[entry]
        column = first_slope + x.indices[entry] * slopes.column_stride
        for k in range(slopes.rows):
            out[k] += value * column[k * slopes.row_stride]
