# Outside suites of models with known answers, run by `minfer check`.
function(add_suite name)
  cmake_parse_arguments(PARSE_ARGV 1 SUITE "" "CASES;KNOWN_FAILURES" "FLAGS")
  set(check ${CMAKE_CROSSCOMPILING_EMULATOR} $<TARGET_FILE:minfer> check ${SUITE_FLAGS})
  add_test(NAME conformance/${name} COMMAND ${CMAKE_COMMAND}
    "-DCHECK=${check}" "-DDATA=${MINFER_DATA}" "-DCASES=${SUITE_CASES}"
    "-DKNOWN_FAILURES=${SUITE_KNOWN_FAILURES}" "-DUNPACKED=${CMAKE_CURRENT_BINARY_DIR}/${name}"
    -P ${CMAKE_CURRENT_SOURCE_DIR}/run.cmake)
  set_tests_properties(conformance/${name} PROPERTIES
    TIMEOUT 900 SKIP_REGULAR_EXPRESSION "skipped: ")
endfunction()

add_suite(onnx CASES onnx-tests.tar.xz
  KNOWN_FAILURES ${CMAKE_CURRENT_SOURCE_DIR}/known_failures.txt)

# An instruction set is a ceiling, so a machine that lacks one repeats the one below.
set(isas generic)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  list(APPEND isas avx2 avx512 avx512vnni)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  list(APPEND isas neon dotprod)
endif()
foreach(isa ${isas} auto)
  add_suite(tricky_${isa} CASES cases/tricky FLAGS --atol 1e-4 --isa ${isa})
  add_suite(tricky_${isa}_unoptimized CASES cases/tricky FLAGS --atol 1e-4 --isa ${isa} --optimize 0)
endforeach()
