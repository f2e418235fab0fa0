# The step for L1 penalties and bounds: minimise the quadratic model with them. Coordinate descent
# finds which parameters are at zero or a bound; Newton's step on the face of the others finishes.

from libc.math cimport INFINITY, copysign, fabs

# Not proved: a search of the model that has not settled may have found only this part of its gain.
cdef double UNSETTLED = 10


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
    cdef bint blind  # see Proposal
    cdef double gain  # in the model, so far
    cdef double reduction  # of a face's gap, that is worth iterating for

    def __cinit__(self, Objective objective, Penalty penalty, Planner planner):
        self.w = self.allocate(7 * self.size)
        self.gradient, self.face = self.w + self.size, self.w + 2 * self.size
        self.slopes, self.newton = self.w + 3 * self.size, self.w + 4 * self.size
        self.move, self.image = self.w + 5 * self.size, self.w + 6 * self.size

    cdef Habits habits(self) noexcept nogil:
        """Sweeps over the rows need them in this process, and are cautious with several classes."""
        cdef double eagerness = 20 if self.objective.n_scores == 1 else 45
        return Habits(eagerness if self.objective.is_local() else INFINITY, 4, 0, False, False)

    cdef int begin(self, Point* here, bint resume, bint precise) except -1 nogil:
        if resume and self.model is not None:
            self.planner.resume()
            if self.model is self.gram:
                self.gram.factored = False  # it holds the old L2 penalty
            return 0
        self.trusts_sweeps = True
        return Step.begin(self, here, resume, precise)

    cdef int renew(self, Point* here) except -1 nogil:
        cdef bint full = self.planner.current().detail == FULL
        if self.model is None or (self.model is self.gram) != full:
            with gil:
                parts = self.objective, self.penalty, self.planner
                if full:
                    self.model = self.gram = GramQuadratic(*parts)
                else:
                    self.model = self.rows = RowQuadratic(*parts)
        self.model.renew(here.value)
        while self.planner.remedy(self.model.flaw):
            self.model.renew(here.value)
        self.planner.renewed()
        self.damped = self.objective.damping > 0
        return 0

    cdef int learn(self, Point* old, Point* new, double length) except -1 nogil:
        if self.model is self.gram and not self.planner.is_insisting():
            self.gram.learn(old, new)
        return 0

    cdef void write_probe(self, double* out) noexcept nogil:
        self.model.write_probe(out)

    cdef bint takes_damping(self) noexcept nogil:
        return self.model is self.rows or self.planner.is_due()

    cdef int propose(
        self, Point* here, double target, double aim, double* direction, Proposal* known
    ) except -1 nogil:
        if self.planner.is_due():
            self.planner.review(0, 0, aim)
            self.renew(here)
        elif self.model is self.rows and not self.planner.is_fresh():
            self.rows.renew(here.value)
            self.damped = self.objective.damping > 0
        self.minimise_model(here, target, aim, known)
        if self.planner.review(known.decrement, known.bound, aim) and (
            self.planner.current().detail == FULL
        ):
            self.renew(here)
            self.minimise_model(here, target, aim, known)
        while self.planner.remedy(self.model.flaw):
            self.renew(here)
            self.minimise_model(here, target, aim, known)
        self.planner.note(known.decrement)
        known.duality_gap, known.rounding = INFINITY, self.model.rounding(here.w)
        known.fresh = self.model is self.rows or self.planner.is_fresh()
        known.exact = self.model is self.rows or self.planner.is_whole()
        # With few rows some directions are flat, but old or updated curvature hides that.
        known.second_order = known.trusted = not self.damped and (
            known.fresh or self.planner.terms(BLOCKS) > 2 * self.size and not self.gram.distorted
        )
        combine(direction, 1, self.w, -1, here.w, self.size)
        return 0

    cdef int minimise_model(
        self, Point* here, double target, double aim, Proposal* known
    ) except -1 nogil:
        cdef double decrease, swept
        cdef bint settled = False, dear = self.model is self.rows or self.planner.current().refined
        cdef Index _
        copy(self.w, here.w, self.size)
        copy(self.gradient, here.gradient, self.size)
        self.blind = False
        self.gain = swept = self.model.sweep(self.w, self.gradient, False)
        # Sweeps that settle at once may yet hide a slow direction, so the last step needs faces.
        cdef bint swept_only = self.model.swept_well and self.trusts_sweeps and swept > 2 * target
        # Little accuracy is needed while the model is poor, or once the target is near.
        self.reduction = max(2e-3, min(0.1, 8 * swept / here.value), min(0.02, 0.01 * aim / swept))
        for _ in range(0 if swept_only else self.model.max_rounds):
            self.descend_on_faces()
            if dear and self.unblocked and self.gain > aim:
                break  # the next quadratic model is worth more than finishing this one
            decrease = self.model.sweep(self.w, self.gradient, self.unblocked)
            self.gain += decrease
            settled = decrease <= max(self.model.settled * self.gain, 1e-9 * aim)
            if settled and (self.unblocked or self.gain < 1e-4 * aim):
                break
            if self.model.flaw and self.planner.current().single:
                break
        known.decrement, known.blind = max(self.gain, 0.0), self.blind
        self.trusts_sweeps &= not (self.model.swept_well and self.gain > 2 * max(swept, aim))
        known.bound = self.model.bound(
            here, known.decrement * (1 if settled and self.model is self.gram else UNSETTLED)
        )
        return 0

    cdef int descend_on_faces(self) except -1 nogil:
        """Keep each parameter that blocks the way where it is, lest a sweep free it too soon."""
        cdef double gain
        cdef Index _
        for _ in range(self.model.max_faces):
            gain = self.descend_on_face()
            self.gain += gain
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
        cdef bint blind = self.model.solve_face(self.slopes, self.face, self.reduction, self.newton)
        for j in range(self.size):
            if self.newton[j] != 0:
                reach = min(reach, (self.edge(j) - self.w[j]) / self.newton[j])
        self.unblocked = reach == 1
        self.blind |= blind and self.unblocked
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
