# An objective whose rows are all in this process.

from libc.math cimport fabs

cdef double LEAST_CURVATURE = 1e-10  # see Family.least_curvature


cdef class LocalObjective(Objective):
    """Takes over `design` and `family`. `centre` is an array, None for zero, or True to find one.

    With `exact`, the curvature is the true one even where a solver could not use it.
    """

    cdef Design design
    cdef Family family
    cdef DerivativePass derivatives
    cdef CurvaturePass grams
    cdef AuditPass audits
    cdef FirthPass leverages
    cdef bint finds_centre
    cdef Buffer cache

    def __init__(
        self, Design design not None, Family family not None, centre, int n_threads,
        bint exact=False,
    ):
        if design.n_rows != family.n_rows:
            raise ValueError("the design and the family must have the same rows")
        self.design, self.family = design, family
        self.finds_centre = centre is True
        design.use_centre(None if self.finds_centre else centre)
        family.least_curvature = 0 if exact else LEAST_CURVATURE
        self.set_up(family.n_scores, design.centre, Team(n_threads))
        self.derivatives, self.grams = DerivativePass(), CurvaturePass()
        self.audits, self.leverages = AuditPass(), FirthPass()
        self.derivatives.team = self.grams.team = self.audits.team = self.leverages.team = self.team
        self.derivatives.design = self.grams.design = design
        self.audits.design = self.leverages.design = design
        self.derivatives.family = self.grams.family = family
        self.audits.family = self.leverages.family = family
        with nogil:
            self.take_stock()

    cdef int take_stock(self) except -1 nogil:
        """Get ready for the rows that the design and the family now stand for."""
        cdef Index n = self.design.n_rows
        self.design.settle(self.family.weights, self.finds_centre)
        self.family.cache = reserve(self, &self.cache, n * self.n_scores)
        self.total_weight = self.family.total_weight()
        self.costs.n_rows, self.costs.uptake = n, 1
        self.costs.row = self.design.costs(self.n_scores)
        self.costs.bytes = n * self.costs.row.bytes
        self.costs.gradient = (
            200 + self.size + n * (self.costs.row.products + 14.0 * self.n_scores / LANES)
        )
        return self.derivatives.prepare(self.n_scores, self.n_scores, self.costs.gradient)

    @property
    def row_costs(self):
        return self.costs.row

    cdef double evaluate(self, const double* w, double* gradient) except? -1 nogil:
        return self.evaluate_with(w, self.family.offset, gradient)

    cdef double evaluate_with(
        self, const double* w, const double* offset, double* gradient
    ) except? -1 nogil:
        self.work.passes += 1
        self.family.damping, self.derivatives.product = self.damping, False
        self.derivatives.offset = offset
        self.derivatives.n_offsets = self.n_scores
        self.derivatives.run(w)
        return self.derivatives.collect(gradient)

    cdef int multiply(self, const double* v, double* out) except -1 nogil:
        self.work.products += 1
        self.derivatives.product = True
        self.derivatives.offset = NULL
        self.derivatives.run(v)
        self.derivatives.collect(out)
        return 0

    cdef int curvature(self, Request request, double* out) except -1 nogil:
        self.work.hessians += request.detail != MOMENTS
        self.grams.run(request, self.costs.row, out)
        if request.detail == FULL and request.rows < INFINITY and self.n_scores > 1:
            self.costs.uptake = max(0.01, min(1.0, self.grams.n_drawn / request.rows))
        return 0

    cdef int audit(self, const double* moves, bint aged, double faint, Audit* out) except -1 nogil:
        cdef Audit* own
        cdef int part
        out[0] = Audit(0, 0, 0)
        self.audits.faint, self.audits.aged = faint, aged
        self.audits.prepare((3 if aged else 1) * self.n_scores, 0, self.costs.gradient / 2)
        if self.n_scores == 1:  # faint rows are then few, and far apart
            self.audits.block_rows = 8
        self.audits.run(moves)
        for part in range(self.audits.parts):
            own = <Audit*>self.audits.result(part)
            out.drift, out.reach = max(out.drift, own.drift), max(out.reach, own.reach)
            out.lost += own.lost
        return 0

    cdef bint is_local(self) noexcept nogil:
        return True

    cdef double null_loss(self) noexcept nogil:
        return self.family.null_loss()

    cdef double add_firth_gradient(self, const double* w_and_root, double* out) except -1 nogil:
        cdef Buffer* sums = &self.leverages.sums
        self.leverages.offset = self.family.offset
        self.leverages.n_offsets = 1
        self.leverages.prepare(self.size + 1, 1, self.costs.n_rows * self.costs.row.exact_gram)
        self.leverages.run(w_and_root)
        cdef double n_loose = self.leverages.collect(reserve(self, sums, self.size))
        add_scaled(out, 1, sums.data, self.size)
        return n_loose

    cdef int guard_against(self, const double* step) except -1 nogil:
        cdef double most = 0
        cdef Index j, k
        for k in range(self.n_scores if self.design.shifted else 0):
            for j in range(1, self.width):
                most = max(most, fabs(step[k * self.width + j] * self.centres[j - 1]))
        if most < FAR:
            return 0
        self.design.centre_outright()
        self.derivatives.prepare(self.n_scores, self.n_scores, self.costs.gradient)
        return 1

    cdef double null_score(self, Index k) noexcept nogil:
        return self.family.null_score(k)

    def loss_gradient_at_scores(self, scores):
        """For half the work, when a few columns gave the scores."""
        cdef const double* offset = doubles_of(scores, self.family.n_rows * self.n_scores)
        gradient = new_array(self.n_scores, self.width)
        cdef double* out = doubles_of(gradient, self.size)
        cdef double loss
        with nogil:
            loss = self.evaluate_with(NULL, offset, out)
        return loss, gradient

    def sample(self, double wanted):
        """Draw about `wanted` rows, alike from each class.

        Return their numbers, each one's chance and, if X is dense, their values less the centre.
        """
        cdef Index first, count, drawn = 0, n = self.family.n_rows
        cdef Index room = <Index>(1.1 * (wanted + n / MAX_INFLATION)) + 2 * MAX_BLOCK
        rows, chances = new_array(room, -1, cnp.NPY_INTP), new_array(room)
        cdef Index* row_out = <Index*>data_of(rows, room, cnp.NPY_INTP)
        cdef double* chance_out = doubles_of(chances, room)
        cdef Lottery lottery = Lottery(self.family.n_classes / wanted, 1, self.design.run_bits())
        cdef double[MAX_BLOCK] rarity
        with nogil:
            for first from 0 <= first < n by MAX_BLOCK:
                count = min(MAX_BLOCK, n - first, room - drawn)
                self.family.rarity(first, count, rarity)
                drawn += draw(rarity, first, count, lottery, row_out + drawn, chance_out + drawn)
        values = None
        if isinstance(self.design, DenseDesign):
            values = excerpt(self.design, row_out, drawn, self.team)
        return rows[:drawn], chances[:drawn], values
