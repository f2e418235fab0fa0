"""The passes of an ordinal fit, which also sum by class for the derivatives in its gaps.

The sums are kept for each cut. A gap moves every later cut, so its own are running totals of those.
"""

cimport cython
from libc.math cimport INFINITY

from ..design.design cimport MAX_SAMPLE, Design, Sample
from ..family.family cimport Family
from ..family.ordinal cimport UPPER, Ordinal
from ..linalg.products cimport Matrix, matrix, row_of
from ..linalg.vectors cimport add_scaled, clear, copy
from ..platform cimport LANES, Index
from ..runtime.memory cimport Buffer, round_up
from .audit cimport AuditPass
from .curvature cimport CurvaturePass
from .local cimport DerivativePass, LocalObjective
from .objective cimport DIAGONAL, MAX_OVERSTATEMENT, Audit, Request

# Speed
cdef const double SIDES_COST = 14, SCATTER_COST = 2  # nanoseconds for a register, and for a row


@cython.final
cdef class SidesPass(DerivativePass):
    cdef double* cuts  # of the vector that the Hessian multiplies
    cdef double* sums  # for each chunk, one for each code and side

    cdef void respond(self, Index first, Matrix predictors, double* results) noexcept nogil:
        cdef Index chunk = (results - self.results(0)) // self.workspace_each
        cdef double* sums = self.sums + chunk * slots_each(<Ordinal>self.family)
        if self.product:
            (<Ordinal>self.family).curve_sides(first, predictors, self.cuts, sums)
        else:
            results[0] += (<Ordinal>self.family).evaluate_sides(first, predictors, sums)


cdef inline Index slots_each(Ordinal family) noexcept nogil:
    return round_up(family.n_slots(), 16)


@cython.final
cdef class CutsPass(CurvaturePass):
    """From the same sample, the sum of weight * [1, x] over the sides at each cut but the first."""

    cdef Index length  # of that, or 1 if only the weights are wanted
    cdef Index sums_each
    cdef double* sums

    cdef void add_sample(self, Sample* sample, int chunk) noexcept nogil:
        add_cut_sums(self, <Ordinal>self.family, sample, self.sums + chunk * self.sums_each)
        CurvaturePass.add_sample(self, sample, chunk)


cdef void add_cut_sums(CutsPass task, Ordinal family, Sample* sample, double* sums) noexcept nogil:
    """After the sums comes room for a row of squares, and for a counting sort by class."""
    cdef Index[MAX_SAMPLE] rows
    cdef double[MAX_SAMPLE] upper, lower
    cdef double* squares = sums + family.n_own * task.length
    cdef Index* ends = <Index*>(squares + task.length)
    cdef Index i, k, row, place, first = 0
    cdef double share
    clear(<double*>ends, family.n_classes + 1)
    for i in range(sample.count):
        ends[family.label(sample.rows[i]) + 1] += 1
    for k in range(family.n_classes):
        ends[k + 1] += ends[k]
    for i in range(sample.count):
        row = sample.rows[i]
        place = ends[family.label(row)]
        ends[family.label(row)] += 1
        rows[place], upper[place], lower[place] = row, family.sides[0][row], family.sides[1][row]
        share = sample.weights[i] / (upper[place] + lower[place]) if sample.weights[i] else 0
        upper[place], lower[place] = upper[place] * share, lower[place] * share
    for k in range(family.n_classes):
        if ends[k] > first:
            add_rows(task, sums, k, rows + first, upper + first, ends[k] - first)
            add_rows(task, sums, k - 1, rows + first, lower + first, ends[k] - first)
        first = ends[k]


cdef inline void add_rows(
    CutsPass task, double* sums, Index cut, Index* rows, double* weights, Index count
) noexcept nogil:
    cdef Sample sample = Sample(rows, weights, count, False, NULL)
    cdef double* out = sums + (cut - 1) * task.length
    cdef Index i
    if 0 < cut <= task.family.n_own:
        for i in range(count):
            out[0] += weights[i]
        if task.length > 1:
            task.design.add_moments(&sample, out + 1, sums + task.family.n_own * task.length)


@cython.final
cdef class Sides(Family):
    """Just enough of a family for an audit: each side is a predictor, and one left out is heavy."""

    cdef Ordinal whole

    def __init__(self, Ordinal whole):
        self.whole, self.weights = whole, whole.weights
        self.n_rows, self.n_predictors = whole.n_rows, 2

    cdef void irls_weights(self, Index k, Index first, Index count, double* out) noexcept nogil:
        cdef const int* codes = self.whole.codes + first
        cdef const double* irls = self.whole.sides[k] + first
        cdef int end = self.whole.n_classes - 1 if k == UPPER else 0
        cdef Index i
        for i in range(count):
            out[i] = INFINITY if codes[i] == end else irls[i]
        for i in range(count if self.whole.has_open_sides else 0):
            out[i] = INFINITY if self.whole.threshold(codes[i], k) < 0 else out[i]


@cython.final
cdef class SidesAudit(AuditPass):
    cdef Ordinal whole
    cdef double* cuts  # for each move

    cdef void respond(self, Index first, Matrix predictors, double* results) noexcept nogil:
        cdef const double* cuts
        cdef Index i, k
        for k in range(predictors.rows):
            cuts = self.cuts + k // 2 * self.whole.n_slots() + k % 2
            for i in range(predictors.columns):
                row_of(predictors, k)[i] -= cuts[2 * self.whole.codes[first + i]]
        AuditPass.respond(self, first, predictors, results)


@cython.final
cdef class OrdinalObjective(LocalObjective):
    """Its loss is infinite where the cuts are out of order."""

    cdef Ordinal ordinal
    cdef double* barrier  # its curvature in each gap, when the Hessian was last taken
    cdef Buffer sums, inner

    def __init__(self, Design design, Ordinal family not None, centre, n_threads, exact=False):
        LocalObjective.__init__(self, design, family, centre, n_threads, exact)
        cdef SidesPass derivatives = SidesPass(design, self.team)
        cdef SidesAudit audits = SidesAudit(design, self.team)
        self.ordinal = derivatives.family = audits.whole = family
        derivatives.cuts = audits.cuts = self.allocate(3 * family.n_slots())
        audits.family, self.barrier = Sides(family), self.allocate(family.n_classes)
        clear(self.barrier, family.n_classes)
        self.derivatives, self.audits = derivatives, audits
        self.grams, self.n_levels = CutsPass(design, family, self.team), 0
        self.costs.gradient += design.n_rows * (SIDES_COST / LANES + SCATTER_COST)
        self.costs.row.gram += 2 * self.costs.row.moments
        self.costs.row.exact_gram += 2 * self.costs.row.moments
        derivatives.prepare(1, 1, self.costs.gradient)

    cdef double differentiate(
        self, bint product, const double* w, const double* offset, double* out
    ) except? -1 nogil:
        cdef Index j, own = self.layout.own(), each = slots_each(self.ordinal)
        cdef int chunk, n_chunks = self.derivatives.n_chunks
        cdef double* sums = self.reserve(&self.sums, n_chunks * each)
        if not (product or self.ordinal.is_feasible()):
            clear(out, self.layout.size)
            return INFINITY
        if product:
            self.ordinal.write_cuts(w + own, (<SidesPass>self.derivatives).cuts)
        clear(sums, n_chunks * each)
        (<SidesPass>self.derivatives).sums = sums
        cdef double loss = LocalObjective.differentiate(self, product, w, offset, out)
        for chunk in range(1, n_chunks):
            add_scaled(sums, 1, sums + chunk * each, each)
        self.ordinal.fold(sums, out + own)
        if not product:
            return loss + self.ordinal.add_barrier(out + own)
        for j in range(self.layout.n_own):
            out[own + j] += self.ordinal.barrier_curvature(j) * w[own + j]
        return 0

    cdef int curvature(self, Request request, double* out) except -1 nogil:
        cdef Index i, j, own = self.layout.own(), size = self.layout.size
        cdef bint full = request.structure != DIAGONAL
        cdef Index height = own if full else 2
        cdef double* inner = self.reserve(&self.inner, height * own)
        cdef Matrix later = matrix(sum_later_cuts(self, request, inner), 0, 0, own if full else 1)
        cdef Matrix hessian = matrix(out, size, size, size)
        cdef double* row
        for i in range(height):
            copy(row_of(hessian, i), inner + i * own, own)
        for j in range(self.layout.n_own):
            self.barrier[j], row = self.ordinal.barrier_curvature(j), row_of(hessian, own + j)
            if not full:
                out[own + j] = -row_of(later, j)[0]
                out[size + own + j] = row_of(later, j)[0] + self.barrier[j]
                continue
            for i in range(own):
                row[i] = row_of(hessian, i)[own + j] = -row_of(later, j)[i]
            for i in range(self.layout.n_own):
                row[own + i] = row_of(later, max(i, j))[0]
            row[own + j] += self.barrier[j]
        return 0

    cdef int audit(self, const double* moves, bint aged, double light, Audit* out) except -1 nogil:
        cdef Index j, k, own = self.layout.own(), size = self.layout.size
        cdef double* both = self.reserve(&self.inner, 6 * own)
        cdef double* cuts = (<SidesAudit>self.audits).cuts
        for k in range(3 if aged else 1):
            copy(both + 2 * k * own, moves + k * size, own)
            copy(both + (2 * k + 1) * own, moves + k * size, own)
            self.ordinal.write_cuts(moves + k * size + own, cuts + k * self.ordinal.n_slots())
        LocalObjective.audit(self, both, aged, light, out)
        for j in range(self.layout.n_own if aged else 0):
            if self.barrier[j] > MAX_OVERSTATEMENT * self.ordinal.barrier_curvature(j):
                out.lost += self.barrier[j] * moves[2 * size + own + j] ** 2
        return 0


cdef double* sum_later_cuts(
    OrdinalObjective self, Request request, double* inner
) except NULL nogil:
    """Write the curvature in the intercept and slopes. Return each gap's sums over its sides."""
    cdef Index j, n_own = self.layout.n_own
    cdef Index length = 1 if request.structure == DIAGONAL else self.layout.own()
    cdef Index each = round_up((n_own + 1) * length + n_own + 3, 16)
    cdef int chunk, most = self.team.chunks_for(INFINITY)
    cdef Matrix sums = matrix(self.reserve(&self.sums, most * each), n_own, length, length)
    clear(row_of(sums, 0), most * each)
    (<CutsPass>self.grams).length, (<CutsPass>self.grams).sums_each = length, each
    (<CutsPass>self.grams).sums = row_of(sums, 0)
    LocalObjective.curvature(self, request, inner)
    for chunk in range(1, self.grams.n_chunks):
        add_scaled(row_of(sums, 0), 1, row_of(sums, 0) + chunk * each, n_own * length)
    for j in range(n_own - 1, 0, -1):
        add_scaled(row_of(sums, j - 1), 1, row_of(sums, j), length)
    return row_of(sums, 0)
