# The model with the loss's Hessian as a matrix, kept up to date between renewals by BFGS.

from libc.math cimport fabs, sqrt

cdef double FACE_RIDGE = 1e-11  # along a flat direction, it sends the step on to the face's edge
cdef double MAX_GROWTH = 4  # more comes from a row that was passed, whose loss no audit would see


cdef class GramQuadratic(Quadratic):
    cdef Buffer hessian, room
    cdef Factoriser factoriser
    cdef Factor factor  # of a face
    cdef bint factored
    cdef Index capacity
    cdef Index* members  # the factor's parameters
    cdef Index* places  # each parameter's place among those, or -1
    cdef double* work
    cdef double* image
    cdef double* measured  # the diagonal, before any update
    cdef bint distorted  # updates have raised some of it by more than MAX_GROWTH
    cdef double scale

    def __cinit__(self, Objective objective, Penalty penalty, Planner planner):
        self.factoriser = Factoriser(objective, penalty)
        self.work, self.image = self.allocate(self.size), self.allocate(self.size)
        self.measured = self.allocate(self.size)
        self.members = <Index*>self.allocate(2 * self.size)
        self.places = self.members + self.size
        self.settled, self.max_rounds, self.max_faces = 1e-6, 50, self.size

    cdef inline double* row(self, Index j) noexcept nogil:
        return self.hessian.data + j * self.size

    cdef int renew(self, double scale) except -1 nogil:
        cdef bint single = self.planner.current().single
        cdef Index j
        fetch_curvature(self, self.objective, self.planner.current(), &self.hessian)
        self.flaw, self.factored, self.scale, self.distorted = SOUND, False, scale, False
        for j in range(self.size):
            self.measured[j] = self.row(j)[j]
            if self.penalty.free[j] and self.row(j)[j] + self.penalty.l2[j] == 0:
                self.flaw = MISSING
            elif single and self.penalty.free[j] and not 1e-30 < self.row(j)[j] < 1e300:
                self.flaw = self.flaw or SINGULAR
        return 0

    cdef int multiply(self, const double* v, double* out) except -1 nogil:
        if self.planner.current().refined:
            self.objective.multiply(v, out)
        else:
            self.multiply_loss(v, out)
        self.penalty.add_ridge(v, out)
        return 0

    cdef void multiply_loss(self, const double* v, double* out) noexcept nogil:
        cdef Index j
        clear(out, self.size)
        for j in range(self.size):
            if v[j] != 0:
                add_scaled(out, v[j], self.row(j), self.size)

    cdef void learn(self, Point* old, Point* new) noexcept nogil:
        cdef double* move = self.work
        cdef double* change = <double*>self.members
        cdef Index j
        self.factored = False
        for j in range(self.size):
            move[j] = new.w[j] - old.w[j]
            change[j] = new.gradient[j] - old.gradient[j] - self.penalty.l2[j] * move[j]
            change[j] *= self.row(j)[j] != 0  # a constant column's slope is only rounding error
        self.multiply_loss(move, self.image)
        cdef double seen = dot(move, change, self.size), expected = dot(move, self.image, self.size)
        if seen > 1e-3 * expected > 1e-18 * fabs(new.value):  # else it may be rounding error
            for j in range(self.size):
                add_scaled(self.row(j), change[j] / seen, change, self.size)
                add_scaled(self.row(j), -self.image[j] / expected, self.image, self.size)
                self.distorted |= self.row(j)[j] > MAX_GROWTH * self.measured[j]

    cdef double bound(self, Point* here, double decrement) noexcept nogil:
        return MAX_INFLATION * decrement

    cdef double rounding(self, const double* w) noexcept nogil:
        cdef double total = 0
        cdef Index j
        for j in range(self.size):
            total += w[j] * w[j] * self.measured[j]
        return EPSILON * sqrt(total)

    cdef void write_probe(self, double* out) noexcept nogil:
        cdef Index j
        for j in range(self.size):
            out[j] = random_sign(j) / sqrt(self.measured[j]) if self.measured[j] > 0 else 0

    cdef double sweep(self, double* w, double* gradient, bint briefly) except? -1 nogil:
        """Unless `briefly`, go on a while, to spare the faces some of their changes."""
        cdef double total = 0, last
        cdef Index j, _, nonzero = 0
        for j in range(self.size):
            nonzero += w[j] != 0
        for _ in range(1 if briefly else 3 + min(max(nonzero, self.size // 2) // 40, 12)):
            last = 0
            for j from 0 <= j < self.size by self.objective.width:
                last += self.sweep_score(j, w, gradient)
            last += self.penalty.shift_to_medians(w)
            total += last
            self.swept_well = last <= 1e-4 * total
            if self.swept_well:
                break
        self.objective.team.check_signals()
        return total

    cdef double sweep_score(self, Index first, double* w, double* gradient) noexcept nogil:
        cdef const double* ones = self.row(first)
        cdef double share = self.penalty.free[first] / ones[first] if ones[first] > 0 else 0
        cdef double total = 0, shift = 0, mean, slope, curvature, new, move
        cdef Index j
        for j in range(first, first + self.objective.width):
            mean = share * ones[j] if j > first else 0
            slope = gradient[j] - mean * gradient[first]
            if self.stays(j, w[j], slope):
                continue
            curvature = self.penalty.l2[j] + max(
                self.row(j)[j] - mean * ones[j], 1e-12 * self.row(j)[j]
            )
            new = self.penalty.best_coordinate(j, w[j], slope, curvature)
            move = new - w[j]
            if move != 0:
                total += self.decrease(j, w[j], new, slope, curvature)
                w[j] = new
                shift -= mean * move
                add_scaled(gradient, move, self.row(j), self.size)
                gradient[j] += self.penalty.l2[j] * move
        w[first] += shift  # this could wait, since it changes no centred column's slope
        add_scaled(gradient, shift, ones, self.size)
        return total

    cdef int solve_face(
        self, const double* slopes, const double* face, double reduction, double* out
    ) except -1 nogil:
        cdef Index a
        if not (self.factored and self.update_factor(face)):
            self.refactor(face)
        for a in range(self.factor.upper.rows):
            self.work[a] = -slopes[self.members[a]]
        cdef bint blind = solve(&self.factor, self.work)
        clear(out, self.size)
        for a in range(self.factor.upper.rows):
            out[self.members[a]] += self.work[a]
        self.planner.charge(0.1 * self.size * self.factor.upper.rows)
        return blind

    cdef inline bint belongs(self, Index j, const double* face) noexcept nogil:
        """On the face, and not the first class's share of a column that the loss cannot pin."""
        return face[j] and not (
            j < self.objective.width < self.size
            and self.penalty.floating[j] and self.penalty.l2[j] == 0
        )

    cdef inline double ridged(self, Index j) noexcept nogil:
        cdef double ridge = 0 if self.planner.current().refined else FACE_RIDGE
        return self.row(j)[j] * (1 + ridge) + self.penalty.l2[j]

    cdef int refactor(self, const double* face) except -1 nogil:
        cdef Index a, b, count = 0
        cdef double* row
        for a in range(self.size):
            self.places[a] = count if self.belongs(a, face) else -1
            self.members[count] = a
            count += self.places[a] >= 0
        self.capacity = min(self.size, count + count // 4 + 8)
        self.factor = place_factor(reserve(self, &self.room, factor_room(self.size)), self.capacity)
        self.factor.upper.rows = self.factor.upper.columns = count
        for a in range(count):
            row = row_of(self.factor.upper, a)
            for b in range(a, count):
                row[b] = self.row(self.members[a])[self.members[b]]
            row[a] = self.ridged(self.members[a])
        fill(self.factor.ridges, 1, count)
        self.factor.resolution = DEPENDENT if self.planner.current().refined else 2 * FACE_RIDGE
        self.factoriser.factorise_hessian(
            &self.factor, self.members, self.planner.current().refined, self.scale
        )
        self.planner.charge(cholesky_cost(count))
        if self.planner.current().single or self.planner.current().rows < INFINITY:
            self.flaw = self.flaw or find_flaw(&self.factor, self.planner.current().single)
        self.factored = True
        return 0

    cdef bint update_factor(self, const double* face) noexcept nogil:
        """Follow a small change of face; or return False."""
        cdef Index a, j, count, changes = 0
        for j in range(self.size):
            changes += self.belongs(j, face) != (self.places[j] >= 0)
        if changes > 3 + self.factor.upper.rows // 16:
            return False
        for j in range(self.size):
            if self.places[j] >= 0 and not self.belongs(j, face):
                drop_column(&self.factor, self.places[j])
                self.places[j] = -1
        for j in range(self.size):
            if self.places[j] < 0 and self.belongs(j, face):
                count = self.factor.upper.rows
                if count == self.capacity or self.planner.current().refined:
                    return False
                for a in range(count):
                    self.work[a] = self.row(j)[self.members[a]]
                self.work[count] = self.ridged(j)
                if not append_column(&self.factor, self.work):
                    return False
                self.members[count], self.places[j] = j, count
        return True
