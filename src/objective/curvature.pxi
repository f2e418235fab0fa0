# The Hessian as weighted Gram matrices. With several classes it is the sum, over each pair, of
# (e_k - e_l)(e_k - e_l)' times the Gram matrix weighted by p_k p_l. Every term is semi-definite,
# so any sample of the terms is too.

from libc.math cimport INFINITY

cdef double NEGLIGIBLE = 1e-4  # of the weight at which a row is certain to be drawn
cdef double MAX_SUM_BYTES = 2e9  # fewer threads are used rather than more memory than this

cdef struct Lottery:
    double certain  # a row of this importance is always drawn; 0 for every row
    Index seed
    int run_bits  # runs of 2 ** run_bits rows share their luck


cdef Index draw(
    const double* importance, Index first, Index count, Lottery lottery, Index* rows,
    double* chances,
) noexcept nogil:
    """Draw rows with chances in proportion to their importance, and return how many."""
    cdef double[MAX_BLOCK] chance
    cdef double scale = 1 / lottery.certain, least = 1 / MAX_INFLATION, negligible = NEGLIGIBLE
    cdef double share, luck
    cdef Index i, drawn = 0
    for i in range(count):
        share = importance[i] * scale
        chance[i] = min(max(share, least), 1.0)
        luck = scatter(lottery.seed + ((first + i) >> lottery.run_bits))
        chance[i] *= (luck < chance[i]) & (share > negligible)
    for i in range(count):
        rows[drawn] = first + i
        chances[drawn] = chance[i]
        drawn += to_bits(chance[i]) != 0
    return drawn


cdef class CurvaturePass(Task):
    cdef Design design
    cdef Family family
    cdef Request request
    cdef Index k, other  # the pair of scores in hand, unless they are pooled
    cdef Index width, sums_room, room_each
    cdef double certain  # see Lottery
    cdef double n_drawn  # about; only part 0 counts
    cdef Buffer rooms, by_score

    cdef int run(self, Request request, RowCosts costs, double* out) except -1 nogil:
        cdef Index k, other, n_scores = self.family.n_scores, width = self.design.n_columns + 1
        cdef Index size = n_scores * width
        self.prepare(request, costs)
        self.n_drawn = 0
        if request.detail == POOLED:
            clear(out, width * width)
            add_block(out, width, 1, self.mirrored(self.sum_pair(0, 0)))
            copy(out + width * width, self.by_score.data, n_scores)
            return 0
        cdef Index length = size if request.detail == FULL else width
        for k in range(0 if request.detail == MOMENTS else size):
            clear(out + k * length, length)
            if k % 256 == 255:
                self.team.check_signals()
        for k in range(n_scores):
            if request.detail == MOMENTS:
                copy(out + 2 * k * width, self.sum_pair(k, k), 2 * width)
            elif request.detail == BLOCKS or n_scores == 1:
                add_block(out + k * width * width, width, 1, self.mirrored(self.sum_pair(k, k)))
            else:
                for other in range(k):
                    add_pair(out, size, k, other, self.mirrored(self.sum_pair(k, other)))
        return 0

    cdef int prepare(self, Request request, RowCosts costs) except -1 nogil:
        cdef Index n = self.design.n_rows, width = self.design.n_columns + 1
        cdef double terms = count_terms(request.detail, self.family.n_scores)
        cdef double rows = min(<double>n, request.rows / terms)
        cdef bint moments = request.detail == MOMENTS
        self.request, self.width = request, width
        self.certain = 0
        if request.rows < INFINITY or request.detail == POOLED:
            reserve(self, &self.by_score, self.family.n_scores)
            self.certain = self.total_curvature() / request.rows
            self.certain /= 2 if request.detail == FULL and terms > 1 else 1
        self.sums_room = round_up(2 * width, 16) if moments else width * padded(width)
        self.room_each = self.sums_room + round_up(0 if moments else self.design.sample_room(), 16)
        self.parts = self.team.parts_for(n + rows * (costs.moments if moments else costs.gram))
        self.parts = <int>max(1.0, min(<double>self.parts, MAX_SUM_BYTES / 8 / self.room_each))
        reserve(self, &self.rooms, self.parts * self.room_each)
        return 0

    cdef double total_curvature(self) noexcept nogil:
        cdef double[MAX_BLOCK] curvature
        cdef double total = 0
        cdef Index k, first, count
        for k in range(self.family.n_scores):
            self.by_score.data[k] = 0
            for first from 0 <= first < self.family.n_rows by MAX_BLOCK:
                count = min(MAX_BLOCK, self.family.n_rows - first)
                self.family.curvature(k, k, first, count, curvature)
                self.by_score.data[k] += block_sum(curvature, count)
            total += self.by_score.data[k]
        return total

    cdef double* sum_pair(self, Index k, Index other) except NULL nogil:
        cdef int part
        self.k, self.other = k, other
        self.team.run(self)
        for part in range(1, self.parts):
            add_scaled(self.rooms.data, 1, self.rooms.data + part * self.room_each, self.sums_room)
        return self.rooms.data

    cdef Matrix mirrored(self, double* lower) noexcept nogil:
        cdef Matrix gram = matrix(lower, self.width, self.width, padded(self.width))
        cdef Index first, i, j
        for first in range(0, self.width, 16):
            for j in range(min(first + 16, self.width)):
                for i in range(max(first, j + 1), min(first + 16, self.width)):
                    row_of(gram, j)[i] = row_of(gram, i)[j]
        return gram

    cdef void work(self, int part) noexcept nogil:
        cdef double* sums = self.rooms.data + part * self.room_each
        cdef Index[MAX_SAMPLE] rows
        cdef double[MAX_SAMPLE] weights
        cdef Sample sample = Sample(
            &rows[0], &weights[0], 0, self.request.single, sums + self.sums_room
        )
        cdef Index first, last = self.boundary(part + 1, self.design.n_rows)
        clear(sums, self.sums_room)
        for first from self.boundary(part, self.design.n_rows) <= first < last by MAX_BLOCK:
            self.extend(&sample, first, min(MAX_BLOCK, last - first))
            if sample.count > (MAX_BLOCK if first + MAX_BLOCK < last else 0):
                self.add_sample(&sample, sums)
                if part == 0:
                    self.n_drawn += sample.count * self.parts
                sample.count = 0
                if self.width > 64 and self.team.should_stop(part):
                    break

    cdef void extend(self, Sample* sample, Index first, Index count) noexcept nogil:
        cdef double[MAX_BLOCK] curvature
        cdef Index* rows = sample.rows + sample.count
        cdef double* weights = sample.weights + sample.count
        cdef Index i, seed = 7919 * (self.k * self.family.n_scores + self.other)
        cdef Lottery lottery = Lottery(self.certain, seed, self.design.run_bits())
        if self.certain == 0:
            self.weigh(first, count, weights)
            for i in range(count):
                rows[i] = first + i
            sample.count += count
            return
        if self.request.detail != POOLED:  # however rare a class is, it needs terms of its own
            lottery.certain = min(self.certain, max(1e-6 * self.certain, min(
                self.by_score.data[self.k], self.by_score.data[self.other]
            ) / (8 * self.width)))
        self.weigh(first, count, curvature)
        count = draw(curvature, first, count, lottery, rows, weights)
        for i in range(count):
            weights[i] = curvature[rows[i] - first] / weights[i]
        sample.count += count

    cdef void weigh(self, Index first, Index count, double* out) noexcept nogil:
        cdef double[MAX_BLOCK] curvature
        cdef Index k
        self.family.curvature(self.k, self.other, first, count, out)
        for k in range(1, self.family.n_scores if self.request.detail == POOLED else 1):
            self.family.curvature(k, k, first, count, curvature)
            add_scaled(out, 1, curvature, count)

    cdef void add_sample(self, Sample* sample, double* sums) noexcept nogil:
        cdef Index i
        if self.request.detail != MOMENTS:
            self.design.add_gram(sample, matrix(sums, self.width, self.width, padded(self.width)))
            return
        for i in range(sample.count):
            sums[0] += sample.weights[i]
        sums[self.width] = sums[0]
        self.design.add_moments(sample, sums + 1, sums + self.width + 1)


cdef inline double count_terms(Detail detail, Index n_scores) noexcept nogil:
    """How many Gram matrices a Hessian is made of."""
    if detail == FULL:
        return max(1, n_scores * (n_scores - 1) // 2)
    return 1 if detail == POOLED else n_scores


cdef void add_block(double* out, Index stride, double sign, Matrix gram) noexcept nogil:
    cdef Index i
    for i in range(gram.rows):
        add_scaled(out + i * stride, sign, row_of(gram, i), gram.columns)


cdef void add_pair(double* hessian, Index size, Index k, Index other, Matrix gram) noexcept nogil:
    cdef Index a = k * gram.rows, b = other * gram.rows
    add_block(hessian + a * size + a, size, 1, gram)
    add_block(hessian + b * size + b, size, 1, gram)
    add_block(hessian + a * size + b, size, -1, gram)
    add_block(hessian + b * size + a, size, -1, gram)
