# One label for each row, and one score for each class.

from libc.math cimport log


cdef void subtract_largest(Matrix scores) noexcept nogil:
    cdef double[MAX_BLOCK] largest
    cdef double* z
    cdef Index i, k
    copy(largest, row_of(scores, 0), scores.columns)
    for k in range(1, scores.rows):
        z = row_of(scores, k)
        for i in range(scores.columns):
            largest[i] = max(z[i], largest[i])
    for k in range(scores.rows):
        add_scaled(row_of(scores, k), -1, largest, scores.columns)


cdef void exponentiate(Matrix scores, Matrix out, double* rest) noexcept nogil:
    """Write exp of scores whose largest is 0, and their sum less 1, to full relative accuracy."""
    cdef double[MAX_BLOCK] ties
    cdef double* z
    cdef double* e
    cdef double value
    cdef Index i, k
    clear(rest, scores.columns)
    fill(ties, -1, scores.columns)
    for k in range(scores.rows):
        z, e = row_of(scores, k), row_of(out, k)
        for i in range(scores.columns):
            value = exp_negative(z[i])
            rest[i] += 0.0 if z[i] == 0 else value
            ties[i] += 1.0 if z[i] == 0 else 0.0
            e[i] = value
    add_scaled(rest, 1, ties, scores.columns)


cdef class Multinomial(Family):
    """The labels must lie in range(n_classes). The cache holds probabilities, class by class."""

    cdef const int* labels

    def __init__(self, labels, Index n_classes, weights, offset):
        self.n_scores = n_classes
        self.set_up(len(labels), n_classes, weights, offset)
        self.labels = <int*>data_of(self.keep(labels), self.n_rows, cnp.NPY_INT)
        self.move(0, self.n_rows)

    cdef void move(self, Index shift, Index n_rows) noexcept nogil:
        cdef Index i
        Family.move(self, shift, n_rows)
        self.labels += shift
        clear(self.totals, self.n_classes)
        for i in range(n_rows):
            self.totals[self.labels[i]] += self.weights[i] if self.weights else 1

    cdef inline double* probabilities(self, Index k, Index first) noexcept nogil:
        return self.cache + k * self.n_rows + first

    cdef double null_score(self, Index k) noexcept nogil:
        return log(self.totals[k]) - self.mean_offset(k)

    cdef double evaluate(self, Index first, Matrix scores) noexcept nogil:
        cdef const double* weights = self.weights_from(first)
        cdef const int* labels = self.labels + first
        cdef double[MAX_BLOCK] losses
        cdef double[MAX_BLOCK] rest
        cdef double[MAX_BLOCK] others  # exp(score), summed over all classes but the row's own
        cdef double[MAX_BLOCK] inverse
        cdef double* p
        cdef double* z
        cdef Index i, k, count = scores.columns
        cdef bint damping = self.damping > 0
        subtract_largest(scores)
        for i in range(count):
            losses[i] = -row_of(scores, labels[i])[i]
        if self.damping:
            self.write_damping(first, scores)
        exponentiate(scores, scores, rest)
        for i in range(count):
            others[i] = rest[i] + (1 - row_of(scores, labels[i])[i])
        for i in range(count):
            inverse[i] = 1 / (1 + rest[i])
        for k in range(scores.rows):
            p, z = self.probabilities(k, first), row_of(scores, k)
            for i in range(count):
                z[i] *= inverse[i]
                p[i] = max(z[i], p[i]) if damping else z[i]
                z[i] *= weights[i]
        for i in range(count):
            row_of(scores, labels[i])[i] = -weights[i] * others[i] * inverse[i]
            p = self.probabilities(labels[i], first + i)
            p[0] = max(p[0], self.least_curvature)
        if damping:
            self.normalise(first, count)
        return self.sum_losses(first, losses, rest, count)

    cdef void write_damping(self, Index first, Matrix scores) noexcept nogil:
        """Leave each probability's floor in the cache. The largest of each row's scores is 0."""
        cdef const double* weights = self.weights_from(first)
        cdef double* p
        cdef double* z
        cdef Index i, k
        for k in range(scores.rows):
            p, z = self.probabilities(k, first), row_of(scores, k)
            for i in range(scores.columns):
                p[i] = damped(
                    -z[i], scores.rows * (self.labels[first + i] == k),
                    scores.rows * self.damping / (weights[i] + 1e-300),
                ) / scores.rows

    cdef void normalise(self, Index first, Index count) noexcept nogil:
        cdef double[MAX_BLOCK] totals
        cdef Index i, k
        clear(totals, count)
        for k in range(self.n_scores):
            add_scaled(totals, 1, self.probabilities(k, first), count)
        for i in range(count):
            totals[i] = 1 / totals[i]
        for k in range(self.n_scores):
            multiply_each(self.probabilities(k, first), totals, count)

    cdef void apply_curvature(self, Index first, Matrix scores) noexcept nogil:
        cdef const double* weights = self.weights_from(first)
        cdef double[MAX_BLOCK] mean
        cdef double[MAX_BLOCK] residue  # the mean's rounding error, which would swamp a faint row
        cdef double* p
        cdef double* z
        cdef Index i, k
        clear(mean, scores.columns)
        clear(residue, scores.columns)
        for k in range(scores.rows):
            p, z = self.probabilities(k, first), row_of(scores, k)
            for i in range(scores.columns):
                mean[i] += p[i] * z[i]
        for k in range(scores.rows):
            p, z = self.probabilities(k, first), row_of(scores, k)
            for i in range(scores.columns):
                residue[i] += p[i] * (z[i] - mean[i])
        for k in range(scores.rows):
            p, z = self.probabilities(k, first), row_of(scores, k)
            for i in range(scores.columns):
                z[i] = weights[i] * p[i] * (z[i] - mean[i] - residue[i])

    cdef void curvature(
        self, Index k, Index other, Index first, Index count, double* out
    ) noexcept nogil:
        cdef const double* weights = self.weights_from(first)
        cdef const double* p = self.probabilities(k, first)
        cdef const double* q = self.probabilities(other, first)
        cdef double least = self.least_curvature
        cdef Index i
        if k != other:
            for i in range(count):
                out[i] = weights[i] * p[i] * q[i]
            return
        for i in range(count):  # 1 - p is only good to rounding error
            out[i] = weights[i] * p[i] * max(1 - p[i], 1e-6 * least)

    cdef void rarity(self, Index first, Index count, double* out) noexcept nogil:
        cdef Index i
        for i in range(count):
            out[i] = self.weights_from(first)[i] / self.totals[self.labels[first + i]]

    cdef void measure_from_own_class(self, Index first, Matrix change) noexcept nogil:
        cdef double[MAX_BLOCK] own
        cdef Index i, k
        for i in range(change.columns):
            own[i] = row_of(change, self.labels[first + i])[i]
        for k in range(change.rows):
            add_scaled(row_of(change, k), -1, own, change.columns)
