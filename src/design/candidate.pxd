# A column of a scan, read once: its values, the rows that it lacks, and whether it needs a fit.

from libc.stdint cimport uint8_t

from ..platform cimport Index
from .design cimport Column

cdef enum:  # what a row has, as the places of bits in its kind
    FAILURE
    SUCCESS
    WEIGHT  # alone, for a row that the covariates separate
    N_BITS

cdef enum:
    RARE = 32  # the rows of a column that is nonzero in under one in this many are listed

cpdef enum Shape:
    FALLING = -1  # no success has a greater value than any failure
    OVERLAPPING
    RISING
    CONSTANT
    ONE_CLASS  # is all that its rows have

cdef struct Outcomes:
    const uint8_t* kinds
    Index n_rows
    Index[N_BITS] counts  # of the rows with each bit
    bint intercept

cdef struct Candidate:
    double* values  # less `centre`, and 0 in the gaps
    double centre
    bint is_spread  # `values` have been written
    int* gaps  # the rows that have NaN, in order
    Index n_gaps
    bint is_rare  # the other nonzero values are listed
    int* rows
    double* listed
    Index n_listed
    Shape shape
    double threshold  # where the classes meet, if they do not overlap


cdef void read_candidate(Candidate* x, Column column, const Outcomes* outcomes) noexcept nogil
cdef void spread(Candidate* x, Index n_rows) noexcept nogil
cdef void keep_threshold(Candidate* x, Index n_rows) noexcept nogil
