cmake_minimum_required(VERSION 3.20)
project(logreg_fast LANGUAGES C)

set(LOGREG_FAST_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

set(fast_math "-Ofast|-f(fast-math|finite-math-only|unsafe-math-optimizations|associative-math)")
if("${CMAKE_C_FLAGS} ${CMAKE_MODULE_LINKER_FLAGS}" MATCHES "${fast_math}")
  message(FATAL_ERROR
    "${CMAKE_MATCH_0} would give wrong numbers: fast math deletes the rounding step of exp and the "
    "checks for NaN, and can flush subnormals to zero. Remove it from CFLAGS and LDFLAGS.")
endif()

if(MSVC OR (WIN32 AND NOT CMAKE_C_COMPILER_ID STREQUAL Clang))
  message(FATAL_ERROR
    "On Windows, logreg_fast needs LLVM's clang: MSVC has no vector types, and GCC misaligns them. "
    "Install LLVM, put it on the PATH, and unset CC.")
endif()

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module NumPy)
find_package(OpenMP REQUIRED COMPONENTS C)
if(WIN32)
  cmake_path(GET CMAKE_C_COMPILER PARENT_PATH compiler_folder)
  find_file(OpenMP_DLL libomp.dll HINTS ${compiler_folder} REQUIRED)
endif()

# Cython names a module by its path, so the sources are copied to where their full names point.
set(package ${PROJECT_BINARY_DIR}/logreg_fast)
file(GLOB_RECURSE sources RELATIVE ${PROJECT_SOURCE_DIR}/src CONFIGURE_DEPENDS src/*.p[xy][dx])
foreach(source IN LISTS sources)
  if(source MATCHES "^_") # _core.pyx and _cpu.pyx
    set(copy ${package}/${source})
  else()
    set(copy ${package}/_core/${source})
  endif()
  configure_file(src/${source} ${copy} COPYONLY)
  cmake_path(GET copy PARENT_PATH folder)
  file(TOUCH ${folder}/__init__.py)
  if(source MATCHES "pxd$")
    list(APPEND declarations ${copy})
  else()
    cmake_path(GET folder FILENAME group)
    list(APPEND groups ${group})
    list(APPEND ${group}.sources ${copy})
  endif()
endforeach()

# Cython takes longer to start than to translate a module, so each run translates a whole folder.
list(REMOVE_DUPLICATES groups)
foreach(group IN LISTS groups)
  list(TRANSFORM ${group}.sources REPLACE "pyx$" c OUTPUT_VARIABLE outputs)
  add_custom_command(
    OUTPUT ${outputs}
    COMMAND Python::Interpreter -m cython -3
            -X boundscheck=False,wraparound=False,cdivision=True,auto_pickle=False,binding=False
            -X embedsignature=True,embedsignature.format=clinic ${${group}.sources}
    DEPENDS ${${group}.sources} ${declarations})
  add_custom_target(${group}.cython DEPENDS ${outputs})
endforeach()

list(FILTER sources INCLUDE REGEX "^[^_].*pyx$")
list(TRANSFORM sources REPLACE "[.]pyx$" "" OUTPUT_VARIABLE modules)

# Compile the module at `path`, and install it as `destination` within the package.
function(add_extension target path destination component)
  string(REGEX REPLACE ".*/([^/]+)/[^/]+$" "\\1" group ${package}/${path})
  cmake_path(GET destination PARENT_PATH folder)
  cmake_path(GET destination FILENAME file)
  python_add_library(${target} MODULE WITH_SOABI ${package}/${path}.c)
  add_dependencies(${target} ${group}.cython)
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
  if(WIN32) # which looks for a library beside the module that needs it
    install(FILES ${OpenMP_DLL} DESTINATION logreg_fast/_core_${variant}/runtime COMPONENT ${variant})
  endif()
endfunction()

add_extension(_cpu _cpu ./_cpu Unspecified)
add_variant(baseline)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64|amd64")
  add_variant(avx2 -mavx2 -mfma)
  add_variant(avx512 -mavx512f -mavx512dq -mavx512vl -mavx512bw -mfma -mprefer-vector-width=512)
endif()
