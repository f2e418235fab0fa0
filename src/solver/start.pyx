"""Where a run begins, and how long its first step is."""

from libc.math cimport INFINITY, NAN, fabs, isfinite

from ..linalg.vectors cimport copy, dot

cdef const double NOT_WORTH_A_PASS = 0.01  # a relative gain from going back to the null model
cdef const double MOST_EXPLAINED = 0.8  # a share of variance that only columns far from normal give
cdef const double LEAST_UNEXPLAINED = 0.4


cdef int choose_start(
    Problem problem, const double* start, double last_loss, Point* here, Point* spare
) except -1 nogil:
    """Move `here`, and the objective, to the lowest of `start`, the null model and `here` itself.

    `start` has its intercepts at zero, and may be NULL. `here` counts if `last_loss` is finite.
    """
    cdef double rival = INFINITY
    if not start:
        problem.write_null_model(here.w)
        return problem.evaluate(here)
    if last_loss < INFINITY:
        copy(spare.w, here.w, problem.size)
        rival = last_loss + problem.penalty.value(here.w)
    if not problem.penalty.holds_nonzero(start) and problem.objective.is_convex():
        weigh_null_model(problem, here)
        if here.value < rival:
            copy(spare.w, here.w, problem.size)
            rival = here.value
    copy(here.w, start, problem.size)
    problem.layout.to_centre(here.w)
    problem.make_feasible(here.w)
    problem.evaluate(here)
    if problem.penalty.smooth and last_loss == INFINITY:
        rival += NOT_WORTH_A_PASS * fabs(rival)
    if rival < INFINITY and not here.value <= rival:
        here[0], spare[0] = spare[0], here[0]
        problem.evaluate(here)
    return 0


cdef int weigh_null_model(Problem problem, Point* point) except -1 nogil:
    """Without a pass, where the family knows its loss."""
    problem.write_null_model(point.w)
    point.value = NAN
    if problem.penalty.allows_null_model() or needs_no_intercept(problem, point.w):
        point.value = problem.objective.family.null_loss()
    return 0 if isfinite(point.value) else problem.evaluate(point)


cdef bint needs_no_intercept(Problem problem, const double* w) noexcept nogil:
    """Whether `w` is all zeros, and so is the family's null model, as that of matched sets is."""
    cdef bint is_zero = problem.layout.n_predictors == 1 and dot(w, w, problem.size) == 0
    return is_zero and problem.objective.family.null_predictor(0) == 0


cdef double discriminant_length(Problem problem, double decrement) noexcept nogil:
    """From the null model, Newton's step is least squares. Discriminant analysis, which is right
    for normal columns, divides that by the share of variance left unexplained (Haggstrom 1983).
    """
    cdef double explained = 2 * decrement / problem.objective.total_weight
    explained /= problem.objective.family.n_classes - 1
    return 1 / max(1 - explained, LEAST_UNEXPLAINED) if explained < MOST_EXPLAINED else 1
