# cython: language_level=3
"""Which variants of the core this CPU can run. Compiled for the baseline, so always importable."""

cdef extern from *:
    """
    #ifdef __x86_64__
    #define has(feature) __builtin_cpu_supports(feature)
    #else
    #define has(feature) 0
    #endif
    """
    bint AVX2 '(has("avx2") && has("fma"))'
    bint AVX512 '(has("avx512f") && has("avx512dq") && has("avx512vl") && has("avx512bw"))'


def supported():
    """The names of the variants that run here, slowest first."""
    return ("baseline", "avx2", "avx512")[:1 + AVX2 + (AVX2 and AVX512)]
