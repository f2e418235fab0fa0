"""Proportions in [0, 1], with one linear predictor. Trials are part of the weights."""

cimport cython
cimport numpy as cnp
from libc.math cimport fabs, lgamma, log
from libc.stdint cimport uint8_t

from ..linalg.elementary cimport exp_negative, log1p_positive
from ..linalg.products cimport Matrix, row_of
from ..linalg.vectors cimport MAX_BLOCK, ONES, clear, combine, copy, dot, multiply_each
from ..platform cimport Index
from ..runtime.memory cimport count_blocks, data_of, doubles_of
from .family cimport TINY, Family, Link, Term, damped


@cython.final
cdef class Logit(Link):
    cdef Index n_outcomes(self, Index n_predictors) noexcept nogil:
        return 2

    cdef void write_probabilities(self, Matrix predictors, double* out) noexcept nogil:
        cdef const double* z = row_of(predictors, 0)
        cdef double[MAX_BLOCK] odds
        cdef double likelier, other
        cdef Index i
        write_odds(z, predictors.columns, odds)
        for i in range(predictors.columns):
            likelier = 1 / (1 + odds[i])
            other = odds[i] * likelier
            out[2 * i] = other if z[i] > 0 else likelier
            out[2 * i + 1] = likelier if z[i] > 0 else other

    cdef void write_log_probabilities(self, Matrix predictors, double* out) noexcept nogil:
        cdef const double* z = row_of(predictors, 0)
        cdef double[MAX_BLOCK] odds
        cdef double likelier
        cdef Index i
        write_odds(z, predictors.columns, odds)
        for i in range(predictors.columns):
            likelier = -log1p_positive(odds[i])
            out[2 * i] = likelier - max(z[i], 0.0)
            out[2 * i + 1] = likelier + min(z[i], 0.0)


cdef inline void write_odds(const double* z, Index count, double* out) noexcept nogil:
    """Those of the less likely outcome, which cannot overflow."""
    cdef Index i
    for i in range(count):
        out[i] = exp_negative(-fabs(z[i]))


@cython.final
cdef class Binomial(Family):
    """`y` is float64, or uint8 if it holds only 0 and 1."""

    cdef const char* y
    cdef Index itemsize

    def __init__(self, y, weights, offset):
        self.n_predictors = self.n_terms = 1
        self.block_bound = 1
        self.set_up(len(y), 2, weights, offset)
        self.itemsize = y.itemsize
        self.y = <char*>data_of(
            self.keep(y), self.n_rows, cnp.NPY_UINT8 if self.itemsize == 1 else cnp.NPY_DOUBLE
        )
        self.move(0, self.n_rows)

    cdef inline const double* outcomes(
        self, Index first, Index count, double* workspace
    ) noexcept nogil:
        cdef const uint8_t* events = <uint8_t*>self.y + first
        cdef Index i
        if self.itemsize != 1:
            return <double*>self.y + first
        for i in range(count):
            workspace[i] = events[i]
        return workspace

    cdef void move(self, Index shift, Index n_rows) noexcept nogil:
        cdef double[MAX_BLOCK] workspace
        cdef const double* y
        cdef Index i, block, first, count
        Family.move(self, shift, n_rows)
        self.y += shift * self.itemsize
        clear(self.totals, 2)
        for block in range(count_blocks(n_rows, MAX_BLOCK)):
            first = block * MAX_BLOCK
            count = min(MAX_BLOCK, n_rows - first)
            y = self.outcomes(first, count, workspace)
            self.totals[1] += dot(self.weights_from(first), y, count)
            for i in range(count):
                workspace[i] = 1 - y[i]
            self.totals[0] += dot(self.weights_from(first), workspace, count)

    cdef double null_predictor(self, Index k) noexcept nogil:
        return log(self.totals[1]) - log(self.totals[0]) - self.mean_offset(k)

    cdef double evaluate(self, Index first, Matrix predictors) noexcept nogil:
        cdef const double* weights = self.weights_from(first)
        cdef double[MAX_BLOCK] workspace
        cdef const double* y = self.outcomes(first, predictors.columns, workspace)
        cdef double* curvature = self.cache + first
        cdef double* z = row_of(predictors, 0)
        cdef double[MAX_BLOCK] odds
        cdef double[MAX_BLOCK] losses
        cdef double[MAX_BLOCK] floors
        cdef double likelier, against, residual, least = self.least_curvature
        cdef Index i
        write_odds(z, predictors.columns, odds)
        if self.tails.cutoff:
            for i in range(predictors.columns):
                odds[i] *= odds[i] >= self.tails.cutoff or y[i] != (z[i] > 0)
        if self.tails.damping:
            self.write_damping(weights, y, z, predictors.columns, floors)
        for i in range(predictors.columns):
            likelier = 1 / (1 + odds[i])
            against = 1 - y[i] if z[i] > 0 else y[i]
            residual = against - odds[i] * likelier
            losses[i] = against * fabs(z[i])
            curvature[i] = weights[i] * max(odds[i] * likelier * likelier, least * residual)
            z[i] = weights[i] * (residual if z[i] > 0 else -residual)
        if self.tails.damping:
            for i in range(predictors.columns):
                curvature[i] = max(curvature[i], floors[i])
        return self.sum_losses(first, losses, odds, predictors.columns)

    cdef void write_damping(
        self, const double* weights, const double* y, const double* z, Index count, double* out
    ) noexcept nogil:
        cdef double damping = self.tails.damping
        cdef Index i
        for i in range(count):
            out[i] = weights[i] * damped(
                fabs(z[i]), 1 - y[i] if z[i] > 0 else y[i], damping / (weights[i] + TINY)
            )

    cdef void apply_curvature(self, Index first, Matrix predictors) noexcept nogil:
        multiply_each(row_of(predictors, 0), self.cache + first, predictors.columns)

    cdef void irls_weights(self, Index k, Index first, Index count, double* out) noexcept nogil:
        copy(out, self.cache + first, count)

    cdef Term term(self, Index number) noexcept nogil:
        return Term(0, 0)

    cdef void term_weights(self, Term term, Index first, Index count, double* out) noexcept nogil:
        self.irls_weights(0, first, count, out)

    cdef void class_shares(self, Index first, Index count, double* out) noexcept nogil:
        cdef double event = 1 / self.totals[1], other = 1 / self.totals[0]
        combine(out, event - other, self.outcomes(first, count, out), other, ONES, count)
        multiply_each(out, self.weights_from(first), count)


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
