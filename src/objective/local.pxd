from ..design.design cimport Design
from ..family.family cimport Family
from ..platform cimport Index
from ..runtime.memory cimport Buffer
from .audit cimport AuditPass
from .curvature cimport CurvaturePass
from .objective cimport Objective
from .passes cimport Pass


cdef class DerivativePass(Pass):
    cdef Family family
    cdef bint product


cdef class LocalObjective(Objective):
    cdef Design design
    cdef DerivativePass derivatives
    cdef Pass leverages
    cdef CurvaturePass grams
    cdef AuditPass audits
    cdef bint finds_centre
    cdef Buffer cache, leverage_sums

    cdef int initialise(self) except -1 nogil
    cdef double differentiate(
        self, bint product, const double* w, const double* offset, double* out
    ) except? -1 nogil
