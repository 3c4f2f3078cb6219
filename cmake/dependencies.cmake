# What the library is built with: protobuf-c, OpenMP unless it is switched off, and the C library.
find_path(PROTOBUF_C_INCLUDE_DIR protobuf-c/protobuf-c.h)
find_library(PROTOBUF_C_LIBRARY protobuf-c)
find_program(PROTOC_C protoc-c)
if(NOT PROTOBUF_C_INCLUDE_DIR OR NOT PROTOBUF_C_LIBRARY OR NOT PROTOC_C)
  message(FATAL_ERROR "minfer needs protobuf-c and its compiler. On Debian and Ubuntu:\n"
    "  apt-get install libprotobuf-c-dev protobuf-c-compiler")
endif()

set(openmp_flags "")
if(MINFER_OPENMP)
  find_package(OpenMP COMPONENTS C)
  if(NOT OpenMP_C_FOUND)
    message(FATAL_ERROR "The compiler has no OpenMP (for clang, install libomp-dev). "
      "-DMINFER_OPENMP=OFF builds a library that starts its threads itself.")
  endif()
  separate_arguments(openmp_flags NATIVE_COMMAND "${OpenMP_C_FLAGS}")
  if("gomp" IN_LIST OpenMP_C_LIB_NAMES)
    list(PREPEND system_libraries -lgomp)
  else()
    list(PREPEND system_libraries ${OpenMP_C_LIBRARIES})
  endif()
endif()
