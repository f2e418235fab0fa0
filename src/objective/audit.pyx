"""A pass over only the rows with little IRLS weight: see Objective.audit.

A row's IRLS weight changes by at most a factor of e for each unit that its predictor moves, and is
never above a quarter of the row's own weight.
"""

from libc.math cimport INFINITY, exp, fabs, log

from ..linalg.products cimport Matrix, row_of, row_range
from ..linalg.vectors cimport MAX_BLOCK
from ..runtime.memory cimport count_blocks
from .objective cimport MAX_OVERSTATEMENT

cdef const double UNDERFLOW = 1e-320  # what an IRLS weight of zero may really be
cdef const double SUSPECT_FALL = 4  # a term's weight is a product of two, and may fall by 16

# Speed
cdef enum:
    SCANNED_ROWS = 32  # at once, in the search for the next light one
    LONE_BLOCK = 8  # rows; with one predictor, light rows are mostly few and far apart
    N_PROBES = 16  # stretches of rows that are looked at, to see whether they are


cdef class AuditPass(Pass):
    """Each chunk's results are an Audit."""

    cdef int remember(self) except -1 nogil:
        """The IRLS weights behind a new Hessian. Only rows that fall far below them can age it."""
        cdef Index i, k, block, first, count, n = self.family.n_rows
        cdef Index size = (n * self.family.n_predictors + 1) // 2
        cdef float* out = <float*>self.reserve(&self.remembered, size)
        cdef double[MAX_BLOCK] irls
        for k in range(self.family.n_predictors):
            for block in range(count_blocks(n, MAX_BLOCK)):
                first = block * MAX_BLOCK
                count = min(MAX_BLOCK, n - first)
                self.family.irls_weights(k, first, count, irls)
                for i in range(count):
                    out[k * n + first + i] = <float>irls[i]
        return 0

    cdef int audit(self, const double* moves, double nanoseconds, Audit* out) except -1 nogil:
        cdef Audit* own
        cdef int chunk
        self.prepare((3 if self.aged else 1) * self.family.n_predictors, 0, nanoseconds)
        if self.family.n_predictors == 1 and not has_many_light_rows(self):
            self.block_rows = LONE_BLOCK
        self.run(moves)
        out[0] = Audit(0, 0, 0)
        for chunk in range(self.n_chunks):
            own = <Audit*>self.results(chunk)
            out.drift, out.reach = max(out.drift, own.drift), max(out.reach, own.reach)
            out.lost += own.lost
        return 0

    cdef Index next_wanted(self, Index first, Index last) noexcept nogil:
        cdef double[SCANNED_ROWS] irls
        cdef Index k, count, nearest
        while first < last:
            nearest = count = min(SCANNED_ROWS, last - first)
            for k in range(self.family.n_predictors):
                if nearest and find_light_rows(self, k, first, nearest, irls):
                    nearest = 0
                    while irls[nearest] == INFINITY:
                        nearest += 1
            if nearest < count:
                return first + nearest
            first += count
        return last

    cdef void respond(self, Index first, Matrix predictors, double* results) noexcept nogil:
        cdef double[MAX_BLOCK] irls
        cdef Index i, k, count = self.family.n_predictors
        cdef const double* weights = self.family.weights_from(first)
        cdef Audit audit = (<Audit*>results)[0]
        cdef double light = self.light
        cdef double ahead, behind, former, harmless = log(MAX_OVERSTATEMENT)
        for k in range(predictors.rows // count):
            self.family.remove_symmetric_part(first, row_range(predictors, k * count, count))
        for k in range(count):
            find_light_rows(self, k, first, predictors.columns, irls)
            for i in range(predictors.columns):
                ahead = fabs(row_of(predictors, k)[i]) if irls[i] < light else 0
                audit.drift = max(audit.drift, ahead if irls[i] > 0 else 0)
                audit.reach = max(audit.reach, ahead)
            for i in range(predictors.columns if self.aged else 0):
                behind = fabs(row_of(predictors, count + k)[i])
                if behind > harmless and irls[i] < INFINITY:
                    former = min(exp(behind + log(irls[i] + UNDERFLOW)), weights[i] / 4)
                    audit.lost += former * row_of(predictors, 2 * count + k)[i] ** 2
        (<Audit*>results)[0] = audit


cdef bint has_many_light_rows(AuditPass task) noexcept nogil:
    """Whether half of the lone blocks would be wanted, as where events are rare."""
    cdef double[LONE_BLOCK] irls
    cdef Index k, found = 0, n = task.family.n_rows
    for k in range(N_PROBES if n > N_PROBES * MAX_BLOCK else 0):
        found += find_light_rows(task, 0, k * n // N_PROBES, LONE_BLOCK, irls) > 0
    return 2 * found > N_PROBES


cdef Index find_light_rows(
    AuditPass task, Index k, Index first, Index count, double* irls
) noexcept nogil:
    """Write each IRLS weight if it is low enough to matter, else infinity. Count the former."""
    cdef const double* weights = task.family.weights_from(first)
    cdef double light = task.light, share = task.aged / (4 * MAX_OVERSTATEMENT)
    cdef Index i, found = 0
    cdef bint low
    cdef double[MAX_BLOCK] limits
    cdef const float* former = <float*>task.remembered.data
    task.family.irls_weights(k, first, count, irls)
    for i in range(count):
        limits[i] = share * weights[i]
    if former:
        former += k * task.family.n_rows + first
        for i in range(count):
            limits[i] = min(limits[i], former[i] / SUSPECT_FALL)
    for i in range(count):
        low = (irls[i] < max(light, limits[i])) & (weights[i] > 0)
        irls[i] = irls[i] if low else INFINITY
        found += low
    return found
