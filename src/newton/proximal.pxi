# The step for L1 penalties and bounds: minimise the quadratic model with them. Coordinate descent
# finds which parameters are at zero or a bound; Newton's step on the face of the others finishes.

from libc.math cimport INFINITY, copysign, fabs


cdef class ProximalStep(Step):
    cdef Quadratic model  # one of the next two
    cdef GramQuadratic gram
    cdef RowQuadratic rows
    cdef double* w  # the model's minimiser so far
    cdef double* gradient  # of the model, there
    cdef double* face
    cdef double* slopes
    cdef double* newton
    cdef double* move
    cdef double* image
    cdef bint unblocked  # the last face's Newton step was taken whole
    cdef bint trusts_sweeps
    cdef bint swept_only  # the last proposal looked at no face
    cdef double reduction  # of a face's gap, that is worth iterating for

    def __cinit__(self, Objective objective, Penalty penalty, Planner planner):
        self.w = self.allocate(7 * self.size)
        self.gradient, self.face = self.w + self.size, self.w + 2 * self.size
        self.slopes, self.newton = self.w + 3 * self.size, self.w + 4 * self.size
        self.move, self.image = self.w + 5 * self.size, self.w + 6 * self.size
        # Sweeps over the rows need them in this process, and are cautious with several classes.
        planner.eagerness = 20 if objective.n_scores == 1 else 45
        if not isinstance(objective, LocalObjective):
            planner.eagerness = INFINITY
        planner.uses_blocks = planner.pools = False
        planner.refactorings = 4

    cdef int begin(self, bint resume) except -1 nogil:
        if resume and self.model is not None:
            self.damper.set_strength(0)
            self.planner.resume()
            if self.model is self.gram:
                self.gram.factored = False  # it holds the old L2 penalty
            return 0
        self.trusts_sweeps = True
        return Step.begin(self, resume)

    cdef int renew(self) except -1 nogil:
        cdef bint full = self.planner.request.detail == FULL
        if self.model is None or (self.model is self.gram) != full:
            with gil:
                parts = self.objective, self.penalty, self.planner
                if full:
                    self.model = self.gram = GramQuadratic(*parts)
                else:
                    self.model = self.rows = RowQuadratic(*parts)
        self.model.renew()
        while self.planner.remedy(self.model.flaw):
            self.model.renew()
        self.planner.renewed()
        return 0

    cdef int learn(self, Point* old, Point* new, double length) except -1 nogil:
        if self.model is self.gram:
            self.gram.learn(old, new)
        return Step.learn(self, old, new, length)

    cdef int shorten(self, Point* here) except -1 nogil:
        cdef bint can_stiffen = self.damper.strength < 1
        self.damper.stiffen(self.w, here.w, 2e3 * self.gap, here.w)
        if self.model is self.gram:
            self.gram.factored = False
        return can_stiffen

    cdef bint is_reliable(self) noexcept nogil:
        """With few rows some directions are flat, but old or updated curvature hides that."""
        return Step.is_reliable(self) and (
            self.planner.fresh or self.planner.terms(BLOCKS) > 2 * self.size
        )

    cdef bint vouches(self) noexcept nogil:
        self.trusts_sweeps &= not self.swept_only
        return not self.swept_only and Step.vouches(self)

    cdef int propose(self, Point* here, double target, double* direction) except -1 nogil:
        if self.model is self.rows and not self.planner.fresh:
            self.rows.renew()
        elif self.planner.expired:
            self.renew()
        self.planner.expired = False
        self.minimise_model(here, target)
        cdef bint renewing = self.planner.review(self.gap, self.bound, target)
        if renewing and self.planner.request.detail == FULL:
            self.renew()
            self.minimise_model(here, target)
        while self.planner.remedy(self.model.flaw):
            self.renew()
            self.minimise_model(here, target)
        self.planner.last_gap = self.gap
        self.planner.fresh |= self.model is self.rows
        self.second_order = self.is_reliable()
        self.sure = self.model is self.rows or self.planner.is_whole()
        combine(direction, 1, self.w, -1, here.w, self.size)
        return 0

    cdef int minimise_model(self, Point* here, double target) except -1 nogil:
        cdef double decrease, swept
        cdef bint settled = False, dear = self.model is self.rows or self.planner.sharp
        cdef Index _
        copy(self.w, here.w, self.size)
        copy(self.gradient, here.gradient, self.size)
        self.gap = swept = self.model.sweep(self.w, self.gradient, False)
        # Sweeps that settle at once may yet hide a slow direction, so the last step needs faces.
        self.swept_only = self.model.swept_well and self.trusts_sweeps and swept > 2 * target
        # Little accuracy is needed while the model is poor, or once the target is near.
        self.reduction = max(
            2e-3, min(0.1, 8 * swept / here.value), min(0.02, 0.01 * target / swept)
        )
        for _ in range(0 if self.swept_only else self.model.max_rounds):
            self.descend_on_faces()
            if dear and self.unblocked and self.gap > target:
                break  # the next quadratic model is worth more than finishing this one
            decrease = self.model.sweep(self.w, self.gradient, self.unblocked)
            self.gap += decrease
            settled = decrease <= max(self.model.settled * self.gap, 1e-9 * target)
            if settled and (self.unblocked or self.gap < 1e-4 * target):
                break
            if self.model.flaw and self.planner.request.single:
                break
        self.gap = max(self.gap, 0.0)
        self.trusts_sweeps &= not (self.model.swept_well and self.gap > 2 * max(swept, target))
        self.bound = self.gap * MAX_INFLATION * (1 if settled and self.model is self.gram else 10)
        return 0

    cdef int descend_on_faces(self) except -1 nogil:
        """Keep each parameter that blocks the way where it is, lest a sweep free it too soon."""
        cdef double gain
        cdef Index _
        for _ in range(self.model.max_faces):
            gain = self.descend_on_face()
            self.gap += gain
            if self.unblocked or gain == 0:
                break
            self.objective.team.check_signals()
        return 0

    cdef double descend_on_face(self) except? -1 nogil:
        """Follow Newton's step, stopping each parameter at zero or its bound; return the gain."""
        cdef double reach = 1, length = 1, change
        cdef Index j
        for j in range(self.size):
            self.face[j] = self.penalty.free[j] and (
                self.penalty.lower[j] < self.w[j] < self.penalty.upper[j]
                and (self.w[j] != 0 or self.penalty.l1[j] == 0)
            )
            self.slopes[j] = self.face[j] * (
                self.gradient[j] + copysign(self.penalty.l1[j], self.w[j])
            )
        self.model.solve_face(self.slopes, self.face, self.reduction, self.newton)
        for j in range(self.size):
            if self.newton[j] != 0:
                reach = min(reach, (self.edge(j) - self.w[j]) / self.newton[j])
        self.unblocked = reach == 1
        self.planner.blind |= self.unblocked and self.model.blind
        while True:
            change = self.try_length(length)
            if change < 0 or length <= reach:
                break
            length = length / 4 if length / 4 > max(reach, 0.01) else reach
        if not change < 0:
            return 0
        self.penalty.move(self.w, 1, self.move, self.slopes)
        copy(self.w, self.slopes, self.size)
        add_scaled(self.gradient, 1, self.image, self.size)
        return -change

    cdef inline double edge(self, Index j) noexcept nogil:
        """Where parameter j leaves the face, going the way of Newton's step."""
        cdef bint kink = self.penalty.l1[j] > 0 and (self.w[j] > 0) != (self.newton[j] > 0)
        if kink:
            return self.penalty.clip(j, 0)
        return self.penalty.upper[j] if self.newton[j] > 0 else self.penalty.lower[j]

    cdef double try_length(self, double length) except? -1 nogil:
        cdef double room
        cdef Index j
        for j in range(self.size):
            self.move[j] = length * self.newton[j]
            room = self.edge(j) - self.w[j]
            if self.move[j] != 0 and fabs(self.move[j]) >= fabs(room) * (1 - 1e-12):
                self.move[j] = room
        self.model.multiply(self.move, self.image)
        return (
            dot(self.move, self.gradient, self.size) + dot(self.move, self.image, self.size) / 2
            + self.penalty.l1_change(self.w, self.move)
        )
