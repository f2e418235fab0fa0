# Poisson sampling: each row is drawn by itself, and stands for 1 / probability rows (Horvitz and
# Thompson 1952). The draws are a Weyl sequence, so a fit has the same bits every time.

from libc.stdint cimport uint64_t

from ..linalg.elementary cimport to_bits
from ..linalg.vectors cimport MAX_BLOCK, weyl
from ..platform cimport Index
from ..runtime.memory cimport count_blocks, round_up
from .objective cimport MAX_OVERSTATEMENT

cdef enum:
    GROUP = 16  # rows that are passed over at once if none of them is drawn

cdef struct Sampling:
    double certain  # a row of this importance is always drawn
    Index seed
    int run_bits  # runs of 2 ** run_bits rows share their uniform draw


cdef inline Index draw(
    const double* importance, Index first, Index count, Sampling sampling, Index* rows,
    double* probabilities,
) noexcept nogil:
    """Draw rows with probabilities in proportion to their importance, and return how many."""
    cdef double[MAX_BLOCK] probability
    cdef double scale = 1 / sampling.certain, least = 1 / MAX_OVERSTATEMENT
    cdef double negligible = 1e-4  # a row with less of the certain importance is never drawn
    cdef double share, uniform
    cdef unsigned int seed = <unsigned int>sampling.seed, start = <unsigned int>first
    cdef Index group, drawn = 0
    cdef uint64_t any_drawn
    cdef int i
    for i in range(<int>count):
        share = importance[i] * scale
        probability[i] = min(max(share, least), 1.0)
        uniform = weyl(seed + ((start + i) >> sampling.run_bits))
        probability[i] *= (uniform < probability[i]) & (share > negligible)
    for i in range(count, round_up(count, GROUP)):
        probability[i] = 0
    for group in range(count_blocks(count, GROUP)):
        any_drawn = 0
        for i in range(GROUP):
            any_drawn |= to_bits(probability[group * GROUP + i])
        for i in range(group * GROUP, min(count, (group + 1) * GROUP) if any_drawn else 0):
            rows[drawn] = first + i
            probabilities[drawn] = probability[i]
            drawn += to_bits(probability[i]) != 0
    return drawn
