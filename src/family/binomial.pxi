# Proportions in [0, 1] with one score each. Trials are part of the weights.

from libc.math cimport fabs, lgamma, log
from libc.stdint cimport int64_t, uint8_t


cdef class Binomial(Family):
    """`y` is float64, or uint8 if it holds only 0 and 1."""

    cdef const char* y
    cdef Index itemsize

    def __init__(self, y, weights, offset):
        self.n_scores = 1
        self.set_up(len(y), 2, weights, offset)
        self.itemsize = y.itemsize
        self.y = <char*>data_of(
            self.keep(y), self.n_rows, cnp.NPY_UINT8 if self.itemsize == 1 else cnp.NPY_DOUBLE
        )
        self.move(0, self.n_rows)

    cdef inline const double* outcomes(self, Index first, Index count, double* room) noexcept nogil:
        cdef const uint8_t* events = <uint8_t*>self.y + first
        cdef Index i
        if self.itemsize != 1:
            return <double*>self.y + first
        for i in range(count):
            room[i] = events[i]
        return room

    cdef void move(self, Index shift, Index n_rows) noexcept nogil:
        cdef double[MAX_BLOCK] room
        cdef const double* y
        cdef Index i, first, count
        Family.move(self, shift, n_rows)
        self.y += shift * self.itemsize
        clear(self.totals, 2)
        for first from 0 <= first < n_rows by MAX_BLOCK:
            count = min(MAX_BLOCK, n_rows - first)
            y = self.outcomes(first, count, room)
            self.totals[1] += dot(self.weights_from(first), y, count)
            for i in range(count):
                room[i] = 1 - y[i]
            self.totals[0] += dot(self.weights_from(first), room, count)

    cdef double null_score(self, Index k) noexcept nogil:
        return log(self.totals[1]) - log(self.totals[0]) - self.mean_offset(k)

    cdef double evaluate(self, Index first, Matrix scores) noexcept nogil:
        cdef const double* weights = self.weights_from(first)
        cdef double[MAX_BLOCK] room
        cdef const double* y = self.outcomes(first, scores.columns, room)
        cdef double* curvature = self.cache + first
        cdef double* z = row_of(scores, 0)
        cdef double[MAX_BLOCK] odds  # of the less likely outcome
        cdef double[MAX_BLOCK] losses
        cdef double[MAX_BLOCK] floors
        cdef double likelier, against, residual, least = self.least_curvature
        cdef Index i
        for i in range(scores.columns):
            odds[i] = exp_negative(-fabs(z[i]))
        if self.damping:
            self.write_damping(weights, y, z, scores.columns, floors)
        for i in range(scores.columns):
            likelier = 1 / (1 + odds[i])
            against = 1 - y[i] if z[i] > 0 else y[i]
            residual = against - odds[i] * likelier
            losses[i] = against * fabs(z[i])
            curvature[i] = weights[i] * max(odds[i] * likelier * likelier, least * residual)
            z[i] = weights[i] * (residual if z[i] > 0 else -residual)
        if self.damping:
            for i in range(scores.columns):
                curvature[i] = max(curvature[i], floors[i])
        return self.sum_losses(first, losses, odds, scores.columns)

    cdef void write_damping(
        self, const double* weights, const double* y, const double* z, Index count, double* out
    ) noexcept nogil:
        cdef Index i
        for i in range(count):
            out[i] = weights[i] * damped(
                fabs(z[i]), 1 - y[i] if z[i] > 0 else y[i], self.damping / (weights[i] + 1e-300)
            )

    cdef void apply_curvature(self, Index first, Matrix scores) noexcept nogil:
        multiply_each(row_of(scores, 0), self.cache + first, scores.columns)

    cdef void curvature(
        self, Index k, Index other, Index first, Index count, double* out
    ) noexcept nogil:
        copy(out, self.cache + first, count)

    cdef void rarity(self, Index first, Index count, double* out) noexcept nogil:
        cdef double event = 1 / self.totals[1], other = 1 / self.totals[0]
        combine(out, event - other, self.outcomes(first, count, out), other, ONES, count)
        multiply_each(out, self.weights_from(first), count)


ctypedef fused label:
    uint8_t
    int
    int64_t
    float
    double


cdef inline tuple code_two_labels(const label* y, Index count, cnp.ndarray like):
    cdef label first = y[0], second = y[0]
    cdef Index i, other = 0
    cdef uint8_t strays = False
    while other < count - 1 and y[other] == first:
        other += 1
    second = y[other]
    cdef label event = max(first, second)
    result = new_array(count, -1, cnp.NPY_UINT8)
    cdef uint8_t* codes = <uint8_t*>cnp.PyArray_DATA(result)
    for i in range(count):
        codes[i] = y[i] == event
        strays |= (y[i] != first) & (y[i] != second)
    if strays or first == second or first - first != 0 or second - second != 0:
        return None
    if label is float or label is double:
        if first % 1 or second % 1:
            return None
    classes = new_array(2, -1, cnp.PyArray_TYPE(like))
    (<label*>cnp.PyArray_DATA(classes))[0] = min(first, second)
    (<label*>cnp.PyArray_DATA(classes))[1] = event
    return result, classes


def code_binary(cnp.ndarray y not None):
    """For two whole-numbered labels: y as 0 and 1, and the labels. Otherwise None."""
    cdef int dtype = cnp.PyArray_TYPE(y)
    cdef void* data = cnp.PyArray_DATA(y)
    cdef Index count = cnp.PyArray_SIZE(y)
    if count == 0 or not cnp.PyArray_ISCARRAY_RO(y):
        return None
    if dtype == cnp.NPY_BOOL or dtype == cnp.NPY_UINT8:
        return code_two_labels(<uint8_t*>data, count, y)
    if dtype == cnp.NPY_INT:
        return code_two_labels(<int*>data, count, y)
    if dtype == cnp.NPY_INT64:
        return code_two_labels(<int64_t*>data, count, y)
    if dtype == cnp.NPY_FLOAT:
        return code_two_labels(<float*>data, count, y)
    if dtype == cnp.NPY_DOUBLE:
        return code_two_labels(<double*>data, count, y)
    return None


def log_binomial_coefficients(successes, trials, weights):
    """The weighted sum of log C(trials, successes): the likelihood's constant term."""
    cdef Index i, count = len(trials)
    cdef const double* k = doubles_of(successes, count)
    cdef const double* n = doubles_of(trials, count)
    cdef const double* w = doubles_of(weights, count)
    cdef double total = 0
    for i in range(count):
        if 0 < k[i] < n[i]:
            total += (w[i] if w else 1) * (
                lgamma(n[i] + 1) - lgamma(k[i] + 1) - lgamma(n[i] - k[i] + 1)
            )
    return total
