"""Factors of the full Hessian, or of each predictor's block, over the free parameters."""

cimport cython
from libc.math cimport sqrt

from ..linalg.cholesky cimport (
    DEPENDENT, DRIFT_PER_ROW, Factor, Solves, factor_workspace, place_factor, solve_factored,
    solve_upper,
)
from ..linalg.products cimport Matrix, column_range, row_of, row_range
from ..linalg.vectors cimport add_scaled, clear, dot
from ..objective.objective cimport FULL, MAX_OVERSTATEMENT, Request
from ..objective.problem cimport Problem
from ..platform cimport Index
from ..runtime.memory cimport Buffer, count_blocks
from ..runtime.team cimport Task
from .hessian cimport EPSILON, SOUND, Flaw, Hessian, find_flaw, random_sign
from .refinement cimport RefinedCholesky

cdef const double RANK_MARGIN = 1e3  # pivots this far above rounding error prove full rank

cdef const double SOLVE_COST = 0.5  # nanoseconds for each entry
cdef enum:
    ROWS_PER_CHECK = 256  # for signals
    PANEL = 128  # rows of a factor that are solved for on one thread, between products on all
    LARGE = 5 * PANEL


@cython.final
cdef class PanelSolve(Task):
    """One solve with a large factor that has lost no pivot."""

    cdef Matrix beyond  # the panel's rows, right of its triangle
    cdef double* own  # the panel's part of the vector, which the rest follows
    cdef bint forward

    cdef void run(self, Factor* factor, double* x) noexcept nogil:
        cdef Index j, panel, count, n_panels = count_blocks(factor.upper.rows, PANEL)
        cdef Factor triangle
        for panel in range(n_panels):
            triangle = self.take_panel(factor, x, panel * PANEL, True)
            for j in range(triangle.upper.rows):
                self.own[j] *= triangle.inverse_pivots[j]
                count = triangle.upper.rows - j - 1
                add_scaled(self.own + j + 1, -self.own[j], row_of(triangle.upper, j) + j + 1, count)
            self.team.run_whole(self)
        for panel in range(n_panels - 1, -1, -1):
            triangle = self.take_panel(factor, x, panel * PANEL, False)
            self.team.run_whole(self)
            solve_upper(&triangle, self.own, triangle.upper.rows)

    cdef Factor take_panel(
        self, Factor* factor, double* x, Index first, bint forward
    ) noexcept nogil:
        """Return the factor of its triangle."""
        cdef Index count = min(PANEL, factor.upper.rows - first), end = first + count
        cdef Matrix rows = row_range(factor.upper, first, count)
        cdef Factor triangle = factor[0]
        self.beyond = column_range(rows, end, rows.columns - end)
        self.own, self.forward = x + first, forward
        self.n_chunks = self.team.chunks_for(SOLVE_COST * count * self.beyond.columns)
        triangle.upper = column_range(rows, first, count)
        triangle.inverse_pivots += first
        return triangle

    cdef void work(self, int chunk) noexcept nogil:
        cdef Index j, size = self.beyond.columns if self.forward else self.beyond.rows
        cdef Index first = self.boundary(chunk, size), last = self.boundary(chunk + 1, size)
        cdef double* rest = self.own + self.beyond.rows
        if self.forward:
            for j in range(self.beyond.rows):
                add_scaled(rest + first, -self.own[j], row_of(self.beyond, j) + first, last - first)
        else:
            for j in range(first, last):
                self.own[j] -= dot(row_of(self.beyond, j), rest, self.beyond.columns)


@cython.final
cdef class CholeskyHessian(Hessian):
    cdef RefinedCholesky cholesky
    cdef Solves solves
    cdef PanelSolve panels
    cdef Index n_blocks, order
    cdef Factor* factors
    cdef Index* members  # the parameter behind each column of each factor, `order` places apart
    cdef double* work
    cdef Buffer workspace

    def __cinit__(self, Problem problem):
        cdef Index size = problem.size, most_blocks = problem.layout.n_predictors
        self.cholesky = RefinedCholesky(problem)
        self.cholesky.shares_moves = True
        self.solves = Solves(problem.objective.team) if most_blocks > 1 else None
        if size > LARGE:
            self.panels = PanelSolve()
            self.panels.team = problem.objective.team
        self.work = self.allocate(2 * size + most_blocks * sizeof(Factor) // sizeof(double))
        self.members = <Index*>(self.work + size)
        self.factors = <Factor*>(self.work + 2 * size)

    cdef int update(self, Request request, double scale) except -1 nogil:
        cdef const double* hessian = self.fetch(request)
        cdef bint full = request.structure == FULL
        cdef Flaw flaw = SOUND
        cdef Index block
        self.n_blocks = 1 if full else self.problem.layout.n_predictors
        self.order = self.problem.size // self.n_blocks
        self.solve_cost = SOLVE_COST * self.problem.size * self.order
        self.reserve(&self.workspace, self.n_blocks * factor_workspace(self.order))
        if full:
            self.problem.symmetry.choose_reference(hessian)
        for block in range(self.n_blocks):
            self.assemble(block, hessian + block * self.order * self.order, full)
            self.cholesky.factorise_hessian(
                &self.factors[block], self.members + block * self.order, request.refined, scale
            )
            flaw = flaw or find_flaw(&self.factors[block], request.single)
        self.full_rank = full and not flaw and self.factors.least_sound_pivot > max(
            RANK_MARGIN * DEPENDENT, DRIFT_PER_ROW * self.problem.objective.costs.n_rows
        )
        return flaw

    cdef int assemble(self, Index block, const double* hessian, bint full) except -1 nogil:
        """Add the ridge, and leave out what is frozen and, of a full Hessian, the reference."""
        cdef Index a, b, j, count = 0, start = block * self.order
        cdef Index* members = self.members + start
        cdef Index* places = <Index*>self.work
        cdef double* row
        for j in range(self.order):
            if self.problem.penalty.free[start + j] and not (
                full and self.problem.symmetry.is_reference(j)
            ):
                members[count], places[j] = j, count
                count += 1
        self.factors[block] = place_factor(
            self.workspace.data + block * factor_workspace(self.order), count
        )
        for a in range(count):
            j = members[a]
            row = row_of(self.factors[block].upper, a)
            for b in range(a, count):
                row[b] = hessian[j * self.order + members[b]]
            self.factors[block].ridges[a] = self.problem.penalty.l2[start + j]
            row[a] += self.factors[block].ridges[a]
            if full:
                self.problem.symmetry.correct_ridge(j, places, row)
            if a % ROWS_PER_CHECK == ROWS_PER_CHECK - 1:
                self.problem.objective.team.check_signals()
        return 0

    cdef bint solve(self, const double* gradient, double* out) noexcept nogil:
        cdef Index a, block, start
        cdef bint unreliable = False
        for block in range(self.n_blocks):
            start = block * self.order
            for a in range(start, start + self.factors[block].upper.rows):
                self.work[a] = gradient[start + self.members[a]]
        if self.n_blocks == 1 and self.panels is not None and not self.factors.has_lost_pivot:
            self.panels.run(self.factors, self.work)
        elif self.n_blocks == 1:
            unreliable = solve_factored(self.factors, self.work)
        else:
            self.solves.run(self.factors, self.n_blocks, self.problem.layout.rows(self.work))
        self.scatter_work(out)
        self.problem.symmetry.least_ridge(out)
        return unreliable

    cdef void scatter_work(self, double* out) noexcept nogil:
        """From the factors' order to the parameters'."""
        cdef Index a, block, start
        clear(out, self.problem.size)
        for block in range(self.n_blocks):
            start = block * self.order
            for a in range(start, start + self.factors[block].upper.rows):
                out[start + self.members[a]] = self.work[a]

    cdef double bound(self, const double* gradient, double decrement) noexcept nogil:
        if self.n_blocks == 1:
            return MAX_OVERSTATEMENT * decrement
        return Hessian.bound(self, gradient, decrement)

    cdef double duality_gap(self, const double* gradient, double bound) noexcept nogil:
        return max(self.problem.penalty.ridge_bound(gradient), bound)

    cdef double rounding(self, const double* w) noexcept nogil:
        cdef double total = 0
        cdef Index a
        if self.n_blocks == 1:
            for a in range(self.factors.upper.rows):
                total += (w[self.members[a]] * self.factors.norms[a]) ** 2
        return EPSILON * sqrt(total)

    cdef void write_probe(self, double* out) noexcept nogil:
        """U^-1 times random signs, as in Hutchinson's (1989) estimate of a trace."""
        cdef Index a, block, start, count
        for block in range(self.n_blocks):
            start, count = block * self.order, self.factors[block].upper.rows
            for a in range(start, start + count):
                self.work[a] = random_sign(a)
            solve_upper(&self.factors[block], self.work + start, count)
        self.scatter_work(out)
