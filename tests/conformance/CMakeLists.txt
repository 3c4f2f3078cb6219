# Suites of models with known answers, which `minfer check` runs. See the script `run`.

# add_suite(NAME CASES ISA [FLAG...])
function(add_suite name cases isa)
  add_test(NAME conformance/${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run ${name} ${cases} ${isa}
    ${CMAKE_CROSSCOMPILING_EMULATOR} $<TARGET_FILE:minfer> check ${ARGN})
  set_tests_properties(conformance/${name} PROPERTIES TIMEOUT 900 SKIP_RETURN_CODE 77)
endfunction()

# `tools/test conformance` writes this folder. An emulator has enough to do with the suites below.
if(NOT CMAKE_CROSSCOMPILING)
  add_suite(node ${PROJECT_SOURCE_DIR}/build/node-tests auto)
endif()

# The rest need the outside data.
set(data ${MINFER_DATA})
if(NOT data)
  set(data MINFER_DATA-NOTFOUND)
endif()

# This older release has the tests of operators that changed in opsets 28 and 29, at their earlier
# opsets, and whole models that PyTorch exported.
add_suite(onnx-1.22 ${data}/onnx-tests.tar.xz auto)

set(isas generic)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  list(APPEND isas avx2 avx512 avx512vnni)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  list(APPEND isas neon dotprod)
endif()
foreach(isa ${isas} auto)
  add_suite(tricky_${isa} ${data}/cases/tricky ${isa} --atol 1e-4)
  add_suite(tricky_${isa}_unoptimized ${data}/cases/tricky ${isa} --atol 1e-4 --optimize 0)
  add_suite(faults_${isa} ${data}/cases/faults ${isa} --atol 1e-4)
  add_suite(exact_${isa} ${data}/cases/exact ${isa} --atol 1e-4 --precision exact)
endforeach()

# With every node on the device that can go there, the same cases pass and fail.
if(MINFER_OPENCL)
  set(forced --device opencl --optimize -small_regions)
  add_suite(node_opencl ${PROJECT_SOURCE_DIR}/build/node-tests auto ${forced})
  add_suite(onnx-1.22_opencl ${data}/onnx-tests.tar.xz auto ${forced})
  add_suite(tricky_opencl ${data}/cases/tricky auto --atol 1e-4 ${forced})
  add_suite(tricky_opencl_unoptimized ${data}/cases/tricky auto --atol 1e-4 --device opencl --optimize 0)
  add_suite(faults_opencl ${data}/cases/faults auto --atol 1e-4 ${forced})
  add_suite(exact_opencl ${data}/cases/exact auto --atol 1e-4 --precision exact ${forced})
endif()
