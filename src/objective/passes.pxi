# One blocked, threaded pass over X: scores, a response to them, and X' times that response.

from libc.math cimport exp, fabs, log

cdef enum:
    MAX_RESULTS = 3

# No sampled row stands for more than this many, so a sample cannot overstate the curvature in any
# direction by more than this factor. Nor can a Hessian that passes an audit, by its age. That the
# two do not compound is not proved.
cdef double MAX_INFLATION = 16


cdef class Pass(Task):
    cdef Design design
    cdef Index n_scores, n_sums  # rows of coefficients in, and of sums out
    cdef const double* offset
    cdef Index n_offsets
    cdef Matrix coef
    cdef double* intercepts
    cdef Index block_rows, room_each
    cdef Buffer shared, rooms

    cdef void respond(self, Index first, Matrix scores, double* results) noexcept nogil:
        """Replace the scores by the response, and bring the part's results up to date."""

    cdef Index next_wanted(self, Index first, Index last) noexcept nogil:
        return first

    cdef int prepare(self, Index n_scores, Index n_sums, double nanoseconds) except -1 nogil:
        cdef Index p = self.design.n_columns
        self.n_scores, self.n_sums = n_scores, n_sums
        self.block_rows = min(self.design.block_rows(n_scores), round_up(self.design.n_rows, 16))
        self.parts = self.team.parts_for(nanoseconds)
        while self.parts > 1 and self.parts * n_sums * p > nanoseconds:  # each has its own sums
            self.parts -= 1
        self.room_each = (
            self.sums_room() + n_scores * self.block_rows + self.design.block_room(n_scores)
        )
        return 0

    cdef inline Index table_room(self, Index count) noexcept nogil:
        """For `count` rows of coefficients."""
        cdef Index width = round_up(count, LANES) if self.interleaves(count) else count
        return round_up(width * self.design.n_columns, 16)

    cdef inline bint interleaves(self, Index count) noexcept nogil:
        return count > 1 and self.design.interleaves()

    cdef inline Index sums_room(self) noexcept nogil:
        """The part's sums for the columns, then those for the intercepts, then its results."""
        return self.table_room(self.n_sums) + round_up(self.n_sums + MAX_RESULTS, 16)

    cdef inline double* result(self, int part) noexcept nogil:
        return self.room(part) + self.table_room(self.n_sums) + self.n_sums

    cdef inline double* room(self, int part) noexcept nogil:
        return self.rooms.data + part * self.room_each

    cdef Matrix by_score(self, double* data, Index count) noexcept nogil:
        """View `data` as `count` rows of coefficients, laid out as the design wants them."""
        if self.interleaves(count):
            return transposed(matrix(data, self.design.n_columns, count, round_up(count, LANES)))
        return matrix(data, count, self.design.n_columns, self.design.n_columns)

    cdef int run(self, const double* w) except -1 nogil:
        """With NULL for `w`, the offset is all of each score."""
        self.coef.data = NULL
        if w:
            self.lay_out(w)
        reserve(self, &self.rooms, self.parts * self.room_each)
        return self.team.run(self)

    cdef int lay_out(self, const double* w) except -1 nogil:
        cdef Index k, p = self.design.n_columns, count = self.n_scores
        cdef Index table = self.table_room(count) if self.interleaves(count) else 0
        if self.shared.size < table + count:
            clear(reserve(self, &self.shared, table + count), table)
        self.intercepts = self.shared.data + table
        self.coef = matrix(w + 1, count, p, p + 1)
        for k in range(count):
            self.intercepts[k] = w[k * (p + 1)] - self.design.at_centre(row_of(self.coef, k))
        if self.interleaves(count):
            copy_by_columns(self.coef, self.shared.data, round_up(count, LANES))
            self.coef = self.by_score(self.shared.data, count)
        return 0

    cdef void work(self, int part) noexcept nogil:
        cdef double* room = self.room(part)
        cdef double* result = self.result(part)
        cdef Matrix sums = self.by_score(room, self.n_sums)
        cdef Matrix scores = matrix(room + self.sums_room(), self.n_scores, 0, self.block_rows)
        cdef Index k, done = 0, last = self.boundary(part + 1, self.design.n_rows)
        cdef Block block
        block.first = self.next_wanted(self.boundary(part, self.design.n_rows), last)
        block.scratch = row_of(scores, self.n_scores)
        clear(room, self.sums_room())
        while block.first < last and not (done % 32 == 31 and self.team.should_stop(part)):
            block.count = scores.columns = min(self.block_rows, last - block.first)
            self.start_scores(block.first, scores)
            self.design.load(&block, self.n_scores)
            if self.coef.data:
                self.design.add_scores(&block, self.coef, scores)
            self.respond(block.first, scores, result)
            for k in range(self.n_sums):
                result[k - self.n_sums] += block_sum(row_of(scores, k), block.count)
            if self.n_sums:
                self.design.add_gradient(&block, row_range(scores, 0, self.n_sums), sums)
            block.first = self.next_wanted(block.first + block.count, last)
            done += 1

    cdef void start_scores(self, Index first, Matrix scores) noexcept nogil:
        cdef Index i, k, step = self.n_offsets
        for k in range(self.n_scores):
            fill(row_of(scores, k), self.intercepts[k] if self.coef.data else 0, scores.columns)
        for k in range(self.n_offsets if self.offset else 0):
            for i in range(scores.columns):
                row_of(scores, k)[i] += self.offset[(first + i) * step + k]

    cdef double collect(self, double* out) noexcept nogil:
        """Add up the parts: write their sums, for the centred columns, and return their result."""
        cdef Index k, count = self.n_sums, p = self.design.n_columns
        cdef Matrix sums = self.by_score(self.room(0), count)
        cdef double* totals = self.result(0) - count
        cdef int part
        for part in range(1, self.parts):
            add_scaled(self.room(0), 1, self.room(part), self.sums_room())
        if self.interleaves(count):
            copy_by_columns(transposed(sums), out + 1, p + 1)
        for k in range(count):
            out[k * (p + 1)] = totals[k]
            if not self.interleaves(count):
                copy(out + k * (p + 1) + 1, row_of(sums, k), p)
            if self.design.shifted:
                add_scaled(out + k * (p + 1) + 1, -totals[k], self.design.centres, p)
        return totals[count]


cdef class DerivativePass(Pass):
    """The loss and its gradient or, if `product`, the Hessian times a vector."""

    cdef Family family
    cdef bint product

    cdef void respond(self, Index first, Matrix scores, double* results) noexcept nogil:
        if self.product:
            self.family.apply_curvature(first, scores)
        else:
            results[0] += self.family.evaluate(first, scores)


cdef class AuditPass(Pass):
    """See Objective.audit. Each part's results are an Audit."""

    cdef Family family
    cdef double faint
    cdef bint aged

    cdef Index find_light(self, Index k, Index first, Index count, double* light) noexcept nogil:
        """Write each IRLS weight if it is low enough to matter, else infinity. Count the former.

        No IRLS weight was ever above a quarter of its row's weight.
        """
        cdef const double* weights = self.family.weights_from(first)
        cdef double faint = self.faint, share = self.aged / (4 * MAX_INFLATION)
        cdef Index i, found = 0
        cdef bint low
        self.family.curvature(k, k, first, count, light)
        for i in range(count):
            low = (light[i] < max(faint, share * weights[i])) & (weights[i] > 0)
            light[i] = light[i] if low else INFINITY
            found += low
        return found

    cdef Index next_wanted(self, Index first, Index last) noexcept nogil:
        cdef double[32] light
        cdef Index i, k, count, nearest
        for first from first <= first < last by 32:
            nearest = count = min(32, last - first)
            for k in range(self.family.n_scores):
                if nearest and self.find_light(k, first, nearest, light):
                    nearest = 0
                    while light[nearest] == INFINITY:
                        nearest += 1
            if nearest < count:
                return first + nearest
        return last

    cdef void respond(self, Index first, Matrix scores, double* results) noexcept nogil:
        cdef double[MAX_BLOCK] curvature
        cdef Index i, k, count = self.family.n_scores
        cdef const double* weights = self.family.weights_from(first)
        cdef Audit* audit = <Audit*>results
        cdef double ahead, behind, former
        for k from 0 <= k < scores.rows by count:
            self.family.measure_from_own_class(first, row_range(scores, k, count))
        for k in range(count):
            self.find_light(k, first, scores.columns, curvature)
            for i in range(scores.columns):
                if curvature[i] == INFINITY:
                    continue
                ahead = fabs(row_of(scores, k)[i]) * (curvature[i] < self.faint)
                audit.drift = max(audit.drift, ahead * (curvature[i] > 0))
                audit.reach = max(audit.reach, ahead)
                behind = fabs(row_of(scores, count + k)[i]) if self.aged else 0
                if behind > log(MAX_INFLATION):
                    former = min(exp(behind + log(curvature[i] + 1e-320)), weights[i] / 4)
                    audit.lost += former * row_of(scores, 2 * count + k)[i] ** 2


cdef class FirthPass(Pass):
    """Each row's leverage times (p - 1/2). Score 0 is the model's, and the rest are R x.

    The result counts the rows whose score is so loose that another peak may predict them otherwise.
    In 400 random problems with a higher peak, some row's variance was at least 1.8 times this bar.
    """

    cdef Family family
    cdef Buffer sums

    cdef void respond(self, Index first, Matrix scores, double* results) noexcept nogil:
        cdef double[MAX_BLOCK] variance
        cdef double* z
        cdef Index i, k, loose = 0
        clear(variance, scores.columns)
        for k in range(1, scores.rows):
            z = row_of(scores, k)
            for i in range(scores.columns):
                variance[i] += z[i] * z[i]
        z = row_of(scores, 0)
        for i in range(scores.columns):
            loose += variance[i] > 1 + fabs(z[i])
            z[i] = variance[i] * (sigmoid_of(z[i]) - 0.5)
        self.family.apply_curvature(first, row_range(scores, 0, 1))
        results[0] += loose
