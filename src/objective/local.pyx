"""An objective whose rows are all in this process."""

cimport cython
cimport numpy as cnp
from libc.math cimport INFINITY, fabs

from ..design.design cimport MOST_CANCELLATION
from ..family.family cimport Family
from ..layout cimport Layout
from ..linalg.elementary cimport sigmoid_of
from ..linalg.products cimport Matrix, row_of, row_range
from ..linalg.vectors cimport MAX_BLOCK, add_scaled, clear
from ..platform cimport LANES
from ..runtime.memory cimport count_blocks, data_of, doubles_of, new_array
from ..runtime.team cimport Team
from .objective cimport DIAGONAL, FULL, MAX_OVERSTATEMENT, Audit, Request
from .sampling cimport Sampling, draw

cdef const double LEAST_CURVATURE = 1e-10  # see Family.least_curvature
cdef const double SAMPLE_MARGIN = 1.1  # a sample may be this much larger than is expected

# Speed
cdef const double PASS_COST = 200  # nanoseconds, beside its rows and parameters
cdef const double FAMILY_COST = 14  # for a register of predictors
cdef const double LEAST_YIELD = 0.01


cdef class DerivativePass(Pass):
    """The loss and its gradient or, if `product`, the Hessian times a vector."""

    cdef void respond(self, Index first, Matrix predictors, double* results) noexcept nogil:
        if self.product:
            self.family.apply_curvature(first, predictors)
        else:
            results[0] += self.family.evaluate(first, predictors)


@cython.final
cdef class LeveragePass(Pass):
    """Each row's leverage times (p - 1/2). Predictor 0 is the model's, and the rest are R x.

    The result counts the rows whose predictor z has a variance above 1 + |z|. Firth's likelihood
    may then have another mode that predicts them otherwise.
    """

    cdef Family family

    cdef void respond(self, Index first, Matrix predictors, double* results) noexcept nogil:
        cdef double[MAX_BLOCK] variance
        cdef double* z
        cdef Index i, k, n_uncertain = 0
        clear(variance, predictors.columns)
        for k in range(1, predictors.rows):
            z = row_of(predictors, k)
            for i in range(predictors.columns):
                variance[i] += z[i] * z[i]
        z = row_of(predictors, 0)
        for i in range(predictors.columns):
            n_uncertain += variance[i] > 1 + fabs(z[i])
            z[i] = variance[i] * (sigmoid_of(z[i]) - 0.5)
        self.family.apply_curvature(first, row_range(predictors, 0, 1))
        results[0] += n_uncertain


cdef class LocalObjective(Objective):
    """Takes over `design` and `family`. `centre` is an array, None for zero, or True to find one.

    With `exact`, the curvature is the true one even where a solver could not use it.
    """

    def __init__(
        self, Design design not None, Family family not None, centre, int n_threads,
        bint exact=False,
    ):
        if design.n_rows != family.n_rows:
            raise ValueError("the design and the family must have the same rows")
        self.design, self.family, self.team = design, family, Team(n_threads)
        self.finds_centre = centre is True
        design.use_centre(None if self.finds_centre else centre)
        family.least_curvature = 0 if exact else LEAST_CURVATURE
        self.layout = Layout(family.n_predictors, design.centre, family.n_own)
        self.n_levels, self.gram_places = design.n_levels, design.gram_places
        self.derivatives = DerivativePass(design, self.team)
        self.grams = CurvaturePass(design, family, self.team)
        self.audits = AuditPass(design, self.team)
        self.derivatives.family = self.audits.family = family
        with nogil:
            self.initialise()

    cdef int initialise(self) except -1 nogil:
        """Get ready for the rows that the design and the family now stand for."""
        cdef Index n = self.design.n_rows, n_predictors = self.layout.n_predictors
        self.design.prepare(self.family.weights, self.finds_centre)
        self.family.cache = self.reserve(&self.cache, n * n_predictors)
        self.total_weight = self.family.total_weight()
        self.costs.n_rows, self.costs.sampling_yield = n, 1
        self.costs.row = self.design.costs(n_predictors)
        self.costs.bytes = n * self.costs.row.bytes
        self.costs.gradient = PASS_COST + self.layout.size + n * (
            self.costs.row.products + FAMILY_COST * n_predictors / LANES
        )
        return self.derivatives.prepare(n_predictors, n_predictors, self.costs.gradient)

    cdef double evaluate(self, const double* w, double* gradient) except? -1 nogil:
        self.family.take_own(w + self.layout.own())
        return self.differentiate(False, w, self.family.offset, gradient)

    cdef int multiply(self, const double* v, double* out) except -1 nogil:
        self.differentiate(True, v, NULL, out)
        return 0

    cdef double differentiate(
        self, bint product, const double* w, const double* offset, double* out
    ) except? -1 nogil:
        """The loss and its gradient, or the Hessian times `w`. With no `w`, at the offset."""
        self.work.products += product
        self.work.passes += not product
        self.family.tails, self.derivatives.product = self.tails, product
        self.derivatives.offset, self.derivatives.n_offsets = offset, self.layout.n_predictors
        self.derivatives.run(w)
        return self.derivatives.collect(out)

    cdef int curvature(self, Request request, double* out) except -1 nogil:
        self.work.hessians += request.structure != DIAGONAL
        self.grams.run(request, self.costs.row, out)
        self.audits.remember()
        if request.structure == FULL and request.rows < INFINITY and self.family.n_terms > 1:
            self.costs.sampling_yield = max(LEAST_YIELD, min(1, self.grams.n_drawn / request.rows))
        return 0

    cdef int audit(self, const double* moves, bint aged, double light, Audit* out) except -1 nogil:
        self.audits.light, self.audits.aged = light, aged
        return self.audits.audit(moves, self.costs.gradient / 2, out)

    cdef int guard_against(self, const double* step) except -1 nogil:
        cdef Index n_predictors = self.layout.n_predictors
        if not self.design.shifted or self.layout.largest_centring_term(step) < MOST_CANCELLATION:
            return 0
        self.design.centre_outright()
        self.derivatives.prepare(n_predictors, n_predictors, self.costs.gradient)
        return 1

    cdef bint is_convex(self) noexcept nogil:
        return True

    cdef double add_log_det_gradient(self, const double* w_and_root, double* out) except -1 nogil:
        cdef Index size = self.layout.size
        if self.leverages is None:
            with gil:
                self.leverages = LeveragePass(self.design, self.team)
                (<LeveragePass>self.leverages).family = self.family
        self.leverages.offset, self.leverages.n_offsets = self.family.offset, 1
        self.leverages.prepare(size + 1, 1, self.costs.n_rows * self.costs.row.exact_gram)
        self.leverages.run(w_and_root)
        cdef double n_uncertain = self.leverages.collect(self.reserve(&self.leverage_sums, size))
        add_scaled(out, 1, self.leverage_sums.data, size)
        return n_uncertain

    cdef list partitions(self):
        return self.design.partitions()

    cdef bint has_rows(self) noexcept nogil:
        return True

    @property
    def row_costs(self):
        return self.costs.row

    def loss_gradient_at_predictors(self, predictors, own=None):
        """For half the work, when a few columns gave the linear predictors."""
        cdef Index size = self.family.n_rows * self.layout.n_predictors
        cdef const double* offset = doubles_of(predictors, size)
        gradient = new_array(self.layout.n_predictors, self.layout.width)
        cdef double* out = doubles_of(gradient, self.layout.size)
        cdef double loss
        if own is not None:
            self.family.take_own(doubles_of(own.ravel(), self.layout.n_own))
        with nogil:
            loss = self.differentiate(False, NULL, offset, out)
        return loss, gradient

    def sample(self, double wanted):
        """Draw about `wanted` rows, alike from each class (Fithian and Hastie 2014, section 2).

        Return their numbers, each one's probability, and the design's excerpt of them.
        """
        cdef Index block, first, count, drawn = 0, n = self.family.n_rows
        cdef Index most = <Index>(SAMPLE_MARGIN * (wanted + n / MAX_OVERSTATEMENT)) + 2 * MAX_BLOCK
        rows, probabilities = new_array(most, -1, cnp.NPY_INTP), new_array(most)
        cdef Index* row_out = <Index*>data_of(rows, most, cnp.NPY_INTP)
        cdef double* out = doubles_of(probabilities, most)
        cdef Sampling sampling = Sampling(self.family.n_classes / wanted, 1, self.design.run_bits())
        cdef double[MAX_BLOCK] shares
        with nogil:
            for block in range(count_blocks(n, MAX_BLOCK)):
                first = block * MAX_BLOCK
                count = min(MAX_BLOCK, n - first, most - drawn)
                self.family.class_shares(first, count, shares)
                drawn += draw(shares, first, count, sampling, row_out + drawn, out + drawn)
        return rows[:drawn], probabilities[:drawn], self.design.excerpt(row_out, drawn, self.team)
