# The libFuzzer programs. tools/stages/fuzz builds and runs them.

# What the mutator covers of itself should not count as progress.
add_compile_options(-fno-sanitize=fuzzer-no-link)
add_library(fuzz_support STATIC EXCLUDE_FROM_ALL tensors.c tree.c)
target_link_libraries(fuzz_support PUBLIC minfer_objects)

function(add_fuzzer name)
  add_executable(fuzz_${name} EXCLUDE_FROM_ALL fuzz_${name}.c)
  target_link_libraries(fuzz_${name} PRIVATE fuzz_support minfer_static ${ARGN})
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
endfunction()

add_fuzzer(model)
target_sources(fuzz_model PRIVATE mutator.c)
target_link_options(fuzz_model PRIVATE LINKER:--wrap=mf_step_plan)
add_fuzzer(value)
add_fuzzer(npy minfer_cli)
add_fuzzer(stream minfer_cli)
target_include_directories(fuzz_stream PRIVATE ${PROJECT_SOURCE_DIR}/tools/image)
add_fuzzer(labels minfer_image_objects)
add_fuzzer(metadata minfer_image_objects)
