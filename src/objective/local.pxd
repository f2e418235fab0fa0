from ..design.design cimport Design
from ..platform cimport Index
from ..runtime.memory cimport Buffer
from .audit cimport AuditPass
from .curvature cimport CurvaturePass
from .objective cimport Objective
from .passes cimport Pass


cdef class LocalObjective(Objective):
    cdef Design design
    cdef Pass derivatives, leverages
    cdef CurvaturePass grams
    cdef AuditPass audits
    cdef bint finds_centre
    cdef Buffer cache, leverage_sums

    cdef int initialise(self) except -1 nogil
