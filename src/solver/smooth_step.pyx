"""What the steps for a smooth penalty share: a preconditioner, of the kind that is scheduled."""

from ..linalg.vectors cimport dot
from ..objective.objective cimport BLOCKS, DIAGONAL, FULL, SCHUR, SHARED_BLOCK, Request

from ..hessian.cholesky import CholeskyHessian
from ..hessian.diagonal import DiagonalHessian
from ..hessian.schur import SchurHessian
from ..hessian.shared_block import SharedBlockHessian

cdef dict KINDS = {
    <int>DIAGONAL: DiagonalHessian,
    <int>SHARED_BLOCK: SharedBlockHessian,
    <int>BLOCKS: CholeskyHessian,
    <int>SCHUR: SchurHessian,
    <int>FULL: CholeskyHessian,
}


cdef class SmoothStep(Step):
    def __cinit__(self):
        self.hessians = {}

    cdef int take_curvature(self, Request request, double scale) except -1 nogil:
        if self.hessian is None or self.structure != request.structure:
            choose_hessian(self, request.structure)
        return self.hessian.update(request, scale)

    cdef int precondition(
        self, Point* here, double aim, double* scaled, Proposal* known
    ) except -1 nogil:
        """Solve for the gradient, with a new Hessian if the schedule wants one."""
        known[0] = measure(self, here, scaled)
        if self.schedule.review(known.decrement, known.bound, aim):
            self.renew(here)
            known[0] = measure(self, here, scaled)
        self.schedule.note(known.decrement)
        return 0

    cdef void write_probe(self, double* out) noexcept nogil:
        self.hessian.write_probe(out)

    cdef bint proved_full_rank(self) noexcept nogil:
        return self.hessian is not None and self.hessian.full_rank and not self.damped

    cdef Step pass_to(self, SmoothStep successor):
        successor.hessian, successor.structure = self.hessian, self.structure
        successor.hessians, successor.damped = self.hessians, self.damped
        self.schedule.adopt(successor.habits())
        return successor


cdef int choose_hessian(SmoothStep step, int structure) except -1 with gil:
    kind = KINDS[structure]
    if kind not in step.hessians:
        step.hessians[kind] = kind(step.problem)
    step.hessian, step.structure = step.hessians[kind], <Structure>structure
    return 0


cdef Proposal measure(SmoothStep step, Point* here, double* scaled) noexcept nogil:
    """What follows from the Hessian in hand alone."""
    cdef Proposal known
    known.unreliable_pivot = step.hessian.solve(here.gradient, scaled)
    step.schedule.charge(step.hessian.solve_cost)
    known.decrement = max(0.0, dot(here.gradient, scaled, step.size) / 2)
    known.bound = step.hessian.bound(here.gradient, known.decrement)
    known.duality_gap = step.hessian.duality_gap(here.gradient, known.bound)
    known.rounding = step.hessian.rounding(here.w)
    known.fresh, known.trusted = step.schedule.is_fresh(), not step.damped
    known.exact = known.second_order = False
    return known
