"""Which variants of the core this CPU can run. Compiled for the baseline, so always importable.

The tests follow Intel's Software Developer's Manual, volume 1, on detecting AVX2 and AVX-512.
"""

cdef extern from "platform.h":
    void cpuid(unsigned int leaf, unsigned int* registers)
    void xgetbv(unsigned int* registers)

cdef enum:
    EAX, EBX, ECX, EDX

cdef enum:
    BASIC_LEAF = 1
    EXTENDED_LEAF = 7

cdef const unsigned int FMA_OSXSAVE_AVX = 0x18001000u  # in ECX of the basic leaf
cdef const unsigned int AVX2 = 0x20u  # in EBX of the extended leaf
cdef const unsigned int AVX512_F_DQ_BW_VL = 0xC0030000u
cdef const unsigned int YMM_STATE = 0x06u  # in XCR0: the registers that the system saves
cdef const unsigned int ZMM_STATE = 0xE0u


cdef bint has(unsigned int word, unsigned int bits) noexcept:
    return word & bits == bits


cdef int count_variants() noexcept:
    cdef unsigned int[4] vendor, basic, extended, saved
    cpuid(0, vendor)
    cpuid(BASIC_LEAF, basic)
    if vendor[EAX] < EXTENDED_LEAF or not has(basic[ECX], FMA_OSXSAVE_AVX):
        return 1
    cpuid(EXTENDED_LEAF, extended)
    xgetbv(saved)
    if not (has(extended[EBX], AVX2) and has(saved[EAX], YMM_STATE)):
        return 1
    return 3 if has(extended[EBX], AVX512_F_DQ_BW_VL) and has(saved[EAX], ZMM_STATE) else 2


def supported():
    """The names of the variants that run here, slowest first."""
    return ("baseline", "avx2", "avx512")[:count_variants()]
