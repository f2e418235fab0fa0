"""What each kind of Hessian must do, and the checks that they share."""

from libc.math cimport INFINITY

from ..linalg.cholesky cimport least_eigenvalue
from ..linalg.vectors cimport all_finite, clear
from ..runtime.team cimport abstract

# Limits of float32 products
cdef const double LEAST_SINGLE_EIGENVALUE = 1e-5  # well above their rounding error
cdef const double LEAST_SINGLE_NORM = 1e-15  # the squares of smaller values underflow


cdef class Hessian(Owner):
    def __cinit__(self, Problem problem not None):
        self.problem = problem

    cdef int update(self, Request request, double scale) except -1 nogil:
        """Take the curvature at the objective's point, where it is `scale`; return its Flaw."""
        raise NotImplementedError("a Hessian must define update")

    cdef bint solve(self, const double* gradient, double* out) noexcept nogil:
        """Return whether there was a real slope at a pivot that is lost in rounding error."""
        abstract(self, "solve")

    cdef double bound(self, const double* gradient, double decrement) noexcept nogil:
        """On the suboptimality, where this Hessian gives that decrement."""
        if self.problem.penalty.has_unpenalised:
            return DIAGONAL_DISTRUST * decrement
        return max(self.problem.penalty.ridge_bound(gradient), INTERCEPT_DISTRUST * decrement)

    cdef double duality_gap(self, const double* gradient, double bound) noexcept nogil:
        """Given the `bound` that this Hessian put on the same gradient."""
        return INFINITY if self.problem.penalty.has_unpenalised else bound

    cdef double rounding(self, const double* w) noexcept nogil:
        """See Proposal. It only matters where columns cancel, which only a full Hessian can see."""
        return 0

    cdef void write_probe(self, double* out) noexcept nogil:
        """A generic move, with a curvature of about 1 along each axis: see Objective.audit."""
        clear(out, self.problem.size)


cdef double* fetch_curvature(
    Owner owner, Problem problem, Request request, Buffer* buffer
) except NULL nogil:
    cdef Index size = problem.objective.curvature_size(request.structure)
    problem.objective.curvature(request, owner.reserve(buffer, size))
    if not request.single and not all_finite(buffer.data, size):
        with gil:
            raise OverflowError("the Hessian overflowed")
    return buffer.data


cdef Flaw find_flaw(Factor* factor, bint single) noexcept nogil:
    cdef Index j
    for j in range(factor.upper.rows):
        if not (LEAST_SINGLE_NORM if single else 0) < factor.norms[j] < INFINITY:
            return MISSING if factor.norms[j] == 0 else SINGULAR
    if single:
        return SOUND if least_eigenvalue(factor) > LEAST_SINGLE_EIGENVALUE else SINGULAR
    return SINGULAR if factor.has_lost_pivot else SOUND
