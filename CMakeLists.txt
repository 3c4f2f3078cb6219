cmake_minimum_required(VERSION 3.21)
project(minfer VERSION 0.1.0 DESCRIPTION "CPU inference for ONNX models" LANGUAGES C)

option(MINFER_TOOLS "Build the command line" ${PROJECT_IS_TOP_LEVEL})
option(MINFER_TESTS "Build the tests" OFF)
option(MINFER_WERROR "Treat warnings as errors" OFF)
option(MINFER_SANITIZE "Build with AddressSanitizer and UBSan" OFF)
set(MINFER_DATA "" CACHE PATH "The folder of outside test data; its suites are skipped without it")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

include(cmake/compiler.cmake)
include(cmake/library.cmake)

if(MINFER_TOOLS)
  add_subdirectory(tools)
endif()
if(MINFER_TESTS AND EXISTS ${PROJECT_SOURCE_DIR}/tests/CMakeLists.txt)
  enable_testing()
  add_subdirectory(tests)
endif()
