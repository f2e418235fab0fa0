from ..family.family cimport Family
from ..platform cimport Index
from ..runtime.memory cimport Buffer
from .objective cimport Audit
from .passes cimport Pass


cdef class AuditPass(Pass):
    cdef Family family
    cdef double light
    cdef Buffer remembered  # empty until a Hessian has been taken
    cdef bint aged

    cdef int remember(self) except -1 nogil
    cdef int audit(self, const double* moves, double nanoseconds, Audit* out) except -1 nogil
