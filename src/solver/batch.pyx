"""Many small problems through one solver, with nothing allocated between them."""

cimport numpy as cnp
from libc.stdint cimport int64_t

from ..design.design cimport Design
from ..objective.local cimport LocalObjective
from ..platform cimport Index
from ..runtime.memory cimport data_of, doubles_of
from .loop cimport Solver
from .stopping cimport Settings

cdef struct Range:  # of one problem's rows
    int64_t in_design, in_family, count


def minimise_each(
    Solver solver not None, Design whole not None, ranges, double tol, Index max_iter, w, losses,
    n_iter, settled,
):
    """Fit a problem for each of `ranges`, and write to the last four arrays.

    The solver's design must be of the same kind as `whole`, with as many rows as any problem, and
    the arrays behind its family must extend over all the ranges. A problem that is not `settled`
    needs the care of a single fit: it lacks a class, or may be aliased, separated or not finite.
    """
    cdef LocalObjective objective = solver.objective
    cdef Index i, position = 0, count = len(ranges), size = objective.layout.size
    cdef const Range* rows = <Range*>data_of(ranges, 3 * count, cnp.NPY_INT64)
    cdef double* minimisers = doubles_of(w, count * size)
    cdef double* loss_out = doubles_of(losses, count)
    cdef int64_t* n_iter_out = <int64_t*>data_of(n_iter, count, cnp.NPY_INT64)
    cdef char* settled_out = <char*>data_of(settled, count, cnp.NPY_UINT8)
    if type(whole) is not type(objective.design):
        raise TypeError("the designs must be of the same kind")
    objective.design.keep(whole)
    solver.settings = Settings(tol, 0, max_iter, not solver.penalty.has_unpenalised)
    with nogil:
        for i in range(count):
            objective.design.stand_for(whole, rows[i].in_design, rows[i].count)
            objective.family.move(rows[i].in_family - position, rows[i].count)
            position = rows[i].in_family
            settled_out[i] = False
            if objective.family.has_every_class():
                objective.initialise()
                solver.run(NULL, False, minimisers + i * size)
                loss_out[i], n_iter_out[i] = solver.loss, solver.evidence.n_iter
                settled_out[i] = solver.is_settled()
        objective.family.move(-position, 0)
