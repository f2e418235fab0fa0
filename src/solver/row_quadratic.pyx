"""The model with the Hessian left as the rows' curvature, and known only by its products.

Conjugate gradients run on the free set and the KKT violators, as in Keskar and others (2016, A
second-order method for convex l1-regularized optimization with active-set prediction). They start
again once most of what is left to gain lies off that set, as in Dostal's (1997) proportioning.
"""

cimport cython
from libc.math cimport INFINITY

from ..family.family cimport Family
from ..hessian.diagonal cimport DiagonalHessian
from ..hessian.hessian cimport DIAGONAL_DISTRUST
from ..linalg.vectors cimport MAX_BLOCK, add_scaled, clear, combine, copy, dot, multiply_each
from ..objective.objective cimport DIAGONAL, MAX_OVERSTATEMENT, Request
from ..objective.problem cimport Point, Problem
from ..objective.surrogate cimport Surrogate, surrogate_for
from ..platform cimport Index
from ..runtime.memory cimport Buffer, count_blocks
from .quadratic cimport Quadratic
from .schedule cimport Schedule

# Correctness. What is left is measured by the proximal gradient step's squared length. A gain that
# may end the fit is reported only once that has fallen to this share of what it was, and of
# twice the gain. Columns with a common factor have a stiff direction that dominates the former.
cdef const double NEAR_AIM = 5e-3
# A product may come from a copy of X with 8 significant bits. Its errors add about 3e-6 of the
# curvature that the columns have apart, so it is believed only if it shows a hundred times that.
cdef const double LEAST_ROUGH_CURVATURE = 3e-4
cdef const double MOST_DRIFT = 2  # of any IRLS weight, and so of the diagonal, before it is retaken
cdef const double LEAST_SQUARES = 1e-20, MOST_SQUARES = 1e20  # of a column; safe in float32

# Speed. Farther off, the share is FORCING * gain / objective, since the model is no better than
# that, or AIM_FORCING * aim / gain, which leaves the next step to be the last.
cdef const double FORCING = 4, LOOSEST = 0.1, AIM_FORCING = 0.1
cdef const double PROPORTION = 3  # of all that is left, to what is left on the free set
cdef const double MOST_SPILL = 0.05  # of the gain; columns that nearly cancel make it cost far more
cdef const double STIFF = 3, TRIFLING = 0.01  # times the spill, and times the gain
cdef enum:
    FIRST_LIMIT = 80  # products for a model,
    LIMIT_GROWTH = 2  # and one more for this many spent on earlier ones
    LAST_LIMIT = 1000
    MOST_CORRECTIONS = 4


@cython.final
cdef class RowQuadratic(Quadratic):
    cdef DiagonalHessian diagonal
    cdef Buffer weights, new_weights
    cdef Surrogate coarse
    cdef bint suits_single
    cdef double* face  # w, but with the violators at their proximal point
    cdef double* residual  # the gradient on the free set, after `newton`
    cdef double* search
    cdef double* product
    cdef double* ahead  # w + newton
    cdef double* saved  # w and its gradient
    cdef double scale, aim, gain
    cdef double first_left
    cdef Index n_products, limit

    def __cinit__(self, Problem problem, Schedule schedule):
        self.diagonal = DiagonalHessian(problem)
        self.means, self.face = self.diagonal.means, self.allocate(7 * self.size)
        self.residual, self.search = self.face + self.size, self.face + 2 * self.size
        self.product, self.ahead = self.face + 3 * self.size, self.face + 4 * self.size
        self.saved = self.face + 5 * self.size

    cdef int update(self, Request request, double scale) except -1 nogil:
        cdef Index j
        if self.weights_hold():
            return 0
        self.schedule.charge(self.problem.objective.costs.gradient)
        self.diagonal.update(Request(DIAGONAL, INFINITY, False, False), scale)
        self.suits_single = True
        for j in range(self.size):
            self.suits_single &= LEAST_SQUARES < (self.diagonal.variances[j] or 1) < MOST_SQUARES
        return 0

    cdef int weights_hold(self) except -1 nogil:
        """Whether each IRLS weight is near that behind the diagonal. If not, remember them anew."""
        if not self.problem.objective.has_rows():
            return False
        cdef Index i, size = self.problem.objective.family.n_rows * self.problem.layout.n_predictors
        cdef Index n_moved = self.weights.data == NULL
        cdef double* then = self.reserve(&self.weights, size)
        cdef double* now = self.reserve(&self.new_weights, size)
        write_weights(self.problem.objective.family, now)
        for i in range(0 if n_moved else size):
            n_moved += (then[i] > MOST_DRIFT * now[i]) | (now[i] > MOST_DRIFT * then[i])
        if n_moved:
            self.weights, self.new_weights = self.new_weights, self.weights
        return n_moved == 0

    cdef double bound(self, Point* here, double decrement) noexcept nogil:
        """Conjugate gradients may miss a flat direction, so the KKT conditions must nearly hold.

        A violation v counts for v^2 / (2 ridge), as in the duality gap of an equivalent ridge.
        """
        cdef double* ridges = self.image
        cdef double total = 0, ridge
        cdef Index column, j, k
        self.penalty.find_equivalent_ridges(here.w, decrement, ridges)
        self.centre(here.gradient, self.slopes)
        self.penalty.find_violations(here.w, self.slopes)
        for k in range(self.problem.layout.n_predictors):
            for column in range(self.problem.layout.n_columns):
                j = self.problem.layout.slope(k, column)
                ridge = ridges[j] or self.diagonal.variances[j] / DIAGONAL_DISTRUST
                total += self.slopes[j] ** 2 / (2 * ridge) if ridge > 0 else 0
        return max(MAX_OVERSTATEMENT * decrement, total)

    cdef int multiply(self, const double* v, double* out) except -1 nogil:
        self.problem.objective.team.check_signals()
        if self.n_products == 0:
            self.make_copy(out)
        self.n_products += 1
        if self.coarse is None or not self.suits_single or not self.multiply_roughly(v, out):
            self.problem.multiply(v, out)
        return 0

    cdef int make_copy(self, double* spare) except -1 nogil:
        with gil:
            self.coarse = surrogate_for(self.problem.objective)
        if self.coarse is not None:
            self.coarse.evaluate(self.origin, spare)
        return 0

    cdef int multiply_roughly(self, const double* v, double* out) except -1 nogil:
        """Return whether the product is to be believed."""
        cdef const double* variances = self.diagonal.variances
        cdef double apart = 0
        cdef Index j, k, first
        self.coarse.multiply(v, out)
        self.penalty.add_ridge(v, out)
        for k in range(self.problem.layout.n_predictors):
            first = self.problem.layout.intercept(k)
            for j in range(first, first + self.problem.layout.width):
                apart += (variances[j] + variances[first] * self.means[j] ** 2) * v[j] * v[j]
        return LEAST_ROUGH_CURVATURE * apart < dot(v, out, self.size) < INFINITY

    cdef double minimise(self, double scale, double target, double aim) except? -1 nogil:
        cdef double gain
        combine(self.curvatures, 1, self.diagonal.variances, 1, self.penalty.l2, self.size)
        self.scale, self.aim, self.gain = scale, aim, 0
        self.limit = self.n_products + min(
            FIRST_LIMIT + self.n_products // LIMIT_GROWTH, LAST_LIMIT
        )
        self.first_left = self.measure_left(self.w, self.gradient)
        while True:
            gain = self.take_newton_step() or self.take_proximal_step()
            if not self.penalty.separable:
                gain += self.drop_vanishing()
            self.gain += gain + self.problem.symmetry.least_lasso(self.w)
            if gain == 0 or self.is_done(self.measure_left(self.w, self.gradient), self.gain):
                return self.gain

    cdef bint is_done(self, double left, double gain) noexcept nogil:
        cdef double share = max(
            min(LOOSEST, FORCING * gain / self.scale), min(NEAR_AIM, AIM_FORCING * self.aim / gain)
        )
        return not left > share * min(self.first_left, 2 * gain) or self.n_products >= self.limit

    cdef double measure_left(self, const double* w, const double* gradient) noexcept nogil:
        """The proximal gradient step's squared length, under the diagonal. It goes in `move`."""
        self.centre(gradient, self.slopes)
        self.penalty.shrink(w, self.slopes, self.curvatures, self.move)
        add_scaled(self.move, -1, w, self.size)
        copy(self.slopes, self.move, self.size)
        multiply_each(self.slopes, self.curvatures, self.size)
        return dot(self.slopes, self.move, self.size)

    cdef double take_newton_step(self) except? -1 nogil:
        """From a point that has just been measured. Return the gain."""
        cdef double gain, hoped = self.iterate(True, MOST_SPILL)
        cdef bint whole
        if self.measure_spill() == 0:
            copy(self.move, self.newton, self.size)
            return self.take_move() or self.take_projected_step(self.face, &whole)
        copy(self.saved, self.w, 2 * self.size)
        gain = self.project_and_correct(hoped)
        if gain > 0:
            return gain
        copy(self.w, self.saved, 2 * self.size)
        self.measure_left(self.w, self.gradient)
        self.iterate(True, 0)
        return self.take_projected_step(self.face, &whole)

    cdef double project_and_correct(self, double hoped) except? -1 nogil:
        """Stop `newton` at its breakpoints even if that loses, and return the gain.

        Among correlated columns it may lose much, which those still free can soon win back. Until
        they have, the KKT violations mean little.
        """
        cdef double spill, gain, total = 0
        cdef int correction
        for correction in range(MOST_CORRECTIONS + 1):
            if correction:
                hoped = self.iterate(False, MOST_SPILL)
            spill = self.measure_spill()
            self.penalty.stop_at_breakpoints(self.face, self.w, 1, self.newton, self.move)
            if spill:
                self.multiply(self.move, self.image)
            gain = self.gain_of_move()
            self.make_move()
            total += gain
            if total > 0 and hoped - gain < STIFF * spill + TRIFLING * total:
                break
        return total

    cdef double iterate(self, bint admits, double most_spill) except? -1 nogil:
        """Approach Newton's step in `newton`, with the Hessian times that in `image`, and return
        what it would gain without breakpoints. If it `admits` violators, w must just have been
        measured.
        """
        cdef Index j
        self.penalty.find_free_set(self.w, self.gradient, self.free_set, self.residual)
        copy(self.face, self.w, self.size)
        if admits:
            for j in range(self.size):
                self.face[j] += (1 - self.free_set[j]) * self.move[j]
            self.penalty.find_free_set(self.face, self.gradient, self.free_set, self.residual)
        cdef double norm = self.precondition(), previous = INFINITY, gain = 0
        cdef double length, curvature, left
        clear(self.newton, self.size)
        clear(self.image, self.size)
        clear(self.search, self.size)
        while norm > 0:
            combine(self.search, norm / previous, self.search, -1, self.slopes, self.size)
            self.multiply(self.search, self.product)
            copy(self.slopes, self.product, self.size)
            multiply_each(self.slopes, self.free_set, self.size)
            self.penalty.add_curvature(self.search, self.slopes)
            curvature = dot(self.search, self.slopes, self.size)
            if not curvature > 0:  # lost in rounding error
                break
            length, previous = norm / curvature, norm
            gain += length * norm / 2
            add_scaled(self.newton, length, self.search, self.size)
            add_scaled(self.image, length, self.product, self.size)
            add_scaled(self.residual, length, self.slopes, self.size)
            combine(self.ahead, 1, self.w, 1, self.newton, self.size)
            combine(self.product, 1, self.gradient, 1, self.image, self.size)
            left = self.measure_left(self.ahead, self.product)
            norm = self.precondition()
            if left > PROPORTION * norm or self.is_done(left, self.gain + gain):
                break
            if self.measure_spill() > most_spill * gain:
                break
        return gain

    cdef double measure_spill(self) noexcept nogil:
        """What it would cost, by the diagonal, to stop `newton` at its breakpoints."""
        self.penalty.stop_at_breakpoints(self.face, self.w, 1, self.newton, self.move)
        add_scaled(self.move, -1, self.newton, self.size)
        multiply_each(self.move, self.move, self.size)
        return dot(self.move, self.curvatures, self.size) / 2

    cdef double precondition(self) noexcept nogil:
        """Divide `residual` by the diagonal, into `slopes`, and return their product."""
        self.centre(self.residual, self.slopes)
        self.penalty.divide_by_curvature(self.curvatures, self.slopes)
        multiply_each(self.slopes, self.free_set, self.size)
        self.follow_with_intercepts(self.slopes)
        self.problem.symmetry.least_ridge(self.slopes)
        return dot(self.residual, self.slopes, self.size)


cdef void write_weights(Family family, double* out) noexcept nogil:
    cdef Index k, block, first, n = family.n_rows
    for k in range(family.n_predictors):
        for block in range(count_blocks(n, MAX_BLOCK)):
            first = block * MAX_BLOCK
            family.irls_weights(k, first, min(MAX_BLOCK, n - first), out + k * n + first)
