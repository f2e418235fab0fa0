ctypedef Py_ssize_t Index

cdef extern from "platform.h" nogil:
    ctypedef double doubles  # a register of them
    ctypedef float floats
    enum:
        TILE
        LANES "((Py_ssize_t)VECTOR_BYTES / 8)"
    void prefetch(const void* address)

    ctypedef struct Account:
        double seconds_lost, serial_until
    Account account
