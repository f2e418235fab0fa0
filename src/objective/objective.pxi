# What the Newton loop knows of a problem: the unpenalised loss and its derivatives.
#
# Parameters are a row for each score: its value at `centre`, then a coefficient for each column.
# A model without an intercept has its centre at zero and that first slot frozen.

from libc.math cimport INFINITY, NAN

cpdef enum Detail:  # how much of the Hessian
    MOMENTS  # for each score, its first row and its diagonal
    POOLED  # the sum of the scores' diagonal blocks, and then each one's first entry
    BLOCKS  # for each score, its diagonal block
    FULL

cdef struct Request:
    Detail detail
    double rows  # about how many (row, pair of scores) terms to sample; infinite for all
    bint single  # float32 products will do
    bint refined  # pivots that are lost in rounding error are to be measured from the rows

cdef struct Costs:  # rough nanoseconds on one thread
    double n_rows
    double gradient
    RowCosts row
    double bytes  # of X
    double uptake  # the share of the terms asked for that a sample of the full Hessian will hold

cdef struct Work:
    Index passes, products, hessians

cdef struct Audit:  # of the rows with little IRLS weight
    double drift  # the most that the step moves one that has any
    double reach  # the same, with those whose weight has underflowed
    double lost  # the probe's curvature that came from rows which have since lost their weight


cdef class Objective(Owner):
    cdef readonly Index n_scores, width, size
    cdef readonly object centre
    cdef readonly double total_weight
    cdef const double* centres
    cdef Team team
    cdef Costs costs
    cdef Work work
    cdef public double damping  # of the curvature, from the next evaluation on; see Family

    cdef int set_up(self, Index n_scores, object centre, Team team) except -1:
        self.n_scores = n_scores
        self.width = len(centre) + 1
        self.size = n_scores * self.width
        self.centre = centre
        self.centres = doubles_of(centre, self.width - 1)
        self.team = team
        return 0

    cdef double evaluate(self, const double* w, double* gradient) except? -1 nogil:
        """The loss at `w`, which is where the methods below then apply."""
        return 0

    cdef int multiply(self, const double* v, double* out) except -1 nogil:
        return 0

    cdef int curvature(self, Request request, double* out) except -1 nogil:
        return 0

    cdef int audit(self, const double* moves, bint aged, double faint, Audit* out) except -1 nogil:
        """Look at the rows whose IRLS weight is below `faint`, or may have been far more.

        `moves` holds a step and then, if the curvature is `aged`, the displacement since it was
        taken and a probe: a generic move of unit curvature along each axis.
        """
        out[0] = Audit(0, 0, 0)
        return 0

    cdef bint is_convex(self) noexcept nogil:
        return True

    cdef bint is_local(self) noexcept nogil:
        return False

    cdef double null_loss(self) noexcept nogil:
        """That of the model with only intercepts, if it is known without a pass; else NaN."""
        return NAN

    cdef double add_firth_gradient(self, const double* w_and_root, double* out) except -1 nogil:
        """Add the gradient of -log det(H) / 2, given w and the rows of R, with R'R H's inverse.

        Return how many rows are loose: see FirthPass.
        """
        return 0

    cdef int guard_against(self, const double* step) except -1 nogil:
        """Return 1 if the step is so long that the objective will now be summed more carefully."""
        return 0

    cdef double null_score(self, Index k) noexcept nogil:
        return 0

    cdef Index curvature_size(self, Detail detail) noexcept nogil:
        if detail == MOMENTS:
            return self.size * 2
        if detail == POOLED:
            return self.width * self.width + self.n_scores
        return self.size * (self.width if detail == BLOCKS else self.size)

    cdef void shift_intercepts(self, double* w, double sign) noexcept nogil:
        """Move them from zero to the centre (+1), or back (-1)."""
        cdef Index j, k
        cdef long double total  # the terms of two columns that nearly agree are large, and cancel
        for k from 0 <= k < self.size by self.width:
            total = 0
            for j in range(1, self.width):
                if self.centres[j - 1] != 0:
                    total += <long double>w[k + j] * self.centres[j - 1]
            w[k] = w[k] + sign * total

    def null_model(self):
        """The parameters of the model with only intercepts."""
        w = new_array(self.n_scores, self.width)
        w.fill(0)
        w[:, 0] = [self.null_score(k) for k in range(self.n_scores)]
        return w

    @property
    def known_null_loss(self):
        return self.null_loss()

    def loss_gradient(self, w):
        gradient = new_array(self.size)
        cdef const double* point = doubles_of(w, self.size)
        cdef double* out = doubles_of(gradient, self.size)
        cdef double loss
        with nogil:
            loss = self.evaluate(point, out)
        return loss, gradient

    def hessian_product(self, v):
        product = new_array(self.size)
        cdef const double* vector = doubles_of(v, self.size)
        cdef double* out = doubles_of(product, self.size)
        with nogil:
            self.multiply(vector, out)
        return product

    def hessian(self, Detail detail=FULL, double rows=INFINITY, bint single=False):
        cdef Index size = self.curvature_size(detail)
        result = new_array(size) if detail == POOLED else new_array(self.size, size // self.size)
        cdef double* out = doubles_of(result, size)
        with nogil:
            self.curvature(Request(detail, rows, single, False), out)
        return result

    def audit_rows(self, moves, double faint):
        cdef bint aged = len(moves) > self.size
        cdef const double* vectors = doubles_of(moves, (3 if aged else 1) * self.size)
        cdef Audit audit
        with nogil:
            self.audit(vectors, aged, faint, &audit)
        return audit.drift, audit.reach, audit.lost

    def firth_gradient(self, w_and_root):
        gradient = new_array(self.size)
        cdef const double* rows = doubles_of(w_and_root, (self.size + 1) * self.size)
        cdef double* out = doubles_of(gradient, self.size)
        cdef double n_loose
        with nogil:
            clear(out, self.size)
            n_loose = self.add_firth_gradient(rows, out)
        return n_loose, gradient
