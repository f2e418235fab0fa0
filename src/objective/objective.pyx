"""What each objective must do, and what Python sees of it."""

from libc.math cimport INFINITY

from ..linalg.vectors cimport clear
from ..runtime.memory cimport doubles_of, new_array, padded
from ..runtime.team cimport abstract


cdef class Objective(Owner):
    cdef double evaluate(self, const double* w, double* gradient) except? -1 nogil:
        """The loss at `w`, which is where the methods below then apply."""
        raise NotImplementedError("an objective must define evaluate")

    cdef int multiply(self, const double* v, double* out) except -1 nogil:
        raise NotImplementedError("an objective must define multiply")

    cdef int curvature(self, Request request, double* out) except -1 nogil:
        raise NotImplementedError("an objective must define curvature")

    cdef int audit(self, const double* moves, bint aged, double light, Audit* out) except -1 nogil:
        """Look at the rows whose IRLS weight is below `light`, or may have been far more.

        `moves` holds a step and then, if the curvature is `aged`, the displacement since it was
        taken and a probe: a generic move of unit curvature along each axis.
        """
        raise NotImplementedError("an objective must define audit")

    cdef int guard_against(self, const double* step) except -1 nogil:
        """Return 1 if the step is so long that the objective will now be summed more carefully."""
        raise NotImplementedError("an objective must define guard_against")

    cdef bint is_convex(self) noexcept nogil:
        abstract(self, "is_convex")

    cdef double add_log_det_gradient(self, const double* w_and_root, double* out) except -1 nogil:
        """Add the gradient of -log det(H) / 2, given w and the rows of R, with R'R H's inverse.

        Return how many rows have a predictor of high variance: see LeveragePass.
        """
        raise NotImplementedError("this objective has no third derivatives")

    cdef bint has_rows(self) noexcept nogil:
        """Whether the family's IRLS weights can be read."""
        return False

    cdef list partitions(self):
        """See Design."""
        return []

    cdef Index curvature_size(self, Structure structure) noexcept nogil:
        cdef Index width = self.layout.width, size = self.layout.size
        if structure == DIAGONAL:
            return 2 * size
        if structure == SHARED_BLOCK:
            return width * width + self.layout.n_predictors
        if structure == SCHUR:
            return size * padded(width - self.n_levels + 1)
        return size * (width if structure == BLOCKS else size)

    cdef void write_null_model(self, double* w) noexcept nogil:
        cdef Index k
        clear(w, self.layout.size)
        for k in range(self.layout.n_predictors):
            w[self.layout.intercept(k)] = self.family.null_predictor(k)
        self.family.write_null_own(w + self.layout.own())

    @property
    def size(self):
        return self.layout.size

    @property
    def centre(self):
        return self.layout.centre

    def null_model(self):
        """The parameters of the model with only intercepts."""
        w = new_array(self.layout.n_predictors, self.layout.width)
        self.write_null_model(doubles_of(w, self.layout.size))
        return w

    def loss_gradient(self, w):
        gradient = new_array(self.layout.size)
        cdef const double* point = doubles_of(w, self.layout.size)
        cdef double* out = doubles_of(gradient, self.layout.size)
        cdef double loss
        with nogil:
            loss = self.evaluate(point, out)
        return loss, gradient

    def hessian_product(self, v):
        product = new_array(self.layout.size)
        cdef const double* vector = doubles_of(v, self.layout.size)
        cdef double* out = doubles_of(product, self.layout.size)
        with nogil:
            self.multiply(vector, out)
        return product

    def hessian(self, Structure structure=FULL, double rows=INFINITY, bint single=False):
        cdef Index size = self.curvature_size(structure)
        result = new_array(size)
        cdef double* out = doubles_of(result, size)
        with nogil:
            self.curvature(Request(structure, rows, single, False), out)
        return result if structure == SHARED_BLOCK else result.reshape(self.layout.size, -1)

    def audit_rows(self, moves, double light):
        cdef bint aged = len(moves) > self.layout.size
        cdef const double* vectors = doubles_of(moves, (3 if aged else 1) * self.layout.size)
        cdef Audit audit
        with nogil:
            self.audit(vectors, aged, light, &audit)
        return audit.drift, audit.reach, audit.lost

    def log_det_gradient(self, w_and_root):
        gradient = new_array(self.layout.size)
        cdef const double* rows = doubles_of(w_and_root, (self.layout.size + 1) * self.layout.size)
        cdef double* out = doubles_of(gradient, self.layout.size)
        cdef double n_uncertain
        with nogil:
            clear(out, self.layout.size)
            n_uncertain = self.add_log_det_gradient(rows, out)
        return n_uncertain, gradient
