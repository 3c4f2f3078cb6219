# Each layer has one program, such as test_ops, made of every C file below the layer's folder. Each
# test_*.c is one ctest entry, named like "ops/test_conv". The other C files are the layer's helpers.
if(WASI)
  add_subdirectory(wasm)
  return()
endif()

find_path(CHECK_INCLUDE_DIR check.h REQUIRED)
find_library(CHECK_LIBRARY NAMES check_pic check REQUIRED)
find_library(SUBUNIT_LIBRARY subunit) # Debian's Check is built with it

file(GLOB support_sources CONFIGURE_DEPENDS support/*.c)
add_library(test_support STATIC ${support_sources})
target_include_directories(test_support SYSTEM PUBLIC ${CHECK_INCLUDE_DIR})
target_link_libraries(test_support PUBLIC
  minfer_objects ${CHECK_LIBRARY} $<$<BOOL:${SUBUNIT_LIBRARY}>:${SUBUNIT_LIBRARY}> m)
target_link_options(test_support PUBLIC LINKER:--gc-sections)
set_property(SOURCE support/files.c PROPERTY COMPILE_DEFINITIONS MINFER_DATA="${MINFER_DATA}")
set_property(SOURCE core/test_guest.c PROPERTY COMPILE_OPTIONS ${openmp_flags})
set_property(SOURCE ops/test_catalogue.c PROPERTY
  COMPILE_DEFINITIONS MINFER_SOURCE="${PROJECT_SOURCE_DIR}")

# Each of the operators' entries records here which operators it has tested. Removing a test file
# configures anew, so no record outlives its tests.
set(records ${CMAKE_CURRENT_BINARY_DIR}/tested_operators)
file(REMOVE_RECURSE ${records})
file(MAKE_DIRECTORY ${records})

foreach(layer core backends ops graph)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} ${layer}/*.c)
  if(NOT files)
    continue()
  endif()
  add_executable(test_${layer} ${files})
  target_link_libraries(test_${layer} PRIVATE test_support minfer_objects)
  list(FILTER files INCLUDE REGEX "/test_[^/]*$")
  list(TRANSFORM files REPLACE "\\.c$" "")
  foreach(suite ${files})
    # Naming the target lets ctest put CMAKE_CROSSCOMPILING_EMULATOR in front.
    add_test(NAME ${suite} COMMAND test_${layer} ${suite})
    set_tests_properties(${suite} PROPERTIES TIMEOUT 900 SKIP_RETURN_CODE 77)
    if(layer STREQUAL ops)
      cmake_path(GET suite FILENAME name)
      set_tests_properties(${suite} PROPERTIES
        ENVIRONMENT MINFER_TESTED_OPERATORS=${records}/${name} FIXTURES_SETUP tested_operators)
    endif()
  endforeach()
endforeach()

add_library(test_plugin SHARED support/plugin/plugin.c)
set_target_properties(test_plugin PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
add_dependencies(test_core test_plugin)

# A team grows back only once there is an idle core for it.
set_tests_properties(core/test_team PROPERTIES RUN_SERIAL ON
  ENVIRONMENT LSAN_OPTIONS=suppressions=${CMAKE_CURRENT_SOURCE_DIR}/core/leaks.supp)

# It reads those records. The fixture makes ctest run all of the operators' tests before it.
add_executable(test_every_operator test_every_operator.c)
target_link_libraries(test_every_operator PRIVATE test_support minfer_objects)
target_compile_definitions(test_every_operator PRIVATE RECORDS="${records}")
add_test(NAME ops/test_every_operator COMMAND test_every_operator)
set_tests_properties(ops/test_every_operator PROPERTIES FIXTURES_REQUIRED tested_operators)

add_subdirectory(emulation)
target_link_libraries(test_backends PRIVATE amx_model)

# It checks that idle threads sleep even when nobody asks OpenMP for that.
set_tests_properties(core/test_guest PROPERTIES ENVIRONMENT_MODIFICATION OMP_WAIT_POLICY=unset:)

if(MINFER_TOOLS AND EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/tools/CMakeLists.txt)
  add_subdirectory(tools)
endif()
if(MINFER_TOOLS)
  add_subdirectory(conformance)
endif()
if(MINFER_OPENCL)
  add_subdirectory(opencl)
endif()
if(MINFER_SANITIZE MATCHES fuzzer)
  add_subdirectory(fuzz)
endif()
