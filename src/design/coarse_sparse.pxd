from ..linalg.sparse cimport Compressed
from ..platform cimport Index
from .coarse cimport CoarseCopy

cdef CoarseCopy copy_of_sparse(
    Compressed x, Index n_rows, Index n_columns, const double* centres, Index n_predictors
)
