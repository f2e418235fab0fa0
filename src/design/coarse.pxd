# A coarse copy holds X, centred, in bfloat16, and multiplies by it in float32. Slopes and gradients
# are tables of its own layout. A block's predictors or residuals are rows, MAX_BLOCK apart.

from libc.stdint cimport uint32_t

from ..linalg.products cimport Matrix
from ..platform cimport Index
from ..runtime.memory cimport Owner

cdef const uint32_t HIGH = 0xffff0000u  # the half of a float32 that is a bfloat16


cdef union Word:
    float value
    uint32_t bits


cdef inline uint32_t rounded(double value) noexcept nogil:
    cdef Word word
    word.value = <float>value
    return (word.bits + 0x8000u) & HIGH


cdef inline float high_half(uint32_t bits) noexcept nogil:
    cdef Word word
    word.bits = bits & HIGH
    return word.value


cdef class CoarseCopy(Owner):
    cdef Index n_rows, n_columns, n_predictors
    cdef const double* centres
    cdef Index n_words
    cdef uint32_t* words  # for its user to allocate
    cdef Index table_size, predictor_stride, column_stride
    cdef Index block_rows
    cdef double row_cost  # rough nanoseconds, for both products

    cdef void store(self, Index first, Index count) noexcept nogil
    cdef void write_predictors(
        self, Index first, Index count, const float* slopes, float* out
    ) noexcept nogil
    cdef void add_gradient(
        self, Index first, Index count, const float* residuals, float* sums
    ) noexcept nogil


cdef CoarseCopy copy_of_dense(Matrix x, const double* centres, Index n_predictors)
