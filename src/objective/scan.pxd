# The model of a scan has the linear predictor eta0 + Q shift + slope z. The covariates' own fit
# gives eta0, and a basis Q of theirs in which its Hessian is the identity. z is the column less a
# combination of Q, which changes neither its slope nor that slope's variance.

cimport cython

from ..design.candidate cimport Candidate, Outcomes
from ..family.family cimport Family
from ..linalg.cholesky cimport Factor
from ..linalg.products cimport Matrix, matrix
from ..platform cimport Index
from ..runtime.memory cimport Owner

cdef enum:
    TILE_ROWS = 128
    MOST_FITS = 8  # that share a tile while it is in the first cache

cdef enum Extra:  # what a tile has for each row, after Q
    PREDICTOR
    ROW_WEIGHT
    OUTCOME
    IRLS  # its weight at eta0
    RESIDUAL
    SENSITIVITY  # |q|^2 / IRLS
    N_EXTRAS

cdef struct Sums:  # over the rows, with r their residuals and W their IRLS weights
    double loss
    double gradient  # r'z
    double curvature  # W'z^2
    double kurtosis  # W'z^4
    double length  # z'z
    double change  # SENSITIVITY'(W - IRLS)^2, at least the squared norm of the change in Q'WQ

cdef struct Fit:
    Candidate x  # its values are z
    double slope
    double* shift
    double* regression  # the next pass first takes Q times this from z
    double lumped  # z in the rows that are not listed, if one stands for them all
    Sums sums
    double* gradient  # Q'r
    double* border  # Q'Wz
    Factor block  # Q'WQ, in its lower triangle until it is factorised
    bint wants_block  # from each pass


@cython.final
cdef class Covariates(Owner):
    cdef Index size, n_tiles
    cdef double* tiles
    cdef Outcomes outcomes
    cdef bint weighted
    cdef double longest_row  # of Q
    cdef double total_irls, total_weight, total_events
    cdef Index model_row  # every row with weight has its Q and eta0; -1 if there is none such
    cdef Fit null  # with a column of zeros

    cdef inline Matrix basis(self, Index tile) noexcept nogil:
        """Q', for the rows of that tile."""
        cdef Index each = (self.size + N_EXTRAS) * TILE_ROWS
        return matrix(self.tiles + tile * each, self.size, TILE_ROWS, TILE_ROWS)

    cdef inline double* extra(self, Extra kind, Index row) noexcept nogil:
        cdef double* tile = <double*>self.basis(row // TILE_ROWS).data
        return tile + (self.size + kind) * TILE_ROWS + row % TILE_ROWS


@cython.final
cdef class ScanPass(Owner):
    cdef Covariates covariates
    cdef Family family  # of one tile
    cdef double* outcomes
    cdef double* vectors  # two for each fit, with an entry for each row of a tile
    cdef double* coefficients  # of Q, in each of those
    cdef double* products  # of Q with each of those
    cdef double* gathered  # two tiles' worth of Q

    cdef Fit new_fit(self) except *
    cdef void start(self, Fit** fits, Index count) noexcept nogil
    cdef void leave_out_gaps(self, Fit* fit) noexcept nogil
    cdef void evaluate(self, Fit** fits, Index count) noexcept nogil
    cdef void evaluate_lumped(self, Fit* fit) noexcept nogil
    cdef void add_block(self, Fit* fit, Matrix basis, const double* irls) noexcept nogil


cdef inline bint has_gap(const Candidate* x, Index first, Index n_done) noexcept nogil:
    """In the tile that begins at row `first`, once `n_done` gaps have been passed."""
    return n_done < x.n_gaps and x.gaps[n_done] < first + TILE_ROWS


cdef inline void mask_gaps(
    const Candidate* x, Index first, Index* n_done, double* tile
) noexcept nogil:
    while has_gap(x, first, n_done[0]):
        tile[x.gaps[n_done[0]] - first] = 0
        n_done[0] += 1
