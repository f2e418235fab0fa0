"""L-BFGS (Nocedal 1980), with the preconditioner as its initial matrix.

With a fresh, full Hessian this is Newton's step. The two loops run on inner products, so that a
step reads the history just twice (Chen, Wang and Zhou 2014, Large-scale L-BFGS using MapReduce).
"""

cimport cython

from ..linalg.products cimport Matrix, add_product, column_range, matrix, row_range, transposed
from ..linalg.vectors cimport add_scaled, clear, combine, copy, dot
from ..objective.objective cimport FULL, MAX_OVERSTATEMENT, Request
from ..objective.problem cimport Point, Problem
from ..platform cimport LANES, Index
from ..runtime.memory cimport Buffer, count_blocks, round_up
from ..runtime.team cimport Task
from .schedule cimport SETBACK, Habits, Schedule
from .smooth_step cimport SmoothStep
from .step cimport Step
from .stopping cimport Proposal

from .newton_cg import NewtonCGStep

cdef enum:  # what is remembered of a step: the change in
    MOVE  # the parameters,
    IMAGE  # and the preconditioned gradient
    N_VECTORS

# Speed
cdef enum:
    HISTORY = 24
    LEAST_HISTORY = 4
    PRODUCTS_SIZE = 2 * N_VECTORS * HISTORY
    ROWS_AT_ONCE = 8  # of the history: as many streams as a processor follows
cdef const double STEP_COST = 8  # nanoseconds a parameter, for each remembered step
cdef const double ENTRY_COST = 0.3  # nanoseconds to read a number of the history
cdef const double MOST_ASYMMETRY = 0.03  # squared and relative; beyond it the loss is no quadratic
cdef const double LEAST_CURVATURE_LEFT = 1e-3

# Each step counts as 1, one that is cut back for more, and one that collapses for more still.
cdef const double COLLAPSE = 1e-4
cdef const double SETBACK_COUNT = 25, COLLAPSE_COUNT = 100
cdef const double MOST_BACKTRACKING = 120

ctypedef double[HISTORY][N_VECTORS] Products


@cython.final
cdef class Sweep(Task):
    """One reading of the history, by ranges of parameters."""

    cdef Matrix history
    cdef Matrix vectors  # to multiply it by, or to add to
    cdef const double* shares  # of its rows that are added; NULL to multiply
    cdef Buffer products  # for each chunk and vector

    cdef double* multiply(self, Matrix history, Matrix vectors) except NULL nogil:
        """Each vector's products with the history's rows, in turn."""
        cdef Index chunk, count = vectors.rows * history.rows
        self.prepare(history, vectors, NULL)
        self.reserve(&self.products, self.n_chunks * PRODUCTS_SIZE)
        self.team.run_whole(self)
        for chunk in range(1, self.n_chunks):
            add_scaled(self.products.data, 1, self.products.data + chunk * PRODUCTS_SIZE, count)
        return self.products.data

    cdef void add(self, Matrix history, const double* shares, double* out) noexcept nogil:
        self.prepare(history, matrix(out, 1, history.columns, 0), shares)
        self.team.run_whole(self)

    cdef void prepare(self, Matrix history, Matrix vectors, const double* shares) noexcept nogil:
        self.history, self.vectors, self.shares = history, vectors, shares
        self.n_chunks = self.team.chunks_for(ENTRY_COST * history.rows * history.columns)

    cdef void work(self, int chunk) noexcept nogil:
        cdef Index first = self.boundary(chunk, self.history.columns)
        cdef Index count = self.boundary(chunk + 1, self.history.columns) - first
        cdef Matrix own = column_range(self.history, first, count), rows
        cdef Matrix vectors = column_range(self.vectors, first, count)
        cdef double* out = self.products.data + chunk * PRODUCTS_SIZE
        cdef Index block, top
        if not self.shares:
            clear(out, vectors.rows * own.rows)
            add_product(matrix(out, vectors.rows, own.rows, own.rows), vectors, transposed(own))
            return
        for block in range(count_blocks(own.rows, ROWS_AT_ONCE)):
            top = block * ROWS_AT_ONCE
            rows = row_range(own, top, min(ROWS_AT_ONCE, own.rows - top))
            add_product(vectors, matrix(self.shares + top, 1, rows.rows, 0), rows)


@cython.final
cdef class LBFGSStep(SmoothStep):
    cdef Sweep sweep
    cdef Index stride  # between these vectors:
    cdef double* scaled  # the latest preconditioned gradient,
    cdef double* gradient  # that gradient, and the latest change in it,
    cdef double* change
    cdef double* new_change
    cdef double* history
    cdef double[HISTORY] curvatures
    cdef Products* products  # of a step's change and another's vectors
    cdef Index depth, n_learnt
    cdef double backtracking
    cdef bint pending  # the latest entry still lacks its image

    def __cinit__(self, Problem problem, Schedule schedule):
        cdef double affordable = problem.objective.costs.gradient / self.size / STEP_COST
        self.depth, self.stride = HISTORY, round_up(self.size, LANES)
        if affordable < HISTORY and not schedule.exact_is_cheap():
            self.depth = max(<Index>affordable, LEAST_HISTORY)
        cdef Index size = (N_VECTORS * self.depth + 4) * self.stride
        self.scaled = self.allocate(size + PRODUCTS_SIZE + self.depth * HISTORY * N_VECTORS)
        self.products = <Products*>(self.scaled + size + PRODUCTS_SIZE)
        self.change, self.gradient = self.scaled + self.stride, self.scaled + 2 * self.stride
        self.new_change, self.history = self.scaled + 3 * self.stride, self.scaled + 4 * self.stride
        self.sweep = Sweep.__new__(Sweep)
        self.sweep.team = problem.objective.team
        self.sweep.products = Buffer(self.scaled + size, PRODUCTS_SIZE)

    cdef inline double* entry(self, Index step, int kind) noexcept nogil:
        return self.history + (step % self.depth * N_VECTORS + kind) * self.stride

    cdef Habits habits(self) noexcept nogil:
        return Habits(
            hessian_budget=4, refactorings=0, refresh_interval=20,
            samples_diagonal=not self.problem.penalty.has_unpenalised, uses_blocks=True,
        )

    cdef int begin(self, Point* here, bint resume, bint precise) except -1 nogil:
        self.backtracking = 0
        return SmoothStep.begin(self, here, resume, precise)

    cdef int take_curvature(self, Request request, double scale) except -1 nogil:
        self.n_learnt = self.pending = 0
        return SmoothStep.take_curvature(self, request, scale)

    cdef int learn(self, Point* old, Point* new, double length) except -1 nogil:
        cdef double* move = self.entry(self.n_learnt, MOVE)
        cdef double* change = self.new_change
        combine(move, 1, new.w, -1, old.w, self.size)
        combine(change, 1, new.gradient, -1, old.gradient, self.size)
        cdef double curvature = dot(move, change, self.size)
        if curvature > 0:
            copy(self.entry(self.n_learnt, IMAGE), self.scaled, self.size)
            self.curvatures[self.n_learnt % self.depth] = self.conjugate(move, change, curvature)
            self.n_learnt += 1
            self.change, self.new_change = change, self.change
        else:
            self.n_learnt = 0
        self.pending = curvature > 0
        self.backtracking += (
            1 if length >= SETBACK else SETBACK_COUNT if length > COLLAPSE else COLLAPSE_COUNT
        )
        return 0

    cdef double conjugate(self, double* move, double* change, double curvature) noexcept nogil:
        """Take the last entry's share out of the new one, and return the curvature that is left.

        On a quadratic, that gives the steps of conjugate gradients without exact line searches
        (Vlcek and Luksan 2013).
        """
        cdef Index last = self.n_learnt - 1
        if last < 0:
            return curvature
        cdef double before = self.curvatures[last % self.depth]
        cdef double a = dot(move, self.change, self.size)
        cdef double b = dot(change, self.entry(last, MOVE), self.size)
        cdef double left = curvature - a * b / before
        cdef bint quadratic = (a - b) * (a - b) < MOST_ASYMMETRY * left * before
        if not (quadratic and left > LEAST_CURVATURE_LEFT * curvature):
            return curvature
        add_scaled(move, -a / before, self.entry(last, MOVE), self.size)
        add_scaled(change, -b / before, self.change, self.size)
        # The image's place still holds what is to be subtracted from the next one.
        add_scaled(self.entry(last + 1, IMAGE), b / before, self.entry(last, IMAGE), self.size)
        return left

    cdef bint gives_way(self, double relative_bound) noexcept nogil:
        """Where L-BFGS keeps being cut short, damped Newton steps make headway.

        If a Hessian for each is too dear, they come from Hessian products.
        """
        return (
            self.backtracking > MOST_BACKTRACKING and not self.schedule.is_exact_newton()
            and self.problem.objective.is_convex()
        )

    cdef Step hand_over(self):
        return self.pass_to(NewtonCGStep(self.problem, self.schedule, self))

    cdef bint takes_damping(self) noexcept nogil:
        return self.schedule.is_exact_newton()

    cdef bint takes_estimates(self) noexcept nogil:
        return not self.schedule.is_exact_newton()

    cdef bint is_costly(self) noexcept nogil:
        cdef double cost = self.schedule.cost(self.schedule.current())
        return self.schedule.is_fresh() and cost > 2 * self.problem.objective.costs.gradient

    cdef int propose(
        self, Point* here, double target, double aim, double* direction, Proposal* known
    ) except -1 nogil:
        cdef double* image
        self.precondition(here, aim, self.scaled, known)
        if self.pending:
            image = self.entry(self.n_learnt - 1, IMAGE)
            combine(image, 1, self.scaled, -1, image, self.size)
            self.pending = False
        if self.n_learnt:
            self.add_history(here.gradient, direction)
        else:
            combine(direction, -1, self.scaled, 0, self.scaled, self.size)
        known.exact = self.schedule.is_whole()
        # A sample may lack an extreme row, until a step has put it to the test.
        known.second_order = known.exact or (self.structure == FULL and not known.fresh)
        known.decrement = max(0.0, -dot(here.gradient, direction, self.size) / 2)
        known.bound = max(known.bound, MAX_OVERSTATEMENT * known.decrement)
        return 0

    cdef int add_history(self, const double* gradient, double* direction) except -1 nogil:
        cdef Index a, kind, count = min(self.n_learnt, self.depth)
        cdef Index last = (self.n_learnt - 1) % self.depth
        cdef Matrix history = matrix(self.history, N_VECTORS * count, self.size, self.stride)
        cdef double[HISTORY][N_VECTORS] shares
        copy(self.gradient, gradient, self.size)
        cdef const double* found = self.sweep.multiply(
            history, matrix(self.gradient, 2, self.size, self.change - self.gradient)
        )
        for a in range(count):
            for kind in range(N_VECTORS):
                self.products[last][a][kind] = found[(count + a) * N_VECTORS + kind]
            self.products[a][last][IMAGE] = self.products[last][a][IMAGE]
        cdef double scale = self.two_loops(found, shares)
        combine(direction, -scale, self.scaled, 0, self.scaled, self.size)
        self.sweep.add(history, &shares[0][0], direction)
        return 0

    cdef double two_loops(self, const double* slopes, double[N_VECTORS]* shares) noexcept nogil:
        """From the gradient's products with the history, write each vector's share of the step,
        and return the scale of the preconditioner."""
        cdef Index[HISTORY] places
        cdef double[HISTORY] alphas
        cdef Index i, j, a, count = min(self.n_learnt, self.depth)
        cdef double total, scale
        for i in range(count):
            places[i] = (self.n_learnt - count + i) % self.depth
        for i in range(count - 1, -1, -1):
            a = places[i]
            total = slopes[a * N_VECTORS + MOVE]
            for j in range(i + 1, count):
                total -= alphas[j] * self.products[places[j]][a][MOVE]
            alphas[i] = total / self.curvatures[a]
        a = places[count - 1]
        scale = self.products[a][a][IMAGE]
        scale = self.curvatures[a] / scale if scale > 0 else 1
        for i in range(count):
            a = places[i]
            shares[a][IMAGE], total = scale * alphas[i], -scale * slopes[a * N_VECTORS + IMAGE]
            for j in range(count):
                total += scale * alphas[j] * self.products[a][places[j]][IMAGE]
            for j in range(i):
                total += shares[places[j]][MOVE] * self.products[a][places[j]][MOVE]
            shares[a][MOVE] = -alphas[i] - total / self.curvatures[a]
        return scale
