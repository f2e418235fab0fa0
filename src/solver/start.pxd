from ..objective.problem cimport Point, Problem

cdef int choose_start(
    Problem problem, const double* start, double last_loss, Point* here, Point* spare
) except -1 nogil
cdef double discriminant_length(Problem problem, double decrement) noexcept nogil
