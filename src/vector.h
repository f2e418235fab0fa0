/* The one thing Cython cannot declare: a register's worth of numbers. */

/* CMakeLists.txt refuses the flags by name. This catches those that come by any other route. */
#if defined(__FAST_MATH__) || defined(__ASSOCIATIVE_MATH__) || __FINITE_MATH_ONLY__
#error "-ffast-math and its parts give wrong numbers: exp relies on rounding, and checks on NaN"
#endif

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
