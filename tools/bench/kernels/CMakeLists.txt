# The workers of the kernel race: a project of its own, so that no peer comes near the product.
cmake_minimum_required(VERSION 3.21)
project(minfer_kernel_race LANGUAGES C)
set(CMAKE_BUILD_TYPE Release CACHE STRING "")
set(MINFER_BUILD ${PROJECT_SOURCE_DIR}/../../../build/release CACHE PATH "Has libminfer.so")

find_package(OpenMP REQUIRED COMPONENTS C)
find_library(MINFER_LIBRARY minfer PATHS ${MINFER_BUILD} NO_DEFAULT_PATH REQUIRED)

set(cli ${PROJECT_SOURCE_DIR}/../../cli)
add_library(worker STATIC worker.c ${cli}/report.c ${cli}/text.c ${cli}/timing.c
  ${cli}/kernels/matmul.c ${cli}/kernels/shapes.c ${cli}/kernels/workload.c
  ${cli}/../os/posix.c ${cli}/../os/utf8.c)
target_compile_definitions(worker PUBLIC _GNU_SOURCE)
target_include_directories(worker PUBLIC ${cli} ${cli}/../os ${cli}/../../core/include)
target_link_libraries(worker PUBLIC ${MINFER_LIBRARY} OpenMP::OpenMP_C m)

add_executable(minfer engine_minfer.c)
target_link_libraries(minfer worker)

function(add_peer name header library)
  find_path(${name}_INCLUDE_DIR ${header} PATH_SUFFIXES ${name} REQUIRED)
  find_library(${name}_LIBRARY ${library} REQUIRED)
  add_executable(${name} engine_${name}.c)
  target_include_directories(${name} SYSTEM PRIVATE ${${name}_INCLUDE_DIR})
  target_link_libraries(${name} worker ${${name}_LIBRARY})
endfunction()

add_peer(onednn dnnl.h dnnl)
add_peer(openblas cblas.h openblas)
add_peer(libxsmm libxsmm.h xsmm)
# It calls BLAS for what it has no kernel for.
target_link_libraries(libxsmm ${openblas_LIBRARY} ${CMAKE_DL_LIBS})
