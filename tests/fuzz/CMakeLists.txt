# The libFuzzer programs. tools/stages/fuzz builds and runs them.
function(add_fuzzer name)
  add_executable(fuzz_${name} EXCLUDE_FROM_ALL fuzz_${name}.c ${ARGN})
  target_link_libraries(fuzz_${name} PRIVATE minfer_objects)
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
endfunction()

# What the mutator covers of itself should not count as progress.
set_source_files_properties(fuzz_model.c mutator.c tensors.c tree.c
  PROPERTIES COMPILE_OPTIONS -fno-sanitize=fuzzer-no-link)
add_fuzzer(model mutator.c tensors.c tree.c)
add_fuzzer(value)
