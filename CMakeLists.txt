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

# Cython finds a module by its full name, so the sources are copied to where that points. It lists
# a relative cimport as a dependency only in a folder that has an __init__.py.
set(package ${PROJECT_BINARY_DIR}/logreg_fast)
file(GLOB_RECURSE sources RELATIVE ${PROJECT_SOURCE_DIR}/src CONFIGURE_DEPENDS src/*/*.p[xy][dx])
list(APPEND sources layout.pxd layout.pyx platform.pxd)
foreach(source IN LISTS sources)
  configure_file(src/${source} ${package}/_core/${source} COPYONLY)
  cmake_path(GET source PARENT_PATH folder)
  file(TOUCH ${package}/__init__.py ${package}/_core/${folder}/__init__.py)
endforeach()
configure_file(src/_core.pyx ${package}/_core.pyx COPYONLY)
configure_file(src/_cpu.pyx ${package}/_cpu.pyx COPYONLY)

list(FILTER sources INCLUDE REGEX "[.]pyx$")
list(TRANSFORM sources REPLACE "[.]pyx$" "" OUTPUT_VARIABLE modules)

function(transpile path)
  string(REPLACE / . name logreg_fast/${path})
  add_custom_command(
    OUTPUT ${package}/${path}.c
    COMMAND Python::Interpreter -m cython -3 --depfile -I . --module-name ${name}
            -X boundscheck=False,wraparound=False,cdivision=True,auto_pickle=False,binding=False
            -X embedsignature=True,embedsignature.format=clinic logreg_fast/${path}.pyx
    DEPENDS ${package}/${path}.pyx
    DEPFILE ${package}/${path}.c.dep)
  add_custom_target(${name} DEPENDS ${package}/${path}.c)
endfunction()

# Compile the module at `path`, and install it as `destination` within the package.
function(add_extension target path destination component)
  string(REPLACE / . name logreg_fast/${path})
  cmake_path(GET destination PARENT_PATH folder)
  cmake_path(GET destination FILENAME file)
  python_add_library(${target} MODULE WITH_SOABI ${package}/${path}.c)
  add_dependencies(${target} ${name})
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${file} LIBRARY_OUTPUT_DIRECTORY ${folder}/)
  target_include_directories(${target} PRIVATE src)
  target_compile_definitions(${target} PRIVATE
    CYTHON_COMPRESS_STRINGS=0 NPY_NO_DEPRECATED_API=NPY_2_0_API_VERSION)
  install(TARGETS ${target} DESTINATION logreg_fast/${folder} COMPONENT ${component})
endfunction()

# Every module is built for each instruction set, since they share the width of a register.
function(add_variant variant)
  add_library(${variant}.options INTERFACE)
  target_link_libraries(${variant}.options INTERFACE OpenMP::OpenMP_C Python::NumPy)
  target_compile_options(${variant}.options INTERFACE
    -O3 -fno-math-errno -fno-trapping-math -ffp-contract=fast ${ARGN})
  if(LOGREG_FAST_SANITIZE)
    target_compile_options(${variant}.options INTERFACE
      -O1 -g -fsanitize=${LOGREG_FAST_SANITIZE} -fno-sanitize-recover=all)
    target_link_options(${variant}.options INTERFACE -fsanitize=${LOGREG_FAST_SANITIZE})
  endif()
  add_extension(${variant} _core _core_${variant}/__init__ ${variant})
  foreach(module IN LISTS modules)
    string(REPLACE / . target ${variant}/${module})
    add_extension(${target} _core/${module} _core_${variant}/${module} ${variant})
    target_link_libraries(${target} PRIVATE ${variant}.options)
    add_dependencies(${variant} ${target})
  endforeach()
endfunction()

transpile(_cpu)
transpile(_core)
foreach(module IN LISTS modules)
  transpile(_core/${module})
endforeach()

add_extension(_cpu _cpu ./_cpu Unspecified)
add_variant(baseline)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64|amd64")
  add_variant(avx2 -mavx2 -mfma)
  add_variant(avx512 -mavx512f -mavx512dq -mavx512vl -mavx512bw -mfma -mprefer-vector-width=512)
endif()
