"""Which variants of the core this CPU can run. Compiled for the baseline, so always importable."""

cdef extern from "platform.h":
    bint HAS_AVX2, HAS_AVX512


def supported():
    """The names of the variants that run here, slowest first."""
    return ("baseline", "avx2", "avx512")[:1 + HAS_AVX2 + (HAS_AVX2 and HAS_AVX512)]
