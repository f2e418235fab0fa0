# Many small problems through one solver, with nothing allocated between them.

from libc.stdint cimport int64_t


def minimise_each(
    Solver solver not None, X, const int64_t[:, ::1] ranges, double tol, Index max_iter,
    double[:, :, ::1] w, double[::1] losses, int64_t[::1] n_iter, unsigned char[::1] settled,
):
    """Fit a problem for each of `ranges`: its first row in X, its first in the family, its count.

    The solver's LocalObjective must be on dense rows, at least as many as any problem has, and the
    arrays behind its family must extend over all the ranges. A problem that is not `settled` needs
    the care of a single fit: it lacks a class, or may be aliased, separated or not finite.
    """
    cdef LocalObjective objective = <LocalObjective?>solver.objective
    cdef DenseDesign design = <DenseDesign?>objective.design
    cdef Matrix x = (<DenseDesign>design.keep(DenseDesign(X))).x
    cdef Index i, position = 0
    cdef bint penalised = not solver.penalty.has_unpenalised
    solver.settings = Settings(tol, 0, max_iter, penalised)
    with nogil:
        for i in range(ranges.shape[0]):
            design.x, design.n_rows = row_range(x, ranges[i, 0], ranges[i, 2]), ranges[i, 2]
            objective.family.move(ranges[i, 1] - position, ranges[i, 2])
            position = ranges[i, 1]
            settled[i] = False
            if objective.family.has_every_class():
                objective.take_stock()
                solver.run(NULL, False, &w[i, 0, 0])
                losses[i], n_iter[i] = solver.loss, solver.evidence.n_iter
                settled[i] = solver.verdict < DRIFTING and (
                    penalised or solver.step.proved_full_rank()
                )
        objective.family.move(-position, 0)
