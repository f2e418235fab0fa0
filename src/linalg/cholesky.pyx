"""Cholesky factors that pass over dependent columns in their given order, which LAPACK's cannot.

The factorisation is left-looking, by panels (Golub and Van Loan 2013, Matrix Computations, 4.2).
"""

from libc.math cimport fabs, sqrt

from ..runtime.memory cimport count_blocks, doubles_of, new_array
from ..runtime.team cimport Team
from .products cimport add_product, column_range, matrix, row_of, row_range, transposed
from .vectors cimport add_scaled, clear, copy, dot, multiply_each, weyl

# Correctness
cdef const double SLOPE_NOISE = 1e-30  # epsilon squared, with a margin: see is_noise
cdef const double FIRST_SUSPECT = 1e-5  # a larger share of its column cannot be rounding error
cdef const double MAGNIFICATION = 100  # of later pivots' errors, beyond a pivot's own relative one
cdef const double LEAST_APPENDED_PIVOT = 1e-4  # of its column; a smaller one needs the full care

# Speed
cdef enum:
    PANEL = 48  # rows factored between two large products
    PANEL_DEPTH = 128
    STRIP = 256  # columns of a panel that are finished together
    SCALAR_SIZE = 24  # up to here, a register would only wait for its lanes to be written
cdef const double PRODUCT_COST = 0.4  # nanoseconds for a register's products
cdef const double SOLVE_COST = 0.2  # nanoseconds for each entry of a factor


cdef Factor place_factor(double* workspace, Index size) noexcept nogil:
    cdef Index stride = padded(size)
    clear(workspace + 3 * stride, size)
    return Factor(
        upper=matrix(workspace + 5 * stride, size, size, stride), norms=workspace,
        inverse_pivots=workspace + stride, spare=workspace + 2 * stride,
        ridges=workspace + 3 * stride, cancellations=workspace + 4 * stride, resolution=DEPENDENT,
        least_sound_pivot=1, has_lost_pivot=False, scale=0,
    )


cdef bint solve_lower(Factor* factor, double* x) noexcept nogil:
    cdef bint unreliable = False
    cdef Index j, k, size = factor.upper.rows
    cdef double total
    for j in range(size):
        total = x[j]
        if size <= SCALAR_SIZE:
            for k in range(j):
                total -= row_of(factor.upper, k)[j] * x[k]
        if factor.cancellations[j] and is_noise(factor, total, x, j):
            total = 0
        unreliable |= factor.cancellations[j] != 0 and total != 0
        x[j] = total * factor.inverse_pivots[j]
        if size > SCALAR_SIZE:
            add_scaled(x + j + 1, -x[j], row_of(factor.upper, j) + j + 1, size - j - 1)
    return unreliable


cdef bint is_noise(Factor* factor, double slope, const double* solved, Index j) noexcept nogil:
    """Whether rounding error explains column j's slope.

    As shares of what cancelled, its square can take epsilon^2 * objective from the gradient's
    sums, and resolution^2 * decrement * condition from the solve so far.
    """
    cdef double allowance = SLOPE_NOISE * factor.scale
    allowance += factor.resolution ** 2 * dot(solved, solved, j) / factor.least_sound_pivot
    return slope * slope <= allowance * factor.cancellations[j]


cdef void solve_upper(Factor* factor, double* x, Index size) noexcept nogil:
    cdef Index j, k
    cdef double total
    for j in range(size - 1, -1, -1):
        if factor.inverse_pivots[j] == 0:
            x[j] = 0
        elif size > SCALAR_SIZE:
            x[j] -= dot(row_of(factor.upper, j) + j + 1, x + j + 1, size - j - 1)
            x[j] *= factor.inverse_pivots[j]
        else:
            x[j] = total = x[j] * factor.inverse_pivots[j]
            for k in range(j):
                x[k] -= row_of(factor.upper, k)[j] * total


cdef bint solve_factored(Factor* factor, double* x) noexcept nogil:
    """In place, with zeros for dependent columns. Return whether it met a real slope at a pivot
    that is lost in rounding error."""
    cdef bint unreliable = solve_lower(factor, x)
    solve_upper(factor, x, factor.upper.rows)
    return unreliable


cdef void regress_on_earlier(Factor* factor, Index j, double* out) noexcept nogil:
    """The combination of the columns before j that comes nearest to column j."""
    cdef Index k
    for k in range(j):
        out[k] = row_of(factor.upper, k)[j]
    solve_upper(factor, out, j)


cdef double cancelled_in_pivot(Factor* factor, Index j, double suspect) noexcept nogil:
    cdef double size = factor.norms[j], share = row_of(factor.upper, j)[j] / (size * size)
    # A rare level that completes a set of common ones has a small norm but their rounding error.
    cdef bint small = share < suspect and (share > DEPENDENT or factor.ridges[j] > 0)
    return size_of_terms(factor, j) ** 2 if small else size * size


cdef double size_of_terms(Factor* factor, Index j) noexcept nogil:
    """norm_j + sum |c_k| norm_k, where c regresses column j on the earlier ones."""
    cdef double size = factor.norms[j]
    cdef Index k
    regress_on_earlier(factor, j, factor.spare)
    for k in range(j):
        size += fabs(factor.spare[k]) * factor.norms[k]
    return size


cdef double least_eigenvalue(Factor* factor) noexcept nogil:
    """Estimate it for the matrix scaled to a unit diagonal, by two steps of inverse iteration."""
    cdef Index j, _, size = factor.upper.rows
    cdef double* x = factor.spare
    cdef double before = 0
    if factor.has_lost_pivot or size == 0:
        return not factor.has_lost_pivot
    for j in range(size):
        x[j] = weyl(j * j + 1) - 0.5
    for _ in range(2):
        before = dot(x, x, size)
        multiply_each(x, factor.norms, size)
        solve_factored(factor, x)
        multiply_each(x, factor.norms, size)
    return sqrt(before / dot(x, x, size))


cdef void drop_column(Factor* factor, Index j) noexcept nogil:
    """Pass over column j from now on, by Givens rotations of its row (Gill et al. 1974)."""
    cdef Index i, k, size = factor.upper.rows
    cdef double* gone = row_of(factor.upper, j)
    cdef double* row
    cdef double norm, cosine, sine
    for k in range(j + 1, size):
        if factor.inverse_pivots[k] != 0 and gone[k] != 0:
            row = row_of(factor.upper, k)
            norm = sqrt(row[k] * row[k] + gone[k] * gone[k])
            cosine, sine = row[k] / norm, gone[k] / norm
            for i in range(k, size):
                row[i], gone[i] = cosine * row[i] + sine * gone[i], cosine * gone[i] - sine * row[i]
            factor.inverse_pivots[k] = 1 / norm
            if norm * norm >= 2 * factor.resolution * factor.cancellations[k]:
                factor.cancellations[k] = 0
    clear(gone + j, size - j)
    factor.inverse_pivots[j] = factor.cancellations[j] = 0


cdef bint append_column(Factor* factor, double* column) noexcept nogil:
    """Add a last column, overwriting it; fail if it is too near the others for that to be safe."""
    cdef Index k, size = factor.upper.rows
    solve_lower(factor, column)
    cdef double pivot = column[size] - dot(column, column, size)
    if not pivot > LEAST_APPENDED_PIVOT * column[size]:
        return False
    factor.norms[size], factor.cancellations[size] = sqrt(column[size]), 0
    column[size] = sqrt(pivot)
    factor.inverse_pivots[size] = 1 / column[size]
    factor.upper.rows = factor.upper.columns = size + 1
    for k in range(size + 1):
        row_of(factor.upper, k)[size] = column[k]
    return True


cdef class Cholesky(Task):
    def __init__(self, Team team):
        self.team = team

    cdef int factorise(self, Factor* factor) except -1 nogil:
        """Replace the upper triangle of `factor.upper` by its factor."""
        cdef Index j, size = factor.upper.rows
        self.upper = factor.upper
        factor.least_sound_pivot, factor.has_lost_pivot, self.suspect = 1, False, FIRST_SUSPECT
        for j in range(size):
            factor.norms[j] = sqrt(row_of(factor.upper, j)[j])
        for j in range(count_blocks(size, PANEL)):
            self.first = j * PANEL
            if j:
                self.update_panel()
            self.finish_panel(factor)
        return 0

    cdef int finish_panel(self, Factor* factor) except -1 nogil:
        """Its own triangle first, and then the columns beyond, which threads can share."""
        cdef Index j, size = self.upper.rows, end = min(self.first + PANEL, size)
        self.end = size if self.refines or size - end < STRIP else end
        for j in range(self.first, end):
            self.finish_row(factor, j)
        if self.end == size:
            return 0
        self.inverse_pivots = factor.inverse_pivots
        self.n_chunks = self.team.chunks_for(PRODUCT_COST / LANES * PANEL * PANEL * (size - end))
        return self.team.run(self)

    cdef int update_panel(self) except -1 nogil:
        """Subtract from the panel what all the rows above it account for."""
        cdef Index i, k, height = min(PANEL, self.upper.rows - self.first)
        cdef double* multipliers = self.reserve(&self.multipliers, PANEL * self.upper.rows)
        for k in range(self.first):
            for i in range(height):
                multipliers[k * PANEL + i] = -row_of(self.upper, k)[self.first + i]
        self.n_chunks = self.team.chunks_for(
            PRODUCT_COST / LANES * height * self.first * (self.upper.rows - self.first)
        )
        self.inverse_pivots = NULL
        self.team.check_signals()
        return self.team.run(self)

    cdef void work(self, int chunk) noexcept nogil:
        if self.inverse_pivots:
            finish_columns(self, chunk)
            return
        cdef Index block, k, depth, remaining = self.upper.rows - self.first
        cdef Index height = min(PANEL, remaining), start = self.boundary(chunk, remaining)
        cdef Matrix strip = column_range(
            self.upper, self.first + start, self.boundary(chunk + 1, remaining) - start
        )
        for block in range(count_blocks(self.first, PANEL_DEPTH)):
            k = block * PANEL_DEPTH
            depth = min(PANEL_DEPTH, self.first - k)
            add_product(
                row_range(strip, self.first, height),
                transposed(matrix(self.multipliers.data + k * PANEL, depth, height, PANEL)),
                row_range(strip, k, depth),
            )

    cdef int finish_row(self, Factor* factor, Index j) except -1 nogil:
        cdef Index k
        cdef Matrix right = column_range(self.upper, j, self.end - j)
        cdef double* row = row_of(right, j)
        eliminate(self, right, j)
        factor.cancellations[j] = cancelled_in_pivot(factor, j, self.suspect)
        cdef double noise = self.refine_row(factor, j), cancelled = factor.cancellations[j]
        cdef bint clear_of_noise = row[0] > noise
        factor.has_lost_pivot |= not clear_of_noise
        factor.cancellations[j] = 0 if clear_of_noise else cancelled
        if clear_of_noise:  # to divide by a small pivot magnifies the error of all later ones
            self.suspect = max(self.suspect, MAGNIFICATION * noise / row[0])
            factor.least_sound_pivot = min(factor.least_sound_pivot, row[0] / cancelled)
        else:
            row[0] = noise if factor.ridges[j] > 0 else 0
        cdef double inverse = 1 / sqrt(row[0]) if row[0] > 0 else 0
        factor.inverse_pivots[j] = inverse
        for k in range(right.columns):
            row[k] *= inverse
        return 0

    cdef double refine_row(self, Factor* factor, Index j) except -1 nogil:
        """Measure row j again, if there is a way and a need. Return its pivot's rounding error."""
        return factor.cancellations[j] * factor.resolution


cdef inline void eliminate(Cholesky task, Matrix strip, Index j) noexcept nogil:
    """Subtract from row j, in some columns, what the panel's earlier rows account for."""
    cdef Index k, depth = j - task.first
    cdef double[PANEL] multipliers
    for k in range(depth):
        multipliers[k] = -row_of(task.upper, task.first + k)[j]
    add_product(
        row_range(strip, j, 1), matrix(multipliers, 1, depth, PANEL),
        row_range(strip, task.first, depth),
    )


cdef void finish_columns(Cholesky task, int chunk) noexcept nogil:
    cdef Index j, k, first = task.end + task.boundary(chunk, task.upper.rows - task.end)
    cdef Index last = task.end + task.boundary(chunk + 1, task.upper.rows - task.end)
    cdef Matrix strip
    cdef double* row
    cdef double inverse
    while first < last:
        strip = column_range(task.upper, first, min(STRIP, last - first))
        for j in range(task.first, task.end):
            eliminate(task, strip, j)
            row, inverse = row_of(strip, j), task.inverse_pivots[j]
            for k in range(strip.columns):
                row[k] *= inverse
        first += STRIP


cdef class Solves(Task):
    """Solve, in place, for each row of a matrix: with a factor for each, or one for all."""

    def __init__(self, Team team):
        self.team = team

    cdef void run(self, Factor* factors, Index n_factors, Matrix sides) noexcept nogil:
        self.factors, self.n_factors, self.sides = factors, n_factors, sides
        cdef double cost = SOLVE_COST * sides.rows * sides.columns**2
        self.n_chunks = min(sides.rows, self.team.chunks_for(cost))
        self.team.run_whole(self)

    cdef void work(self, int chunk) noexcept nogil:
        cdef Index i = chunk
        cdef Factor factor
        while i < self.sides.rows:
            factor = self.factors[i % self.n_factors]
            solve_factored(&factor, row_of(self.sides, i))
            i += self.n_chunks


def cholesky(gram, int n_threads, double n_rows=0):
    """The upper factor of a semi-definite matrix, with a row of zeros for each dependent column.

    Given the `n_rows` that were summed, so has each column that may be dependent.
    """
    cdef Index j, size = len(gram)
    cdef const double* source = doubles_of(gram, size * size)
    cdef Cholesky task = Cholesky(Team(n_threads))
    cdef Factor factor = place_factor(task.allocate(factor_workspace(size)), size)
    factor.resolution = max(DEPENDENT, DRIFT_PER_ROW * n_rows)
    result = new_array(size, size)
    factor.upper = matrix(doubles_of(result, size * size), size, size, size)
    with nogil:
        for j in range(size):
            clear(row_of(factor.upper, j), j)
            copy(row_of(factor.upper, j) + j, source + j * size + j, size - j)
        task.factorise(&factor)
        for j in range(size):  # a panel's products spill below the diagonal
            clear(row_of(factor.upper, j), j)
    return result
