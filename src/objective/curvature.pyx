"""The Hessian as weighted Gram matrices, one for each of the family's terms.

Every term is semi-definite, so any sample of them is too. Rows are drawn in proportion to their
weight in the term (Xu et al. 2016, Sub-sampled Newton methods with non-uniform sampling).
"""

from libc.math cimport INFINITY

from ..design.design cimport MAX_SAMPLE, Sample
from ..layout cimport slopes_of
from ..linalg.products cimport Matrix, matrix, row_of
from ..linalg.vectors cimport MAX_BLOCK, add_scaled, block_sum, clear, copy
from ..runtime.memory cimport count_blocks, doubles_of, new_array, padded, round_up
from ..runtime.team cimport Team
from .objective cimport BLOCKS, DIAGONAL, FULL, SCHUR, SHARED_BLOCK, count_terms
from .sampling cimport Sampling, draw

cdef const double MAX_SUM_BYTES = 2e9  # fewer threads are used rather than more memory than this

# However rare a class is, it needs terms of its own: this many for each parameter, unless that
# would put the threshold below this share of the others'.
cdef const double RARE_ROWS_PER_PARAMETER = 8
cdef const double LOWEST_THRESHOLD = 1e-6

cdef const double DRAW_COST = 2.5  # nanoseconds to weigh a row, whether or not it is drawn

cdef enum:
    SEED_STRIDE = 7919  # a prime, so that different terms draw different rows
    ROWS_PER_CHECK = 256  # for signals, while a large Hessian's pages are first touched
    NARROW = 64  # columns; a chunk with fewer is too quick to need a check


cdef class CurvaturePass(Task):
    def __init__(self, Design design not None, Family family not None, Team team not None):
        self.design, self.family, self.team = design, family, team

    cdef int run(self, Request request, RowCosts costs, double* out) except -1 nogil:
        cdef Index k, width = self.design.n_columns + 1, n_predictors = self.family.n_predictors
        cdef Index size = n_predictors * width
        cdef Term term
        prepare(self, request, costs)
        if request.structure == DIAGONAL:
            for k in range(n_predictors):
                copy(out + 2 * k * width, sum_term(self, Term(k, k)), 2 * width)
        elif request.structure == SHARED_BLOCK:
            clear(out, width * width)
            add_block(self, out, width, 1, gram_of(self, Term(0, 0)))
            copy(out + width * width, self.totals.data, n_predictors)
        elif request.structure == BLOCKS:
            clear_rows(out, size, width, self.team)
            for k in range(n_predictors):
                add_block(self, out + k * width * width, width, 1, gram_of(self, Term(k, k)))
        elif request.structure == SCHUR:
            for k in range(n_predictors):
                copy(out + k * self.sums_size, sum_term(self, Term(k, k)), self.sums_size)
        else:
            clear_rows(out, size, size, self.team)
            for k in range(self.family.n_terms):
                term = self.family.term(k)
                add_term(self, out, size, term, gram_of(self, term))
        return 0

    cdef void work(self, int chunk) noexcept nogil:
        cdef double* sums = self.workspaces.data + chunk * self.workspace_each
        cdef Index[MAX_SAMPLE] rows
        cdef double[MAX_SAMPLE] weights
        cdef Sample sample = Sample(
            &rows[0], &weights[0], 0, self.request.single, sums + self.sums_size
        )
        cdef Index first = self.boundary(chunk, self.design.n_rows)
        cdef Index last = self.boundary(chunk + 1, self.design.n_rows)
        clear(sums, self.sums_size)
        while first < last:
            extend_sample(self, &sample, first, min(MAX_BLOCK, last - first))
            first += MAX_BLOCK
            if sample.count > (MAX_BLOCK if first < last else 0):
                self.add_sample(&sample, chunk)
                if chunk == 0:
                    self.n_drawn += sample.count * self.n_chunks
                sample.count = 0
                if self.width > NARROW and self.team.should_stop(chunk):
                    break

    cdef void add_sample(self, Sample* sample, int chunk) noexcept nogil:
        cdef double* sums = self.workspaces.data + chunk * self.workspace_each
        cdef Index i, width = self.width
        cdef Matrix moments = slopes_of(sums, 2, width - 1)
        if self.request.structure != DIAGONAL:
            self.design.add_gram(sample, matrix(sums, width, self.n_stored, padded(self.n_stored)))
            return
        for i in range(sample.count):
            sums[0] += sample.weights[i]
        sums[width] = sums[0]
        self.design.add_moments(sample, row_of(moments, 0), row_of(moments, 1))


cdef class LeastSquares(Family):
    """Just enough of a family for a Gram matrix: each row's curvature is its weight."""

    def __init__(self, Index n_rows, weights):
        self.n_predictors = self.n_terms = 1
        self.set_up(n_rows, 0, weights, None)

    cdef void irls_weights(self, Index k, Index first, Index count, double* out) noexcept nogil:
        copy(out, self.weights_from(first), count)

    cdef Term term(self, Index number) noexcept nogil:
        return Term(0, 0)

    cdef void term_weights(self, Term term, Index first, Index count, double* out) noexcept nogil:
        self.irls_weights(0, first, count, out)


def gram(Design design not None, weights, centre, bint only_diagonal, int n_threads):
    """Z' diag(weights) Z for Z = [1, X - centre]; or only its first row and its diagonal."""
    cdef CurvaturePass task = CurvaturePass(
        design, LeastSquares(design.n_rows, weights), Team(n_threads)
    )
    cdef Request request = Request(DIAGONAL if only_diagonal else FULL, INFINITY, False, False)
    result = new_array(2 if only_diagonal else design.n_columns + 1, design.n_columns + 1)
    cdef double* out = doubles_of(result, result.size)
    design.use_centre(centre)
    with nogil:
        design.prepare(task.family.weights, False)
        task.run(request, design.costs(1), out)
    return result


cdef int prepare(CurvaturePass task, Request request, RowCosts costs) except -1 nogil:
    cdef Index n = task.design.n_rows, width = task.design.n_columns + 1
    cdef double rows = min(<double>n, request.rows / count_terms(request.structure, task.family))
    cdef double row_cost = costs.gram
    cdef Term term = task.family.term(0)
    task.request, task.width, task.certain, task.n_drawn = request, width, 0, 0
    if request.rows < INFINITY or request.structure == SHARED_BLOCK:
        task.certain = total_irls_weight(task) / request.rows
        if request.structure == FULL and term.k != term.other:  # it is in two predictors' totals
            task.certain /= 2
    if request.structure == DIAGONAL:
        task.workspace_each = task.sums_size = round_up(2 * width, 16)
        row_cost = costs.moments
    else:
        task.n_stored = width - task.design.n_levels + 1 if request.structure == SCHUR else width
        task.sums_size = width * padded(task.n_stored)
        task.workspace_each = task.sums_size + round_up(task.design.sample_workspace(), 16)
    cdef double most_chunks = MAX_SUM_BYTES / sizeof(double) / task.workspace_each
    cdef double cost = n * DRAW_COST + rows * row_cost
    most_chunks = min(most_chunks, cost / task.sums_size)  # each has its sums to clear and add up
    task.n_chunks = <int>max(1.0, min(most_chunks, task.team.chunks_for(cost)))
    if task.n_chunks > 1 and task.reduction is None:
        with gil:
            task.reduction = Reduction(task.team)
    task.reserve(&task.workspaces, task.n_chunks * task.workspace_each)
    return 0


cdef double total_irls_weight(CurvaturePass task) except? -1 nogil:
    cdef double* totals = task.reserve(&task.totals, task.family.n_predictors)
    cdef double[MAX_BLOCK] irls
    cdef double total = 0
    cdef Index k, block, count
    for k in range(task.family.n_predictors):
        totals[k] = 0
        for block in range(count_blocks(task.family.n_rows, MAX_BLOCK)):
            count = min(MAX_BLOCK, task.family.n_rows - block * MAX_BLOCK)
            task.family.irls_weights(k, block * MAX_BLOCK, count, irls)
            totals[k] += block_sum(irls, count)
        total += totals[k]
    return total


cdef double* sum_term(CurvaturePass task, Term term) except NULL nogil:
    cdef double* sums = task.workspaces.data
    task.term = term
    task.team.run(task)
    if task.n_chunks > 1:
        task.reduction.run(sums, task.sums_size, task.n_chunks, task.workspace_each)
    return sums


cdef double* gram_of(CurvaturePass task, Term term) except NULL nogil:
    """Both triangles, with a padded stride. The lower is mirrored in strips that stay in cache."""
    cdef Index first, i, j, width = task.width
    cdef Matrix gram = matrix(sum_term(task, term), width, width, padded(width))
    for first in range(0, width, 16):
        for j in range(min(first + 16, width)):
            for i in range(max(first, j + 1), min(first + 16, width)):
                row_of(gram, j)[i] = row_of(gram, i)[j]
    return row_of(gram, 0)


cdef void extend_sample(
    CurvaturePass task, Sample* sample, Index first, Index count
) noexcept nogil:
    cdef double[MAX_BLOCK] importance
    cdef Index* rows = sample.rows + sample.count
    cdef double* weights = sample.weights + sample.count
    cdef Index i
    if task.certain == 0:
        weigh(task, first, count, weights)
        for i in range(count):
            rows[i] = first + i
    else:
        weigh(task, first, count, importance)
        count = draw(importance, first, count, sampling_of(task), rows, weights)
        for i in range(count):
            weights[i] = importance[rows[i] - first] / weights[i]
    sample.count += count


cdef Sampling sampling_of(CurvaturePass task) noexcept nogil:
    cdef Term term = task.term
    cdef double certain = task.certain
    cdef double rarer = min(task.totals.data[term.k], task.totals.data[term.other])
    if task.request.structure != SHARED_BLOCK:
        certain = min(certain, max(
            LOWEST_THRESHOLD * certain, rarer / (RARE_ROWS_PER_PARAMETER * task.width)
        ))
    cdef Index seed = SEED_STRIDE * (term.k * task.family.n_predictors + term.other)
    return Sampling(certain, seed, task.design.run_bits())


cdef void weigh(CurvaturePass task, Index first, Index count, double* out) noexcept nogil:
    cdef double[MAX_BLOCK] irls
    cdef Index k
    if task.request.structure == FULL:
        task.family.term_weights(task.term, first, count, out)
    else:
        task.family.irls_weights(task.term.k, first, count, out)
    if task.request.structure == SHARED_BLOCK:
        for k in range(1, task.family.n_predictors):
            task.family.irls_weights(k, first, count, irls)
            add_scaled(out, 1, irls, count)


cdef int clear_rows(double* out, Index n_rows, Index length, Team team) except -1 nogil:
    cdef Index i
    for i in range(n_rows):
        clear(out + i * length, length)
        if i % ROWS_PER_CHECK == ROWS_PER_CHECK - 1:
            team.check_signals()
    return 0


cdef void add_block(
    CurvaturePass task, double* out, Index stride, double sign, const double* gram
) noexcept nogil:
    cdef const Index* places = task.design.gram_places
    cdef Index i, j, width = task.width
    for i in range(width):
        if places:
            for j in range(width):
                out[i * stride + j] += sign * gram[places[i] * padded(width) + places[j]]
        else:
            add_scaled(out + i * stride, sign, gram + i * padded(width), width)


cdef void add_term(
    CurvaturePass task, double* hessian, Index size, Term term, const double* gram
) noexcept nogil:
    cdef Index a = term.k * task.width, b = term.other * task.width
    add_block(task, hessian + a * size + a, size, 1, gram)
    if a != b:
        add_block(task, hessian + b * size + b, size, 1, gram)
        add_block(task, hessian + a * size + b, size, -1, gram)
        add_block(task, hessian + b * size + a, size, -1, gram)
