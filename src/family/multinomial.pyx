"""A label or a share of each class for each row, and one linear predictor for each class.

A row's Hessian, diag(p) - p p', is the sum over pairs of p_k p_l (e_k - e_l)(e_k - e_l)'.
"""

cimport cython
cimport numpy as cnp
from libc.math cimport INFINITY, log, sqrt

from ..layout cimport Layout
from ..linalg.elementary cimport exp_negative, log1p_positive
from ..linalg.products cimport Matrix, copy_by_columns, matrix, row_of
from ..linalg.vectors cimport MAX_BLOCK, add_scaled, clear, copy, fill, multiply_each
from ..penalty.penalty cimport ABSOLUTE, QUADRATIC, Form, NonsmoothPenalty, Penalty
from ..platform cimport Index
from ..runtime.memory cimport data_of, doubles_of
from .family cimport TINY, Family, Link, Symmetry, Term, damped

# 1 - p is only good to rounding error, so while fitting it is at least this times least_curvature.
cdef const double LEAST_COMPLEMENT = 1e-6


cdef void subtract_largest(Matrix predictors) noexcept nogil:
    cdef double[MAX_BLOCK] largest
    cdef double* z
    cdef Index i, k
    copy(largest, row_of(predictors, 0), predictors.columns)
    for k in range(1, predictors.rows):
        z = row_of(predictors, k)
        for i in range(predictors.columns):
            largest[i] = max(z[i], largest[i])
    for k in range(predictors.rows):
        add_scaled(row_of(predictors, k), -1, largest, predictors.columns)


cdef void exponentiate(Matrix predictors, Matrix out, double* rest) noexcept nogil:
    """Of predictors whose largest is 0; and their sum less 1, to full relative accuracy."""
    cdef double[MAX_BLOCK] ties
    cdef double* z
    cdef double* e
    cdef double value
    cdef Index i, k
    clear(rest, predictors.columns)
    fill(ties, -1, predictors.columns)
    for k in range(predictors.rows):
        z, e = row_of(predictors, k), row_of(out, k)
        for i in range(predictors.columns):
            value = exp_negative(z[i])
            rest[i] += 0.0 if z[i] == 0 else value
            ties[i] += 1.0 if z[i] == 0 else 0.0
            e[i] = value
    add_scaled(rest, 1, ties, predictors.columns)


@cython.final
cdef class Softmax(Link):
    cdef Index n_outcomes(self, Index n_predictors) noexcept nogil:
        return n_predictors

    cdef void write_probabilities(self, Matrix predictors, double* out) noexcept nogil:
        cdef double[MAX_BLOCK] rest
        cdef Index i, k, count = predictors.columns
        subtract_largest(predictors)
        exponentiate(predictors, predictors, rest)
        for i in range(count):
            rest[i] = 1 / (1 + rest[i])
        for k in range(predictors.rows):
            multiply_each(row_of(predictors, k), rest, count)
        copy_by_columns(predictors, out, predictors.rows)

    cdef void write_log_probabilities(self, Matrix predictors, double* out) noexcept nogil:
        cdef double[MAX_BLOCK] rest
        cdef Index i, k, count = predictors.columns
        subtract_largest(predictors)
        exponentiate(predictors, matrix(out, predictors.rows, count, count), rest)
        for i in range(count):
            rest[i] = log1p_positive(rest[i])
        for k in range(predictors.rows):
            add_scaled(row_of(predictors, k), -1, rest, count)
        copy_by_columns(predictors, out, predictors.rows)


@cython.final
cdef class Multinomial(Family):
    """The labels must lie in range(n_classes). The cache holds probabilities, class by class.

    With `shares`, which has a row for each row, a label is that of the largest share.
    """

    cdef const int* labels
    cdef const double* shares

    def __init__(self, labels, Index n_classes, weights, offset, shares=None):
        self.n_predictors, self.n_terms = n_classes, n_classes * (n_classes - 1) // 2
        self.block_bound = 2
        self.set_up(len(labels), n_classes, weights, offset)
        self.labels = <int*>data_of(self.keep(labels), self.n_rows, cnp.NPY_INT)
        self.shares = doubles_of(self.keep(shares), self.n_rows * n_classes)
        self.move(0, self.n_rows)

    cdef void move(self, Index shift, Index n_rows) noexcept nogil:
        cdef double weight
        cdef Index i
        Family.move(self, shift, n_rows)
        self.labels += shift
        clear(self.totals, self.n_classes)
        if self.shares:
            self.shares += shift * self.n_classes
        for i in range(n_rows):
            weight = self.weights[i] if self.weights else 1
            if self.shares:
                add_scaled(self.totals, weight, self.shares + i * self.n_classes, self.n_classes)
            else:
                self.totals[self.labels[i]] += weight

    cdef inline double share(self, Index i, Index k) noexcept nogil:
        return self.shares[i * self.n_classes + k] if self.shares else self.labels[i] == k

    cdef inline double* probabilities(self, Index k, Index first) noexcept nogil:
        return self.cache + k * self.n_rows + first

    cdef double null_predictor(self, Index k) noexcept nogil:
        return log(self.totals[k]) - self.mean_offset(k)

    cdef double evaluate(self, Index first, Matrix predictors) noexcept nogil:
        cdef const double* weights = self.weights_from(first)
        cdef const int* labels = self.labels + first
        cdef double[MAX_BLOCK] losses
        cdef double[MAX_BLOCK] rest
        cdef double[MAX_BLOCK] others  # exp(predictor), summed over all classes but the row's own
        cdef double[MAX_BLOCK] inverse
        cdef double* p
        cdef double* z
        cdef Index i, k, count = predictors.columns
        cdef bint damping = self.tails.damping > 0
        subtract_largest(predictors)
        for i in range(count):
            losses[i] = 0 if self.shares else -row_of(predictors, labels[i])[i]
        for k in range(predictors.rows if self.shares else 0):
            for i in range(count):
                losses[i] -= self.share(first + i, k) * row_of(predictors, k)[i]
        if self.tails.damping:
            self.write_damping(first, predictors)
        if self.tails.cutoff:
            self.cut_off(first, predictors)
        exponentiate(predictors, predictors, rest)
        for i in range(count):
            others[i] = rest[i] + (1 - row_of(predictors, labels[i])[i])
        for i in range(count):
            inverse[i] = 1 / (1 + rest[i])
        for k in range(predictors.rows):
            p, z = self.probabilities(k, first), row_of(predictors, k)
            for i in range(count):
                z[i] *= inverse[i]
                p[i] = max(z[i], p[i]) if damping else z[i]
                z[i] *= weights[i]
        for i in range(count):
            row_of(predictors, labels[i])[i] = -weights[i] * others[i] * inverse[i]
            p = self.probabilities(labels[i], first + i)
            p[0] = max(p[0], self.least_curvature)
        if self.shares:
            self.spread_labels(first, predictors)
        if damping:
            self.normalise(first, count)
        return self.sum_losses(first, losses, rest, count)

    cdef void spread_labels(self, Index first, Matrix residuals) noexcept nogil:
        """Move the other classes' shares from the label's residual to their own."""
        cdef double share, moved
        cdef Index i, k, label
        for i in range(first, first + residuals.columns):
            label = self.labels[i]
            for k in range(residuals.rows):
                share = self.share(i, k) * (k != label)
                moved = self.weights_from(i)[0] * share
                row_of(residuals, k)[i - first] -= moved
                row_of(residuals, label)[i - first] += moved
                self.probabilities(k, i)[0] = max(
                    self.probabilities(k, i)[0], self.least_curvature * share
                )

    cdef void write_damping(self, Index first, Matrix predictors) noexcept nogil:
        """Leave each probability's floor in the cache. Each row's largest predictor is 0."""
        cdef const double* weights = self.weights_from(first)
        cdef double* p
        cdef double* z
        cdef Index i, k
        for k in range(predictors.rows):
            p, z = self.probabilities(k, first), row_of(predictors, k)
            for i in range(predictors.columns):
                p[i] = damped(
                    -z[i], predictors.rows * self.share(first + i, k),
                    predictors.rows * self.tails.damping / (weights[i] + TINY),
                ) / predictors.rows

    cdef void cut_off(self, Index first, Matrix predictors) noexcept nogil:
        cdef double least = log(self.tails.cutoff)
        cdef Index i, k
        for k in range(predictors.rows):
            for i in range(predictors.columns):
                if row_of(predictors, k)[i] < least and not self.share(first + i, k):
                    row_of(predictors, k)[i] = -INFINITY

    cdef void normalise(self, Index first, Index count) noexcept nogil:
        cdef double[MAX_BLOCK] totals
        cdef Index i, k
        clear(totals, count)
        for k in range(self.n_predictors):
            add_scaled(totals, 1, self.probabilities(k, first), count)
        for i in range(count):
            totals[i] = 1 / totals[i]
        for k in range(self.n_predictors):
            multiply_each(self.probabilities(k, first), totals, count)

    cdef void apply_curvature(self, Index first, Matrix predictors) noexcept nogil:
        cdef const double* weights = self.weights_from(first)
        cdef double[MAX_BLOCK] mean
        cdef double[MAX_BLOCK] residue  # the mean's rounding error, which would swamp a light row
        cdef double* p
        cdef double* z
        cdef Index i, k
        clear(mean, predictors.columns)
        clear(residue, predictors.columns)
        for k in range(predictors.rows):
            p, z = self.probabilities(k, first), row_of(predictors, k)
            for i in range(predictors.columns):
                mean[i] += p[i] * z[i]
        for k in range(predictors.rows):
            p, z = self.probabilities(k, first), row_of(predictors, k)
            for i in range(predictors.columns):
                residue[i] += p[i] * (z[i] - mean[i])
        for k in range(predictors.rows):
            p, z = self.probabilities(k, first), row_of(predictors, k)
            for i in range(predictors.columns):
                z[i] = weights[i] * p[i] * (z[i] - mean[i] - residue[i])

    cdef void irls_weights(self, Index k, Index first, Index count, double* out) noexcept nogil:
        cdef const double* weights = self.weights_from(first)
        cdef const double* p = self.probabilities(k, first)
        cdef double least = LEAST_COMPLEMENT * self.least_curvature
        cdef Index i
        for i in range(count):
            out[i] = weights[i] * p[i] * max(1 - p[i], least)

    cdef Term term(self, Index number) noexcept nogil:
        """The pairs run (1, 0), (2, 0), (2, 1), (3, 0) and so on."""
        cdef Index k = <Index>((1 + sqrt(1 + 8.0 * number)) / 2)
        return Term(k, number - k * (k - 1) // 2)

    cdef void term_weights(self, Term term, Index first, Index count, double* out) noexcept nogil:
        cdef const double* weights = self.weights_from(first)
        cdef const double* p = self.probabilities(term.k, first)
        cdef const double* q = self.probabilities(term.other, first)
        cdef Index i
        for i in range(count):
            out[i] = weights[i] * p[i] * q[i]

    cdef void class_shares(self, Index first, Index count, double* out) noexcept nogil:
        cdef Index i, k
        for i in range(count):
            out[i] = 0 if self.shares else 1 / self.totals[self.labels[first + i]]
            for k in range(self.n_classes if self.shares else 0):
                out[i] += self.share(first + i, k) / self.totals[k]
        multiply_each(out, self.weights_from(first), count)

    cdef Symmetry symmetry(self, Layout layout, Penalty penalty):
        return CommonShift(layout, penalty)

    cdef void remove_symmetric_part(self, Index first, Matrix change) noexcept nogil:
        """Measure it from the row's own class."""
        cdef double[MAX_BLOCK] own
        cdef Index i, k
        for i in range(change.columns):
            own[i] = row_of(change, self.labels[first + i])[i]
        for k in range(change.rows):
            add_scaled(row_of(change, k), -1, own, change.columns)


@cython.final
cdef class CommonShift(Symmetry):
    """To add a number to one parameter of every class changes no probability.

    So the penalty alone places it: a ridge where the classes' mean is zero, and a lasso where their
    median is (Friedman, Hastie and Tibshirani 2010, theorem 1).
    """

    cdef Layout layout
    cdef Penalty penalty
    cdef double* to_mean  # for each parameter of a class, 1 if it is shifted so, else 0
    cdef double* to_median
    cdef double* sums
    cdef Index reference  # a class

    def __cinit__(self, Layout layout, Penalty penalty):
        self.layout, self.penalty = layout, penalty
        self.to_mean = self.allocate(3 * layout.width)
        self.to_median, self.sums = self.to_mean + layout.width, self.to_mean + 2 * layout.width

    cdef void adapt(self) noexcept nogil:
        cdef Index j, k
        cdef Form form
        fill(self.to_mean, 1, 2 * self.layout.width)
        for k in range(self.layout.n_predictors):
            for j in range(self.layout.width):
                form = self.penalty.form(k * self.layout.width + j)
                self.to_mean[j] *= form == QUADRATIC
                self.to_median[j] *= form == ABSOLUTE

    cdef void least_ridge(self, double* w) noexcept nogil:
        cdef Matrix by_class = self.layout.rows(w)
        cdef Index k, width = by_class.columns
        clear(self.sums, width)
        for k in range(by_class.rows):
            add_scaled(self.sums, 1, row_of(by_class, k), width)
        multiply_each(self.sums, self.to_mean, width)
        for k in range(by_class.rows):
            add_scaled(row_of(by_class, k), -1.0 / by_class.rows, self.sums, width)

    cdef double least_lasso(self, double* w) noexcept nogil:
        cdef double shift, gain = 0
        cdef Index i, j, k
        for j in range(self.layout.width):
            while self.to_median[j]:
                shift = towards_median(w + j, self.layout.n_predictors, self.layout.width)
                if shift == 0:
                    break
                for k in range(self.layout.n_predictors):
                    i = k * self.layout.width + j
                    gain -= (<NonsmoothPenalty>self.penalty).coordinate_change(i, w, w[i] - shift)
                    w[i] -= shift
        return gain

    cdef void choose_reference(self, const double* hessian) noexcept nogil:
        """The class with the most curvature, against which the others are best determined."""
        cdef Index k, step = self.layout.intercept(1) * (self.layout.size + 1)
        self.reference = 0
        if hessian:
            for k in range(self.layout.n_predictors):
                if hessian[k * step] > hessian[self.reference * step]:
                    self.reference = k

    cdef bint is_reference(self, Index j) noexcept nogil:
        j -= self.reference * self.layout.width
        return 0 <= j < self.layout.width and self.to_mean[j] != 0

    cdef void correct_ridge(self, Index j, const Index* places, double* row) noexcept nogil:
        """The ridge of a column that is centred over K classes is l2 (I - 1 1' / K)."""
        cdef Index k, width = self.layout.width, place = j % width
        if self.to_mean[place]:
            for k in range(j // width, self.layout.n_predictors):
                if k != self.reference:
                    row[places[k * width + place]] -= self.penalty.l2[j] / self.layout.n_predictors


cdef double towards_median(const double* values, Index count, Index stride) noexcept nogil:
    """0 if that is one of the values and a median. Else the next value on the median's side."""
    cdef Index k, above = 0, below = 0
    cdef double nearest = INFINITY
    for k in range(count):
        above += values[k * stride] > 0
        below += values[k * stride] < 0
    if 2 * max(above, below) <= count and above + below < count:
        return 0
    cdef double sign = 1 if above >= below else -1
    for k in range(count):
        if sign * values[k * stride] > 0:
            nearest = min(nearest, sign * values[k * stride])
    return sign * nearest if nearest < INFINITY else 0
