"""Reading numbered labels without a sort."""

cimport numpy as cnp
from libc.math cimport floor
from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memset

from ..platform cimport Index
from ..runtime.memory cimport new_array

cdef const double MAX_EXACT = 2.0 ** 53  # float64 holds every whole number below this

ctypedef fused wide:
    int64_t
    double

ctypedef fused label:
    uint8_t
    int
    int64_t
    float
    double


cdef inline tuple code_two_labels(const label* y, Index count, cnp.ndarray like):
    cdef label first = y[0], second = y[0]
    cdef Index i, other = 0
    cdef uint8_t strays = False
    while other < count - 1 and y[other] == first:
        other += 1
    second = y[other]
    cdef label event = max(first, second)
    result = new_array(count, -1, cnp.NPY_UINT8)
    cdef uint8_t* codes = <uint8_t*>cnp.PyArray_DATA(result)
    for i in range(count):
        codes[i] = y[i] == event
        strays |= (y[i] != first) & (y[i] != second)
    if strays or first == second or first - first != 0 or second - second != 0:
        return None
    if label is float or label is double:
        if first % 1 or second % 1:
            return None
    classes = new_array(2, -1, cnp.PyArray_TYPE(like))
    (<label*>cnp.PyArray_DATA(classes))[0] = min(first, second)
    (<label*>cnp.PyArray_DATA(classes))[1] = event
    return result, classes


def code_binary(cnp.ndarray y not None):
    """For two whole-numbered labels: y as 0 and 1, and the labels. Otherwise None."""
    cdef int dtype = cnp.PyArray_TYPE(y)
    cdef void* data = cnp.PyArray_DATA(y)
    cdef Index count = cnp.PyArray_SIZE(y)
    if count == 0 or not cnp.PyArray_ISCARRAY_RO(y):
        return None
    if dtype == cnp.NPY_BOOL or dtype == cnp.NPY_UINT8:
        return code_two_labels(<uint8_t*>data, count, y)
    if dtype == cnp.NPY_INT:
        return code_two_labels(<int*>data, count, y)
    if dtype == cnp.NPY_INT64:
        return code_two_labels(<int64_t*>data, count, y)
    if dtype == cnp.NPY_FLOAT:
        return code_two_labels(<float*>data, count, y)
    if dtype == cnp.NPY_DOUBLE:
        return code_two_labels(<double*>data, count, y)
    return None


cdef tuple count_labels(const wide* y, Index count, cnp.ndarray like, double widest):
    cdef wide least = y[0], most = y[0]
    cdef Index i, place, n_seen = 0
    cdef bint strays = False
    for i in range(count):
        least, most = min(least, y[i]), max(most, y[i])
        if wide is double:
            strays |= y[i] != floor(y[i])
    if strays or not (-MAX_EXACT < least and most < MAX_EXACT and most < least + widest):
        return None
    cdef Index first = <Index>least, width = <Index>most - first + 1
    result, table = new_array(count, -1, cnp.NPY_INTP), new_array(width, -1, cnp.NPY_INTP)
    cdef Index* codes = <Index*>cnp.PyArray_DATA(result)
    cdef Index* ranks = <Index*>cnp.PyArray_DATA(table)
    memset(ranks, 0, width * sizeof(Index))
    for i in range(count):
        codes[i] = <Index>y[i] - first
        ranks[codes[i]] = 1
    for place in range(width):
        n_seen += ranks[place]
    distinct, n_seen = new_array(n_seen, -1, cnp.PyArray_TYPE(like)), 0
    for place in range(width):
        if ranks[place]:
            (<wide*>cnp.PyArray_DATA(distinct))[n_seen] = <wide>(first + place)
            ranks[place], n_seen = n_seen, n_seen + 1
    for i in range(count if n_seen < width else 0):
        codes[i] = ranks[codes[i]]
    return distinct, result


def code_whole_numbers(cnp.ndarray y not None, double widest):
    """If they lie in a range that narrow: the distinct labels, and each one's rank. Else None."""
    cdef int dtype = cnp.PyArray_TYPE(y)
    cdef void* data = cnp.PyArray_DATA(y)
    cdef Index count = cnp.PyArray_SIZE(y)
    if count == 0 or not cnp.PyArray_ISCARRAY_RO(y):
        return None
    if dtype == cnp.NPY_INT64:
        return count_labels(<int64_t*>data, count, y, widest)
    if dtype == cnp.NPY_DOUBLE:
        return count_labels(<double*>data, count, y, widest)
    return None
