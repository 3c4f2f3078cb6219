# The OpenCL back end's tests, which run on opencl:0. `tools/test opencl` runs them on PoCL, and the
# kernels' under Oclgrind too.
find_package(OpenCL REQUIRED)
file(GLOB files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.c)
file(GLOB graphs CONFIGURE_DEPENDS ../graph/passes/builder.c ../graph/passes/random_*.c)
add_executable(test_opencl ${files} ${graphs})
target_link_libraries(test_opencl PRIVATE test_support minfer_objects OpenCL::OpenCL)
target_link_options(test_opencl PRIVATE LINKER:--no-as-needed)
target_compile_definitions(test_opencl PRIVATE CL_TARGET_OPENCL_VERSION=120)
# test_failures.c exports functions that stand in front of the loader's.
set_target_properties(test_opencl PROPERTIES ENABLE_EXPORTS ON)
add_dependencies(test_opencl minfer_opencl)

list(FILTER files INCLUDE REGEX "^test_")
list(TRANSFORM files REPLACE "(.*)\\.c$" "opencl/\\1")
foreach(suite ${files})
  add_test(NAME ${suite} COMMAND test_opencl ${suite})
  set_tests_properties(${suite} PROPERTIES TIMEOUT 900)
endforeach()

if(MINFER_TOOLS)
  add_test(NAME opencl/command COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/command $<TARGET_FILE:minfer>)
endif()
