cimport cython

from ..linalg.products cimport Matrix
from ..platform cimport Index
from .design cimport Design, Sample
from .levels cimport Levels

cdef struct Part:
    void* design
    Index first, n_columns
    Index place  # of its first column in the Gram matrix
    bint sparse


@cython.final
cdef class BlocksDesign(Design):
    cdef Part* parts
    cdef Index n_parts
    cdef Index n_dense  # columns, with the ones
    cdef Index widest  # of the dense parts
    cdef Index* owners  # the part that each column is in

    cdef Index blocks_size(self) noexcept nogil
    cdef void add_bordered_gram(self, Sample* sample, Matrix out, Levels levels) noexcept nogil
    cdef Matrix pack_dense_parts(self, Sample* sample, double* out) noexcept nogil
    cdef void add_sparse_parts(
        self, Sample* sample, Matrix tile, double* values, Matrix out, Levels levels
    ) noexcept nogil
