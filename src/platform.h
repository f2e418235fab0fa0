/* All that is particular to a compiler or a processor, which Cython cannot say. */

/* CMakeLists.txt refuses the flags by name. This catches those that come by any other route. */
#if defined(__FAST_MATH__) || defined(__ASSOCIATIVE_MATH__) || __FINITE_MATH_ONLY__
#error "-ffast-math and its parts give wrong numbers: exp relies on rounding, and checks on NaN"
#endif

/* A register tile stays in registers only if it is inlined where its shape is a constant. */
#undef CYTHON_INLINE
#define CYTHON_INLINE inline __attribute__((always_inline))

#if defined(__AVX512F__)
#define VECTOR_BYTES 64
#elif defined(__AVX2__)
#define VECTOR_BYTES 32
#else
#define VECTOR_BYTES 16
#endif

/* A 4 x TILE block of sums, with its operands, fills the register file. */
#if defined(__AVX512F__) || defined(__aarch64__)
#define TILE 4
#else
#define TILE 3
#endif

typedef double doubles __attribute__((vector_size(VECTOR_BYTES), aligned(8)));
typedef float floats __attribute__((vector_size(VECTOR_BYTES), aligned(4)));

#define prefetch(address) __builtin_prefetch(address, 0, 2)

/* By instruction, as __builtin_cpu_supports needs a library that Clang does not link on Windows. */
#ifdef __x86_64__
#define cpuid(leaf, r) \
    __asm__("cpuid" : "=a"(r[0]), "=b"(r[1]), "=c"(r[2]), "=d"(r[3]) : "a"(leaf), "c"(0))
#define xgetbv(r) __asm__ volatile("xgetbv" : "=a"(r[0]), "=d"(r[3]) : "c"(0))
#else
#define cpuid(leaf, r) (r[0] = r[1] = r[2] = r[3] = 0)
#define xgetbv(r) cpuid(0, r)
#endif

/* Each calling thread keeps its own account of what parallel regions have cost it. */
typedef struct {
    double seconds_lost, serial_until;
} Account;
static _Thread_local Account account;
