from ..family.family cimport Family
from ..platform cimport Index
from .objective cimport Audit
from .passes cimport Pass


cdef class AuditPass(Pass):
    cdef Family family
    cdef double light
    cdef bint aged

    cdef int audit(self, const double* moves, double nanoseconds, Audit* out) except -1 nogil
