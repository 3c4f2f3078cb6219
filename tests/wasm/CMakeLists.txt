# The tests of the kernels, and of the operators that have kernels of their own, as WASI programs
# that Node runs. Each is linked with plain SIMD128 and with relaxed SIMD.
find_program(NODE node REQUIRED)
find_path(CHECK_INCLUDE_DIR check.h REQUIRED PATHS /usr/include)
# Only Check's two headers, without the machine's others.
file(COPY ${CHECK_INCLUDE_DIR}/check.h ${CHECK_INCLUDE_DIR}/check_stdint.h DESTINATION check)
include_directories(SYSTEM ${CMAKE_CURRENT_BINARY_DIR}/check)
add_compile_definitions(_WASI_EMULATED_MMAN MINFER_DATA="${MINFER_DATA}")
add_compile_options(-O1 -include ${CMAKE_CURRENT_SOURCE_DIR}/missing.h)

set(tests ${PROJECT_SOURCE_DIR}/tests)
file(GLOB support CONFIGURE_DEPENDS *.c ${tests}/support/*.c)
list(FILTER support EXCLUDE REGEX "/threads\\.c$")
add_library(test_support OBJECT ${support})
target_link_libraries(test_support PRIVATE minfer_objects)

file(GLOB backends CONFIGURE_DEPENDS ${tests}/backends/*.c ${tests}/emulation/amx_model.c)
set(ops one_node test_attention test_blocked_matmul test_conv test_decoding test_integer_products
  test_qlinear test_quantize_linear test_typed)
list(TRANSFORM ops REPLACE ".+" "${tests}/ops/\\0.c")

foreach(layer backends ops)
  add_library(${layer}_tests OBJECT ${${layer}})
  target_link_libraries(${layer}_tests PRIVATE minfer_objects)
  string(REGEX MATCHALL "${layer}/test_[a-z0-9_]+" suites "${${layer}}")
  foreach(kind simd128 relaxed_simd)
    set(program test_${layer}_${kind})
    add_executable(${program})
    target_link_libraries(${program} PRIVATE ${layer}_tests test_support minfer_objects minfer_${kind})
    foreach(suite ${suites})
      add_test(NAME ${kind}/${suite}
        COMMAND ${NODE} --no-warnings ${CMAKE_CURRENT_SOURCE_DIR}/run.mjs $<TARGET_FILE:${program}> ${suite})
      set_tests_properties(${kind}/${suite} PROPERTIES TIMEOUT 900 SKIP_RETURN_CODE 77
        ENVIRONMENT "MINFER_EXPECT_LEVELS=generic simd128;MINFER_HIGHEST_LEVEL_ONLY=1")
    endforeach()
  endforeach()
endforeach()
