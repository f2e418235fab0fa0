"""Matched sets: the likelihood of which rows are the events, given how many are (Cox 1970).

With one event that is a softmax. With m of them, a number is first added to the set's predictors so
that its rows, as independent trials with probabilities p = 1 - q, have about m events. That changes
nothing given m, and the chance of exactly m is then near its mode, so cannot overflow. It is a sum
over roots of unity u, a discrete Fourier transform of the characteristic function (Hong 2013):

    P(S = m) = mean of u^-m prod(q + p u).

Divided by their sum, those terms are the weights of a mixture of independent trials whose
probabilities are p u / (q + p u). Its means and covariances are the gradient and the Hessian.
"""

cimport cython
cimport numpy as cnp
from libc.math cimport INFINITY, M_PI, NAN, cos, exp, fabs, lgamma, log, sin, sqrt

from ..linalg.elementary cimport exp_negative, log1p_positive, sigmoid_of
from ..linalg.products cimport matrix, row_of
from ..linalg.vectors cimport MAX_BLOCK, clear, copy
from ..runtime.memory cimport data_of
from .family cimport DAMPED_MARGIN, TINY, Term, damped

# What the transform leaves out is under exp(-NEGLECTED): counts far from m, by Bernstein's
# inequality, and the frequencies a whose terms are under exp(-variance (1 - cos a)).
cdef const double NEGLECTED = 42
cdef const double CENTRED = 0.25  # events by which the trials' mean may miss m
cdef const double SMALL_PRODUCT = 1e-200  # its logarithm is taken before it underflows
cdef enum:
    MAX_FREQUENCIES = 36  # those two limits leave no more
    MAX_TILTS = 4000  # enough to bisect the whole range of float64
    TABLED = 64  # points; with fewer, the roots of unity are looked up
    PANEL = 16  # columns that are multiplied at once


cdef struct Mixture:  # of each conjugate pair of frequencies, only one
    Index count
    double[MAX_FREQUENCIES] cosines, sines
    double[MAX_FREQUENCIES] real, imaginary  # the weights


cdef struct Complex:
    double real, imaginary


cdef inline Complex root_of_unity(Index k, Index n_points) noexcept nogil:
    return Complex(cos(2 * M_PI * k / n_points), sin(2 * M_PI * k / n_points))


cdef Complex[TABLED][TABLED] ROOTS  # by the number of points


cdef void tabulate_roots() noexcept:
    cdef Index k, n_points
    for n_points in range(1, TABLED, 2):
        for k in range(n_points):
            ROOTS[n_points][k] = root_of_unity(k, n_points)


tabulate_roots()


cdef inline Complex root(Index k, Index n_points) noexcept nogil:
    return ROOTS[n_points][k] if n_points < TABLED else root_of_unity(k, n_points)


@cython.final
cdef class Conditional(Family):
    """Each set's rows are together and have one weight. The cache holds their variances.

    A pass reads `values`, which `evaluate_sets` or `curve_sets` must first have filled.
    """

    def __init__(self, y, starts, weights, offset):
        cdef Index i, s, size
        self.n_predictors = self.n_terms = 1
        self.block_bound = 2  # the covariances are negative, and each row of them sums to zero
        self.set_up(len(y), 2, weights, offset)
        self.y = <unsigned char*>data_of(self.keep(y), self.n_rows, cnp.NPY_UINT8)
        self.n_sets = len(starts) - 1
        self.starts = <Index*>data_of(self.keep(starts), self.n_sets + 1, cnp.NPY_INTP)
        self.values = self.allocate(3 * self.n_rows + self.n_sets)
        self.chances, self.floors = self.values + self.n_rows, self.values + 2 * self.n_rows
        self.n_events = <Index*>(self.values + 3 * self.n_rows)
        clear(self.totals, 2)
        for s in range(self.n_sets):
            size, self.n_events[s] = self.starts[s + 1] - self.starts[s], 0
            for i in range(self.starts[s], self.starts[s + 1]):
                self.n_events[s] += self.y[i]
            self.totals[0] += weight_of(self, s) * (size - self.n_events[s])
            self.totals[1] += weight_of(self, s) * self.n_events[s]
            self.largest = max(self.largest, size)
            if self.n_events[s] != 1:
                self.effort += <double>size * min(size // 2, MAX_FREQUENCIES // 2) / self.n_rows

    cdef double null_predictor(self, Index k) noexcept nogil:
        return 0

    cdef double null_loss(self) noexcept nogil:
        """Every subset of a set is as likely as its events."""
        cdef Index s, size, m, last_size = 0, last_m = 0
        cdef double loss = 0, log_subsets = 0
        for s in range(self.n_sets):
            size, m = self.starts[s + 1] - self.starts[s], self.n_events[s]
            if size != last_size or m != last_m:
                log_subsets = lgamma(size + 1) - lgamma(m + 1) - lgamma(size - m + 1)
                last_size, last_m = size, m
            loss += weight_of(self, s) * log_subsets
        return NAN if self.offset else loss

    cdef Index set_from(self, Index row) noexcept nogil:
        """The first that starts at or after it."""
        cdef Index middle, low = 0, high = self.n_sets
        while low < high:
            middle = (low + high) // 2
            if self.starts[middle] < row:
                low = middle + 1
            else:
                high = middle
        return low

    cdef double evaluate(self, Index first, Matrix predictors) noexcept nogil:
        copy(row_of(predictors, 0), self.values + first, predictors.columns)
        return 0

    cdef void apply_curvature(self, Index first, Matrix predictors) noexcept nogil:
        self.evaluate(first, predictors)

    cdef void irls_weights(self, Index k, Index first, Index count, double* out) noexcept nogil:
        copy(out, self.cache + first, count)

    cdef Term term(self, Index number) noexcept nogil:
        return Term(0, 0)

    cdef double evaluate_sets(self, Index first, Index last) noexcept nogil:
        """Return their loss, and replace their predictors by the loss's derivatives."""
        cdef double loss = 0
        cdef Index end
        while first < last:
            end = first
            while end < min(last, first + MAX_BLOCK) and self.n_events[end] == 1:
                end += 1
            loss += one_event(self, first, end) if end > first else several_events(self, first)
            end = max(end, first + 1)
            weigh(self, self.starts[first], self.starts[end])
            first = end
        return loss

    cdef void curve_sets(self, Index first, Index last) noexcept nogil:
        """Multiply their values by their Hessians."""
        cdef Matrix moves
        cdef Index s
        for s in range(first, last):
            moves = matrix(self.values + self.starts[s], self.starts[s + 1] - self.starts[s], 1, 1)
            self.curve_set(s, 1, moves, moves)

    cdef void curve_set(self, Index s, double scale, Matrix moves, Matrix out) noexcept nogil:
        """`scale` times its Hessian times each column of `moves`, which `out` may be."""
        cdef Index i, j, first = self.starts[s], column = 0, count
        cdef double weight = scale * weight_of(self, s), floor
        cdef double[PANEL] means
        cdef const double* p = self.chances + first
        cdef const double* v
        cdef double* product
        if self.n_events[s] != 1:
            curve_several(self, s, scale, moves, out)
            return
        while column < moves.columns:
            count = min(PANEL, moves.columns - column)
            for j in range(PANEL):
                means[j] = 0
            for i in range(moves.rows):
                v = row_of(moves, i) + column
                for j in range(count):
                    means[j] += p[i] * v[j]
            for i in range(moves.rows):
                v, product = row_of(moves, i) + column, row_of(out, i) + column
                floor = scale * self.floors[first + i]
                for j in range(count):
                    product[j] = weight * p[i] * (v[j] - means[j]) + floor * v[j]
            column += PANEL


cdef inline double weight_of(Conditional family, Index s) noexcept nogil:
    return family.weights[family.starts[s]] if family.weights else 1


cdef double one_event(Conditional family, Index first, Index last) noexcept nogil:
    """For a run of sets whose first rows are their events. The chances are the rows' own."""
    cdef const Index* starts = family.starts
    cdef double* z = family.values
    cdef double* p = family.chances
    cdef double* variances = family.cache
    cdef double[MAX_BLOCK] rest, losses
    cdef double top, others, inverse, loss = 0
    cdef Index i, s
    for s in range(first, last):
        top = z[starts[s]]
        for i in range(starts[s] + 1, starts[s + 1]):
            top = max(top, z[i])
        for i in range(starts[s], starts[s + 1]):
            p[i] = z[i] - top
        losses[s - first] = top - z[starts[s]]
    for i in range(starts[first], starts[last]):
        p[i] = exp_negative(p[i])
    for s in range(first, last):
        others = 0
        for i in range(starts[s] + 1, starts[s + 1]):
            others += p[i]
        rest[s - first], inverse = others + (p[starts[s]] - 1), 1 / (others + p[starts[s]])
        for i in range(starts[s], starts[s + 1]):
            z[i] = p[i] = p[i] * inverse
            variances[i] = z[i] * (1 - z[i])
        z[starts[s]], variances[starts[s]] = -others * inverse, p[starts[s]] * others * inverse
    for s in range(last - first):
        losses[s] += log1p_positive(max(rest[s], 0.0))
    for s in range(first, last):
        loss += weight_of(family, s) * losses[s - first]
    return loss


cdef void weigh(Conditional family, Index first, Index last) noexcept nogil:
    """Find each row's floor, from its residual and variance, and then give all three its weight."""
    cdef double* residuals = family.values
    cdef double* variances = family.cache
    cdef double* floors = family.floors
    cdef double least = family.least_curvature, light = exp(-DAMPED_MARGIN), weight
    cdef Index i
    for i in range(first, last):
        floors[i] = max(least * fabs(residuals[i]) - variances[i], 0.0)
    for i in range(first, last if family.tails.damping else first):
        if variances[i] < light:
            weight = (family.weights[i] if family.weights else 1) + TINY
            floors[i] = max(floors[i], damped(
                -log(variances[i] + TINY), fabs(residuals[i]), family.tails.damping / weight
            ))
    for i in range(first, last):
        variances[i] += floors[i]
    for i in range(first, last if family.weights else first):
        weight = family.weights[i]
        residuals[i] *= weight
        variances[i] *= weight
        floors[i] *= weight


cdef double several_events(Conditional family, Index s) noexcept nogil:
    cdef Index i, k, first = family.starts[s], size = family.starts[s + 1] - first
    cdef double* z = family.values + first
    cdef double* chances = family.chances + first
    cdef const unsigned char* y = family.y + first
    cdef double* shifts = family.cache + first
    cdef double loss = 0, likeliest = 1, p, q
    cdef Mixture mixture
    cdef Complex e
    clear(shifts, size)
    if not 0 < family.n_events[s] < size:
        clear(z, size)
        clear(chances, size)
        return 0
    tilt(z, size, family.n_events[s], chances)
    for i in range(size):
        loss += max(-z[i] if y[i] else z[i], 0.0)
        likeliest *= 1 - fabs(chances[i])
        if likeliest < SMALL_PRODUCT:
            loss, likeliest = loss - log(likeliest), 1
    loss += log(mix(chances, size, family.n_events[s], &mixture) / likeliest)
    for k in range(1, mixture.count):
        for i in range(size):
            e = excess_in_part(chances[i], mixture.cosines[k], mixture.sines[k])
            shifts[i] += mixture.real[k] * e.real - mixture.imaginary[k] * e.imaginary
    for i in range(size):
        p, q = max(p_of(chances[i]) + shifts[i], 0.0), max(q_of(chances[i]) - shifts[i], 0.0)
        z[i], shifts[i] = -q if y[i] else p, p * q
    return weight_of(family, s) * (0 if loss < 0 else loss)


cdef inline double p_of(double chance) noexcept nogil:
    """A chance is p if that is the less, and else -q, so that both keep their digits."""
    return 1 + chance if chance < 0 else chance


cdef inline double q_of(double chance) noexcept nogil:
    return -chance if chance < 0 else 1 - chance


cdef void tilt(double* z, Index size, Index n_events, double* chances) noexcept nogil:
    """Shift z until the trials have about that many events, by Newton's method in a bracket."""
    cdef double lowest = INFINITY, highest = -INFINITY, mean = 0, excess, variance, minor, step
    cdef double centre = log(n_events / <double>(size - n_events))
    cdef Index i, _
    for i in range(size):
        lowest, highest = min(lowest, centre - z[i]), max(highest, centre - z[i])
        mean += z[i] / size
    step = centre - mean
    for _ in range(MAX_TILTS):
        lowest, highest, excess, variance = lowest - step, highest - step, -n_events, 0
        for i in range(size):
            z[i] += step
            minor = sigmoid_of(-fabs(z[i]))
            chances[i] = -max(minor, TINY) if z[i] > 0 else minor
        for i in range(size):
            excess += p_of(chances[i])
            variance += p_of(chances[i]) * q_of(chances[i])
        if not fabs(excess) > CENTRED:
            break
        lowest, highest = lowest if excess > 0 else 0, 0 if excess > 0 else highest
        step = -excess / variance
        if not lowest / 2 <= step <= highest / 2:
            step = (lowest + highest) / 2


cdef double mix(const double* chances, Index size, Index n_events, Mixture* out) noexcept nogil:
    """Return P(S = m). The number of points is odd, so that q + p u is never zero."""
    cdef double variance = 0, total = 0, p, q, real, imaginary
    cdef Complex u
    cdef Index i, k, n_points = max(n_events, size - n_events) + 1
    for i in range(size):
        variance += p_of(chances[i]) * q_of(chances[i])
    cdef double reach = NEGLECTED / 3 + sqrt(NEGLECTED * (NEGLECTED / 9 + 2 * variance)) + 3
    n_points = (<Index>reach if reach < n_points else n_points) | 1
    out.count = 0
    for k in range(min(n_points // 2 + 1, MAX_FREQUENCIES)):
        u = root(k, n_points)
        out.cosines[k], out.sines[k] = u.real, u.imaginary
        if (variance - 1) * (1 - out.cosines[k]) > NEGLECTED:
            break
        u = root(k * n_events % n_points, n_points)
        out.real[k], out.imaginary[k] = (2 - (k == 0)) * u.real, -2 * u.imaginary
        out.count += 1
    for k in range(1, out.count):
        for i in range(size):
            p, q = p_of(chances[i]), q_of(chances[i])
            real, imaginary = q + p * out.cosines[k], p * out.sines[k]
            out.real[k], out.imaginary[k] = (
                out.real[k] * real - out.imaginary[k] * imaginary,
                out.real[k] * imaginary + out.imaginary[k] * real,
            )
    for k in range(out.count):
        total += out.real[k]
    for k in range(out.count):
        out.real[k], out.imaginary[k] = out.real[k] / total, out.imaginary[k] / total
    return total / n_points


cdef inline Complex excess_in_part(double chance, double cosine, double sine) noexcept nogil:
    """Of the probability in the part for u over p: p q (u - 1) / (q + p u)."""
    cdef double p = p_of(chance), q = q_of(chance)
    cdef double scale = p * q / ((q + p * cosine) * (q + p * cosine) + p * sine * p * sine)
    return Complex(scale * (p - q) * (1 - cosine), scale * sine)


cdef inline double deviate(double chance, const Mixture* mixture, Complex* out) noexcept nogil:
    """Write a row's probability in each part, less their mean. Return the mean of its variances."""
    cdef double p = p_of(chance), q = q_of(chance), real, imaginary, mean = 0, square = 0
    cdef Index k
    for k in range(mixture.count):
        out[k] = excess_in_part(chance, mixture.cosines[k], mixture.sines[k])
        real = mixture.real[k] * out[k].real - mixture.imaginary[k] * out[k].imaginary
        imaginary = mixture.real[k] * out[k].imaginary + mixture.imaginary[k] * out[k].real
        mean += real
        square += real * out[k].real - imaginary * out[k].imaginary
    for k in range(mixture.count):
        out[k].real -= mean
    return p * q + (q - p) * mean - square


cdef void curve_several(
    Conditional family, Index s, double scale, Matrix moves, Matrix out
) noexcept nogil:
    """The covariance is the mean of the parts' own, plus that of their means."""
    cdef Index i, j, k, first = family.starts[s], column = 0, count
    cdef double weight = scale * weight_of(family, s), own, a, b
    cdef double[MAX_FREQUENCIES][PANEL] real, imaginary
    cdef const double* v
    cdef double* product
    cdef Mixture mixture
    cdef Complex[MAX_FREQUENCIES] parts
    mixture.count = 0
    if 0 < family.n_events[s] < moves.rows:
        mix(family.chances + first, moves.rows, family.n_events[s], &mixture)
    while column < moves.columns:
        count = min(PANEL, moves.columns - column)
        clear(real[0], mixture.count * PANEL)
        clear(imaginary[0], mixture.count * PANEL)
        for i in range(moves.rows):
            deviate(family.chances[first + i], &mixture, parts)
            v = row_of(moves, i) + column
            for k in range(mixture.count):
                a = mixture.real[k] * parts[k].real - mixture.imaginary[k] * parts[k].imaginary
                b = mixture.real[k] * parts[k].imaginary + mixture.imaginary[k] * parts[k].real
                for j in range(count):
                    real[k][j] += a * v[j]
                    imaginary[k][j] += b * v[j]
        for i in range(moves.rows):
            v, product = row_of(moves, i) + column, row_of(out, i) + column
            own = weight * deviate(family.chances[first + i], &mixture, parts)
            own += scale * family.floors[first + i]
            for j in range(count):
                product[j] = own * v[j]
            for k in range(mixture.count):
                a, b = weight * parts[k].real, weight * parts[k].imaginary
                for j in range(count):
                    product[j] += a * real[k][j] - b * imaginary[k][j]
        column += PANEL
