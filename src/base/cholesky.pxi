# Cholesky factors that pass over dependent columns in their given order, which LAPACK's cannot.

from libc.math cimport INFINITY, fabs, sqrt

cdef enum:
    PANEL = 48  # rows factored between two large products
    PANEL_DEPTH = 128
    SCALAR_SIZE = 24  # up to here, a register would only wait for its lanes to be written

# A pivot is rounding error if it is below this share of the terms that cancelled to give it.
cdef double DEPENDENT = 1e-13
# A squared slope is rounding error below these shares of the same terms, times the objective or
# the decrement. Both are a few epsilon squared; the second allows for ill-conditioned columns.
cdef double SLOPE_NOISE = 1e-30
cdef double SOLVE_NOISE = 1e-18


cdef struct Factor:
    Matrix upper  # U, with U'U the matrix. The row of a dependent column is zero.
    double* norms  # square roots of the matrix's diagonal
    double* inverse_pivots  # 0 for a dependent column
    double* spare
    double* ridges  # positive for a column that cannot be dependent, whatever rounding error says
    double* doubts  # what cancelled in a pivot that was then made up or passed over; else 0
    double resolution  # DEPENDENT, unless the matrix is known more or less exactly than is usual
    double least_pivot  # the least such share among the columns; 0 if one is in doubt
    double scale  # of the objective whose slopes are solved for


cdef inline Index factor_room(Index size) noexcept nogil:
    return (size + 5) * padded(size)


cdef inline double cholesky_cost(double size) noexcept nogil:
    """Rough nanoseconds on one thread."""
    return size * (50 + size * (2 + 0.07 * size / LANES))


cdef Factor place_factor(double* room, Index size) noexcept nogil:
    cdef Index stride = padded(size)
    clear(room + 3 * stride, size)
    return Factor(
        matrix(room + 5 * stride, size, size, stride), room, room + stride, room + 2 * stride,
        room + 3 * stride, room + 4 * stride, DEPENDENT, 0, 0,
    )


cdef bint solve_lower(Factor* factor, double* x) noexcept nogil:
    cdef bint blind = False
    cdef Index j, k, size = factor.upper.rows
    cdef double total
    for j in range(size):
        total = x[j]
        for k in range(0 if size > SCALAR_SIZE else j):
            total -= row_of(factor.upper, k)[j] * x[k]
        if factor.doubts[j] and is_noise(factor, total, x, j):
            total = 0
        blind |= factor.doubts[j] != 0 and total != 0
        x[j] = total * factor.inverse_pivots[j]
        if size > SCALAR_SIZE:
            add_scaled(x + j + 1, -x[j], row_of(factor.upper, j) + j + 1, size - j - 1)
    return blind


cdef bint is_noise(Factor* factor, double slope, const double* solved, Index j) noexcept nogil:
    """Whether rounding error, in the gradient or in the solve so far, explains column j's slope."""
    cdef double allowance = SLOPE_NOISE * factor.scale + SOLVE_NOISE * dot(solved, solved, j)
    return slope * slope <= allowance * factor.doubts[j]


cdef void solve_upper(Factor* factor, double* x, Index size) noexcept nogil:
    cdef Index j, k
    cdef double total
    for j in range(size - 1, -1, -1):
        if size > SCALAR_SIZE:
            x[j] -= dot(row_of(factor.upper, j) + j + 1, x + j + 1, size - j - 1)
            x[j] *= factor.inverse_pivots[j]
        else:
            x[j] = total = x[j] * factor.inverse_pivots[j]
            for k in range(j):
                x[k] -= row_of(factor.upper, k)[j] * total


cdef bint solve(Factor* factor, double* x) noexcept nogil:
    """In place, with zeros for dependent columns. Return whether it met a real slope at a pivot
    that is in doubt."""
    cdef bint blind = solve_lower(factor, x)
    solve_upper(factor, x, factor.upper.rows)
    return blind


cdef void regress_on_earlier(Factor* factor, Index j, double* out) noexcept nogil:
    """The combination of the columns before j that comes nearest to column j."""
    cdef Index k
    for k in range(j):
        out[k] = row_of(factor.upper, k)[j]
    solve_upper(factor, out, j)


cdef double cancelled_in_pivot(Factor* factor, Index j, double suspect) noexcept nogil:
    cdef double size = factor.norms[j], share = row_of(factor.upper, j)[j] / (size * size)
    cdef Index k
    # A rare level that completes a set of common ones has a small norm but their rounding error.
    cdef bint small = share < suspect and (share > DEPENDENT or factor.ridges[j] > 0)
    if small:
        regress_on_earlier(factor, j, factor.spare)
        for k in range(j):
            size += fabs(factor.spare[k]) * factor.norms[k]
    return size * size


cdef double least_eigenvalue(Factor* factor) noexcept nogil:
    """Estimate it for the matrix scaled to a unit diagonal, by two steps of inverse iteration."""
    cdef Index j, size = factor.upper.rows
    cdef double* x = factor.spare
    cdef double before = 0
    if factor.least_pivot == 0 or size == 0:
        return factor.least_pivot
    for j in range(size):
        x[j] = scatter(j * j + 1) - 0.5
    for j in range(2):
        before = dot(x, x, size)
        multiply_each(x, factor.norms, size)
        solve(factor, x)
        multiply_each(x, factor.norms, size)
    return sqrt(before / dot(x, x, size))


cdef void drop_column(Factor* factor, Index j) noexcept nogil:
    """Pass over column j from now on, by rotating its row into those below."""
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
            factor.doubts[k] *= norm * norm < 2 * factor.resolution * factor.doubts[k]
    clear(gone + j, size - j)
    factor.inverse_pivots[j] = factor.doubts[j] = 0


cdef bint append_column(Factor* factor, double* column) noexcept nogil:
    """Add a last column, overwriting it; fail if it is too near the others for that to be safe."""
    cdef Index k, size = factor.upper.rows
    solve_lower(factor, column)
    cdef double pivot = column[size] - dot(column, column, size)
    if not pivot > 1e-4 * column[size]:
        return False
    factor.norms[size], factor.doubts[size] = sqrt(column[size]), 0
    column[size] = sqrt(pivot)
    factor.inverse_pivots[size] = 1 / column[size]
    factor.upper.rows = factor.upper.columns = size + 1
    for k in range(size + 1):
        row_of(factor.upper, k)[size] = column[k]
    return True


cdef inline double scatter(Index i) noexcept nogil:
    """The golden-ratio sequence: spread evenly over [0, 1), and in step with no period."""
    return <int>(<unsigned int>i * 2654435769u >> 1) / 2147483648.0


cdef class Cholesky(Task):
    cdef Matrix upper
    cdef Index first  # the panel's first row
    cdef double suspect  # a pivot below this share of its column may be rounding error
    cdef Buffer multipliers

    def __init__(self, Team team):
        self.team = team

    cdef int factorise(self, Factor* factor) except -1 nogil:
        """Replace the upper triangle of `factor.upper` by its factor."""
        cdef Index j, size = factor.upper.rows
        self.upper = factor.upper
        factor.least_pivot, self.suspect = INFINITY, 1e-5
        for j in range(size):
            factor.norms[j] = sqrt(row_of(factor.upper, j)[j])
        for j in range(size):
            if j % PANEL == 0:
                self.first = j
                if j:
                    self.update_panel()
            self.finish_row(factor, j)
        return 0

    cdef int update_panel(self) except -1 nogil:
        """Subtract from the panel what all the rows above it account for."""
        cdef Index i, k, height = min(PANEL, self.upper.rows - self.first)
        cdef double* multipliers = reserve(self, &self.multipliers, PANEL * self.upper.rows)
        for k in range(self.first):
            for i in range(height):
                multipliers[k * PANEL + i] = -row_of(self.upper, k)[self.first + i]
        self.parts = self.team.parts_for(
            0.4 / LANES * height * self.first * (self.upper.rows - self.first)
        )
        self.team.check_signals()
        return self.team.run(self)

    cdef void work(self, int part) noexcept nogil:
        cdef Index k, depth, remaining = self.upper.rows - self.first
        cdef Index height = min(PANEL, remaining), start = self.boundary(part, remaining)
        cdef Matrix strip = column_range(
            self.upper, self.first + start, self.boundary(part + 1, remaining) - start
        )
        for k from 0 <= k < self.first by PANEL_DEPTH:
            depth = min(PANEL_DEPTH, self.first - k)
            add_product(
                row_range(strip, self.first, height),
                transposed(matrix(self.multipliers.data + k * PANEL, depth, height, PANEL)),
                row_range(strip, k, depth),
            )

    cdef int finish_row(self, Factor* factor, Index j) except -1 nogil:
        cdef Index k, depth = j - self.first
        cdef Matrix right = column_range(self.upper, j, self.upper.rows - j)
        cdef double* row = row_of(right, j)
        cdef double[PANEL] multipliers
        for k in range(depth):
            multipliers[k] = -row_of(right, self.first + k)[0]
        add_product(
            row_range(right, j, 1),
            matrix(multipliers, 1, depth, PANEL),
            row_range(right, self.first, depth),
        )
        cdef double cancelled = cancelled_in_pivot(factor, j, self.suspect)
        cdef double noise = self.refine_row(factor, j, cancelled)
        cdef bint clear_of_noise = row[0] > noise
        factor.least_pivot = min(factor.least_pivot, row[0] / cancelled if clear_of_noise else 0)
        factor.doubts[j] = 0 if clear_of_noise else cancelled
        if clear_of_noise:  # to divide by a small pivot magnifies the error of all later ones
            self.suspect = max(self.suspect, 100 * noise / row[0])
        else:
            row[0] = noise if factor.ridges[j] > 0 else 0
        cdef double inverse = 1 / sqrt(row[0]) if row[0] > 0 else 0
        factor.inverse_pivots[j] = inverse
        for k in range(right.columns):
            row[k] *= inverse
        return 0

    cdef double refine_row(self, Factor* factor, Index j, double cancelled) except -1 nogil:
        """Measure row j again, if there is a way and a need. Return its pivot's rounding error."""
        return cancelled * factor.resolution


cdef class Solves(Task):
    """Solve, in place, for each row of a matrix: with a factor for each, or one for all."""

    cdef Factor* factors
    cdef Index n_factors
    cdef Matrix sides

    def __init__(self, Team team):
        self.team = team

    cdef void run(self, Factor* factors, Index n_factors, Matrix sides) noexcept nogil:
        self.factors, self.n_factors, self.sides = factors, n_factors, sides
        self.parts = min(sides.rows, self.team.parts_for(0.2 * sides.rows * sides.columns**2))
        self.team.run_whole(self)

    cdef void work(self, int part) noexcept nogil:
        cdef Index i
        cdef Factor factor
        for i from part <= i < self.sides.rows by self.parts:
            factor = self.factors[i % self.n_factors]
            solve(&factor, row_of(self.sides, i))


def cholesky(gram, int n_threads):
    """The upper factor of a semi-definite matrix, with a row of zeros for each dependent column."""
    cdef Index j, size = len(gram)
    cdef const double* source = doubles_of(gram, size * size)
    cdef Cholesky task = Cholesky(Team(n_threads))
    cdef Factor factor = place_factor(task.allocate(factor_room(size)), size)
    result = new_array(size, size)
    cdef double* out = doubles_of(result, size * size)
    with nogil:
        for j in range(size):
            copy(row_of(factor.upper, j), source + j * size, size)
        task.factorise(&factor)
        for j in range(size):
            clear(out + j * size, j)
            copy(out + j * size + j, row_of(factor.upper, j) + j, size - j)
    return result
