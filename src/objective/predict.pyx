"""Linear predictors, probabilities or their logarithms, in one pass."""

cimport cython

from ..design.design cimport Design
from ..family.family cimport Link
from ..linalg.products cimport Matrix, copy_by_columns, row_of
from ..linalg.vectors cimport all_finite
from ..platform cimport Index
from ..runtime.memory cimport doubles_of, new_array
from ..runtime.team cimport Team
from .passes cimport Pass

cdef const double LINK_COST = 2  # nanoseconds for each predictor

cpdef enum Output:
    PREDICTORS
    PROBABILITIES
    LOG_PROBABILITIES


@cython.final
cdef class PredictionPass(Pass):
    """Its result is the number of blocks with a predictor that is not finite."""

    cdef Link link
    cdef Output output
    cdef double* out
    cdef Index width

    cdef void respond(self, Index first, Matrix predictors, double* results) noexcept nogil:
        cdef double* out = self.out + first * self.width
        cdef Index k
        for k in range(predictors.rows):
            results[0] += not all_finite(row_of(predictors, k), predictors.columns)
        if self.output == PROBABILITIES:
            self.link.write_probabilities(predictors, out)
        elif self.output == LOG_PROBABILITIES:
            self.link.write_log_probabilities(predictors, out)
        else:
            copy_by_columns(predictors, out, self.width)


def predict(Design design not None, w, offset, Output output, int n_threads, Link link=None):
    """Return the predictions from the rows of `w`, and whether every predictor was finite.

    The predictors themselves need no link, and a lone one is a vector.
    """
    cdef Index n = design.n_rows, n_predictors = len(w)
    cdef const double* parameters = doubles_of(w, n_predictors * (design.n_columns + 1))
    cdef PredictionPass task = PredictionPass(design, Team(n_threads))
    task.link, task.output = link, output
    task.width = n_predictors if output == PREDICTORS else (<Link?>link).n_outcomes(n_predictors)
    result = new_array(n, task.width if task.width > 1 else -1)
    task.out = doubles_of(result, n * task.width)
    task.offset, task.n_offsets = doubles_of(offset, n * n_predictors), n_predictors
    cdef double row_cost = design.costs(n_predictors).products / 2 + LINK_COST * n_predictors
    task.prepare(n_predictors, 0, n * row_cost)
    with nogil:
        task.run(parameters)
    return result, task.collect(NULL) == 0
