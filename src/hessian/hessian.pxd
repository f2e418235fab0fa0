# An approximation of the penalised Hessian that is cheap to invert: a preconditioner.

from ..linalg.cholesky cimport Factor
from ..linalg.vectors cimport weyl
from ..objective.objective cimport Request
from ..objective.problem cimport Problem
from ..platform cimport Index
from ..runtime.memory cimport Buffer, Owner

# Anything short of the full Hessian can overstate the curvature without limit, along a combination
# that it cannot see, so only the duality gap ends such a fit. Two margins are not proved:
# where a column has no penalty and the full Hessian is too large, there is no gap to be had,
cdef const double DIAGONAL_DISTRUST = 1e6
# and the gap leaves out the intercepts, whose curvature is overstated if two classes move together.
cdef const double INTERCEPT_DISTRUST = 1e3

cdef const double EPSILON = 2.0 ** -53
cdef const double LEAST_VARIANCE = 1e-12  # of a mean square; any less may be rounding error

cdef enum Flaw:
    SOUND
    MISSING  # a column has no curvature at all
    SINGULAR  # to the precision that it was computed in


cdef class Hessian(Owner):
    cdef Problem problem
    cdef Buffer curvature
    cdef double solve_cost  # rough nanoseconds
    cdef bint full_rank  # it proves that no free parameter depends on the others

    # Every kind defines these.
    cdef int update(self, Request request, double scale) except -1 nogil
    cdef bint solve(self, const double* gradient, double* out) noexcept nogil

    # A kind that knows more of the Hessian replaces these.
    cdef double bound(self, const double* gradient, double decrement) noexcept nogil
    cdef double duality_gap(self, const double* gradient, double bound) noexcept nogil
    cdef double rounding(self, const double* w) noexcept nogil
    cdef void write_probe(self, double* out) noexcept nogil

    cdef inline double* fetch(self, Request request) except NULL nogil:
        return fetch_curvature(self, self.problem, request, &self.curvature)


cdef double* fetch_curvature(
    Owner owner, Problem problem, Request request, Buffer* buffer
) except NULL nogil
cdef Flaw find_flaw(Factor* factor, bint single) noexcept nogil


cdef inline double random_sign(Index i) noexcept nogil:
    return 1.0 if weyl(i * i + 1) < 0.5 else -1.0
