cmake_minimum_required(VERSION 3.20)
project(logreg_fast LANGUAGES C)

set(LOGREG_FAST_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

set(fast_math "-Ofast|-f(fast-math|finite-math-only|unsafe-math-optimizations|associative-math)")
if("${CMAKE_C_FLAGS} ${CMAKE_MODULE_LINKER_FLAGS}" MATCHES "${fast_math}")
  message(FATAL_ERROR
    "${CMAKE_MATCH_0} would give wrong numbers: fast math deletes the rounding step of exp and the "
    "checks for NaN, and can flush subnormals to zero. Remove it from CFLAGS and LDFLAGS.")
endif()

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module NumPy)
find_package(OpenMP REQUIRED COMPONENTS C)

file(GLOB_RECURSE included CONFIGURE_DEPENDS src/*.pxi)

function(transpile name)
  add_custom_command(
    OUTPUT ${name}.c
    COMMAND Python::Interpreter -m cython --module-name logreg_fast.${name}
            ${PROJECT_SOURCE_DIR}/src/${name}.pyx --output-file ${name}.c
    DEPENDS src/${name}.pyx ${ARGN})
  add_custom_target(transpile${name} DEPENDS ${name}.c)
endfunction()

function(add_extension target name)
  python_add_library(${target} MODULE WITH_SOABI ${name}.c)
  add_dependencies(${target} transpile${name})
  install(TARGETS ${target} DESTINATION logreg_fast)
endfunction()

function(add_variant variant)
  set(target _core_${variant})
  add_extension(${target} _core)
  target_include_directories(${target} PRIVATE src)
  target_link_libraries(${target} PRIVATE OpenMP::OpenMP_C Python::NumPy)
  target_compile_options(${target} PRIVATE
    -O3 -fno-math-errno -fno-trapping-math -ffp-contract=fast ${ARGN})
  # A register tile stays in registers only if it is inlined where its shape is a constant.
  target_compile_definitions(${target} PRIVATE
    "CYTHON_INLINE=inline __attribute__((always_inline))"
    NPY_NO_DEPRECATED_API=NPY_2_0_API_VERSION)
  if(LOGREG_FAST_SANITIZE)
    target_compile_options(${target} PRIVATE
      -O1 -g -fsanitize=${LOGREG_FAST_SANITIZE} -fno-sanitize-recover=all)
    target_link_options(${target} PRIVATE -fsanitize=${LOGREG_FAST_SANITIZE})
  endif()
endfunction()

transpile(_cpu)
add_extension(_cpu _cpu)

transpile(_core ${included})
add_variant(baseline)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64|amd64")
  add_variant(avx2 -mavx2 -mfma)
  add_variant(avx512 -mavx512f -mavx512dq -mavx512vl -mavx512bw -mfma -mprefer-vector-width=512)
endif()
