"""Ordered classes under proportional odds (McCullagh 1980): logit P(y > t) = z - c_t.

The first cut, c_0, is 0, since z has an intercept. The family's own parameters are the gaps
d_k = c_k - c_(k-1). A class's probability is a product, which keeps its digits however small:

    P(y = k) = sigmoid(c_k - z) * sigmoid(z - c_(k-1)) * (1 - exp(-d_k)).

So a row's loss is that of two binomial rows, its sides, and a barrier that keeps the cuts in order.
"""

cimport cython
cimport numpy as cnp
from libc.math cimport NAN, exp, expm1, fabs, log, log1p

from ..linalg.elementary cimport exp_negative, log1pexp_of, sigmoid_of
from ..linalg.products cimport row_of
from ..linalg.vectors cimport MAX_BLOCK, add_scaled, clear, combine, copy, fill
from ..runtime.memory cimport data_of, doubles_of
from .family cimport TINY, Link, Term, damped

cdef const double FAR = 1e100  # the margin of a side that a row lacks
cdef const double CERTAIN = 700  # a greater margin has no odds; to underflow is slow on some CPUs


cdef inline double log_share(double gap) noexcept nogil:
    """log(1 - exp(-gap)), as in Maechler (2012)."""
    return log1p(-exp(-gap)) if gap > 1 else log(-expm1(-gap))


@cython.final
cdef class CumulativeLogit(Link):
    cdef object kept
    cdef const double* gaps
    cdef Index n_classes

    def __init__(self, gaps):
        self.kept, self.gaps, self.n_classes = gaps, doubles_of(gaps, len(gaps)), len(gaps) + 2

    cdef Index n_outcomes(self, Index n_predictors) noexcept nogil:
        return self.n_classes

    cdef void write_probabilities(self, Matrix predictors, double* out) noexcept nogil:
        cdef const double* z = row_of(predictors, 0)
        cdef double[MAX_BLOCK] above  # P(y >= k)
        cdef double cut = 0, share = 1
        cdef Index i, k, width = self.n_classes
        fill(above, 1, predictors.columns)
        for k in range(width - 1):
            if k:
                cut, share = cut + self.gaps[k - 1], -expm1(-self.gaps[k - 1])
            for i in range(predictors.columns):
                out[i * width + k] = above[i] * sigmoid_of(cut - z[i]) * share
                above[i] = sigmoid_of(z[i] - cut)
        for i in range(predictors.columns):
            out[i * width + width - 1] = above[i]

    cdef void write_log_probabilities(self, Matrix predictors, double* out) noexcept nogil:
        cdef const double* z = row_of(predictors, 0)
        cdef double[MAX_BLOCK] above
        cdef double cut = 0, share = 0
        cdef Index i, k, width = self.n_classes
        clear(above, predictors.columns)
        for k in range(width - 1):
            if k:
                cut, share = cut + self.gaps[k - 1], log_share(self.gaps[k - 1])
            for i in range(predictors.columns):
                out[i * width + k] = above[i] - log1pexp_of(z[i] - cut) + share
                above[i] = -log1pexp_of(cut - z[i])
        for i in range(predictors.columns):
            out[i * width + width - 1] = above[i]


@cython.final
cdef class Ordinal(Family):
    """A row's code is its class's number, plus `n_classes` times its kind."""

    def __init__(self, codes, Index n_classes, weights, offset):
        cdef Index i, k
        self.n_predictors = self.n_terms = 1
        self.n_own, self.block_bound = n_classes - 2, 1
        self.set_up(len(codes), n_classes, weights, offset)
        self.codes = <int*>data_of(self.keep(codes), self.n_rows, cnp.NPY_INT)
        self.gaps = self.allocate(n_classes)
        self.cuts = self.allocate(self.n_slots() + N_KINDS * n_classes)
        self.sides[UPPER] = self.allocate(2 * self.n_rows)
        self.sides[LOWER] = self.sides[UPPER] + self.n_rows
        cdef double* by_code = self.cuts + self.n_slots()
        clear(by_code, N_KINDS * n_classes)
        for i in range(self.n_rows):
            by_code[self.codes[i]] += self.weights[i] if self.weights else 1
            self.has_open_sides |= self.codes[i] >= n_classes
        clear(self.totals, n_classes)
        for k in range(N_KINDS):
            add_scaled(self.totals, 1, by_code + k * n_classes, n_classes)
        self.closed = by_code + 1

    cdef Index threshold(self, int code, Index side) noexcept nogil:
        """The number of the cut on that side, or -1 if there is none."""
        cdef Index t = code % self.n_classes - side
        return -1 if (code // self.n_classes) >> side & 1 or t == self.n_classes - 1 else t

    cdef void write_cuts(self, const double* gaps, double* out) noexcept nogil:
        """For each code, the cut on each of its sides."""
        cdef Index k, kind, count = 2 * self.n_classes
        out[UPPER] = out[LOWER] = 0
        for k in range(1, self.n_classes):
            out[2 * k + LOWER] = out[2 * k - 2 + UPPER]
            out[2 * k + UPPER] = out[2 * k + LOWER] + (gaps[k - 1] if k <= self.n_own else 0)
        for kind in range(1, N_KINDS):
            for k in range(count):
                out[kind * count + k] = out[k]

    cdef void take_own(self, const double* own) noexcept nogil:
        cdef int code
        copy(self.gaps, own, self.n_own)
        self.write_cuts(own, self.cuts)
        for code in range(N_KINDS * self.n_classes):
            if self.threshold(code, UPPER) < 0:
                self.cuts[2 * code + UPPER] = FAR
            if self.threshold(code, LOWER) < 0:
                self.cuts[2 * code + LOWER] = -FAR

    cdef bint is_feasible(self) noexcept nogil:
        cdef Index j
        for j in range(self.n_own):
            if self.closed[j] > 0 and not self.gaps[j] > 0:
                return False
        return True

    cdef double null_predictor(self, Index k) noexcept nogil:
        cdef double above = 0
        cdef Index label
        for label in range(1, self.n_classes):
            above += self.totals[label]
        return log(above) - log(self.totals[0]) - self.mean_offset(k)

    cdef void write_null_own(self, double* own) noexcept nogil:
        """The steps in the logit of the cumulative shares."""
        cdef double below = 0, above = 0
        cdef Index j
        for j in range(self.n_own):
            below += self.totals[j]
            own[j] = log1p(self.totals[j + 1] / below)
        for j in range(self.n_own - 1, -1, -1):
            above += self.totals[j + 2]
            own[j] += log1p(self.totals[j + 1] / above)

    cdef double null_loss(self) noexcept nogil:
        return NAN if self.has_open_sides else Family.null_loss(self)

    cdef double evaluate_sides(self, Index first, Matrix predictors, double* sums) noexcept nogil:
        """As `evaluate`, less the barrier. Each side's derivative is added to its code's sum."""
        cdef const int* codes = self.codes + first
        cdef double* z = row_of(predictors, 0)
        cdef double[MAX_BLOCK] upper, lower, upper_odds, odds, losses
        cdef Index i, count = predictors.columns
        for i in range(count):
            upper[i] = self.cuts[2 * codes[i] + UPPER] - z[i]
            lower[i] = z[i] - self.cuts[2 * codes[i] + LOWER]
        clear(losses, count)
        evaluate_side(self, UPPER, first, count, upper, upper_odds, losses)
        evaluate_side(self, LOWER, first, count, lower, odds, losses)
        for i in range(count):
            odds[i] += upper_odds[i] + upper_odds[i] * odds[i]
        scatter(codes, count, upper, lower, z, sums)
        return self.sum_losses(first, losses, odds, count)

    cdef void curve_sides(
        self, Index first, Matrix moves, const double* cuts, double* sums
    ) noexcept nogil:
        """The same for the Hessian times a move of the predictors and the `cuts`."""
        cdef const int* codes = self.codes + first
        cdef double* z = row_of(moves, 0)
        cdef double[MAX_BLOCK] upper, lower
        cdef Index i
        for i in range(moves.columns):
            upper[i] = self.sides[UPPER][first + i] * (z[i] - cuts[2 * codes[i] + UPPER])
            lower[i] = self.sides[LOWER][first + i] * (cuts[2 * codes[i] + LOWER] - z[i])
        scatter(codes, moves.columns, upper, lower, z, sums)

    cdef void fold(self, const double* sums, double* out) noexcept nogil:
        """From those sums to derivatives in the gaps, each of which moves every later cut."""
        cdef Index t, slot
        clear(out, self.n_own)
        for slot in range(self.n_slots()):
            t = self.threshold(slot // 2, slot % 2)
            if t > 0:
                out[t - 1] -= sums[slot]
        for t in range(self.n_own - 1, 0, -1):
            out[t - 1] += out[t]

    cdef double add_barrier(self, double* gradient) noexcept nogil:
        """Return its value."""
        cdef double total = 0
        cdef Index j
        for j in range(self.n_own):
            if self.closed[j] > 0:
                total -= self.closed[j] * log_share(self.gaps[j])
                gradient[j] -= self.closed[j] / expm1(self.gaps[j])
        return total

    cdef double barrier_curvature(self, Index j) noexcept nogil:
        cdef double odds = 1 / expm1(self.gaps[j]) if self.closed[j] > 0 else 0
        return self.closed[j] * odds * (1 + odds)

    cdef void irls_weights(self, Index k, Index first, Index count, double* out) noexcept nogil:
        combine(out, 1, self.sides[UPPER] + first, 1, self.sides[LOWER] + first, count)

    cdef Term term(self, Index number) noexcept nogil:
        return Term(0, 0)

    cdef void term_weights(self, Term term, Index first, Index count, double* out) noexcept nogil:
        self.irls_weights(0, first, count, out)

    cdef void class_shares(self, Index first, Index count, double* out) noexcept nogil:
        cdef Index i
        for i in range(count):
            out[i] = self.weights_from(first)[i] / self.totals[self.label(first + i)]


cdef void evaluate_side(
    Ordinal family, Index side, Index first, Index count, double* margins, double* odds,
    double* losses,
) noexcept nogil:
    """Replace each margin by how fast the loss falls with it, and keep its IRLS weight."""
    cdef const double* weights = family.weights_from(first)
    cdef double* irls = family.sides[side] + first
    cdef double[MAX_BLOCK] floors
    cdef double likelier, miss, least = family.least_curvature, damping = family.tails.damping
    cdef double cutoff = min(CERTAIN, -log(family.tails.cutoff))
    cdef Index i
    if damping:
        for i in range(count):
            floors[i] = (margins[i] < FAR / 2) * weights[i] * damped(
                fabs(margins[i]), margins[i] < 0, damping / (weights[i] + TINY)
            )
    for i in range(count):
        odds[i] = exp_negative(-min(fabs(margins[i]), CERTAIN)) * (margins[i] < cutoff)
    for i in range(count):
        likelier = 1 / (1 + odds[i])
        miss = odds[i] * likelier if margins[i] > 0 else likelier
        losses[i] -= 0 if margins[i] > 0 else margins[i]
        irls[i] = weights[i] * max(odds[i] * likelier * likelier, least * miss)
        margins[i] = weights[i] * miss
    if damping:
        for i in range(count):
            irls[i] = max(irls[i], floors[i])


cdef void scatter(
    const int* codes, Index count, const double* upper, const double* lower, double* z, double* sums
) noexcept nogil:
    """A side's margin falls as z rises if it is the upper, and rises if it is the lower."""
    cdef Index i
    combine(z, 1, upper, -1, lower, count)
    for i in range(count):
        sums[2 * codes[i] + UPPER] += upper[i]
        sums[2 * codes[i] + LOWER] -= lower[i]
