# Scores, probabilities or their logarithms, in one pass.

from libc.math cimport fabs

cpdef enum Output:
    SCORES
    PROBABILITIES
    LOG_PROBABILITIES


cdef class PredictionPass(Pass):
    """Its result is the number of blocks with a score that is not finite."""

    cdef Output output
    cdef double* out

    cdef void respond(self, Index first, Matrix scores, double* results) noexcept nogil:
        cdef Index k
        for k in range(scores.rows):
            results[0] += not all_finite(row_of(scores, k), scores.columns)
        if scores.rows == 1 and self.output != SCORES:
            self.write_two_classes(row_of(scores, 0), scores.columns, self.out + 2 * first)
        else:
            self.write_each_class(scores, self.out + first * scores.rows)

    cdef void write_two_classes(self, const double* z, Index count, double* out) noexcept nogil:
        cdef double[MAX_BLOCK] odds
        cdef double likelier, other
        cdef Index i
        for i in range(count):
            odds[i] = exp_negative(-fabs(z[i]))
        if self.output == PROBABILITIES:
            for i in range(count):
                likelier = 1 / (1 + odds[i])
                other = odds[i] * likelier
                out[2 * i] = other if z[i] > 0 else likelier
                out[2 * i + 1] = likelier if z[i] > 0 else other
        else:
            for i in range(count):
                likelier = -log1p_positive(odds[i])
                out[2 * i] = likelier - max(z[i], 0.0)
                out[2 * i + 1] = likelier + min(z[i], 0.0)

    cdef void write_each_class(self, Matrix scores, double* out) noexcept nogil:
        cdef double[MAX_BLOCK] rest
        cdef Index i, k, count = scores.columns
        if self.output != SCORES:
            subtract_largest(scores)
        if self.output == PROBABILITIES:
            exponentiate(scores, scores, rest)
            for i in range(count):
                rest[i] = 1 / (1 + rest[i])
            for k in range(scores.rows):
                multiply_each(row_of(scores, k), rest, count)
        elif self.output == LOG_PROBABILITIES:
            exponentiate(scores, matrix(out, scores.rows, count, count), rest)
            for i in range(count):
                rest[i] = log1p_positive(rest[i])
            for k in range(scores.rows):
                add_scaled(row_of(scores, k), -1, rest, count)
        copy_by_columns(scores, out, scores.rows)


def predict(Design design not None, w, offset, Output output, int n_threads):
    """Return the predictions from the rows of `w`, and whether every score was finite."""
    cdef Index n = design.n_rows, n_scores = len(w)
    cdef Index width = n_scores if n_scores > 1 else -1 if output == SCORES else 2
    cdef const double* coef = doubles_of(w, n_scores * (design.n_columns + 1))
    cdef PredictionPass task = PredictionPass()
    result = new_array(n, width)
    task.design, task.team, task.output = design, Team(n_threads), output
    task.out = <double*>cnp.PyArray_DATA(result)
    task.offset, task.n_offsets = doubles_of(offset, n * n_scores), n_scores
    task.prepare(n_scores, 0, n * (design.costs(n_scores).products / 2 + 2 * n_scores))
    with nogil:
        task.run(coef)
    return result, task.collect(NULL) == 0
