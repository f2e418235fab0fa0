"""Preconditioned conjugate gradients (Hestenes and Stiefel 1952), on Hessian products."""

from libc.math cimport INFINITY

from ..linalg.vectors cimport add_scaled, clear, combine, copy, dot, multiply_each


cdef class ConjugateGradients(Owner):
    def __cinit__(self, Problem problem not None):
        self.problem = problem
        self.residual, self.scaled = self.allocate(problem.size), self.allocate(problem.size)
        self.search, self.product = self.allocate(problem.size), self.allocate(problem.size)

    cdef Index solve(
        self, Hessian preconditioner, const double* gradient, const double* free_set,
        double reduction, double target, Index limit, double* out,
    ) except -1 nogil:
        """Approach -H^-1 gradient over `free_set` (NULL for all), and return the products it took.

        Stop once the decrement has shrunk by `reduction`, or its bound is within `target`.
        """
        cdef Index count, size = self.problem.size
        cdef double norm, previous = INFINITY, first = 0, bound_per_norm = 0, curvature
        clear(out, size)
        clear(self.search, size)
        copy(self.residual, gradient, size)
        for count in range(limit):
            preconditioner.solve(self.residual, self.scaled)
            if free_set:
                multiply_each(self.scaled, free_set, size)
            norm = dot(self.residual, self.scaled, size)
            if count == 0 and norm > 0:
                first = norm
                bound_per_norm = preconditioner.bound(self.residual, norm / 2) / norm
            elif norm <= reduction * first or (
                norm * bound_per_norm <= target
                and preconditioner.bound(self.residual, norm / 2) <= target
            ):
                return count
            combine(self.search, norm / previous, self.search, -1, self.scaled, size)
            self.problem.multiply(self.search, self.product)
            if free_set:
                multiply_each(self.product, free_set, size)
            curvature = dot(self.search, self.product, size)
            if not curvature > 0:  # lost in rounding error, so the preconditioner's word must do
                add_scaled(out, count == 0, self.search, size)
                return count + 1
            add_scaled(out, norm / curvature, self.search, size)
            add_scaled(self.residual, norm / curvature, self.product, size)
            previous = norm
            self.problem.objective.team.check_signals()
        return limit
