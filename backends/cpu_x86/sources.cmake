# The x86 backend. Only the file of a level is compiled with that level's instructions.
function(minfer_x86_level name)
  set(source ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/${name}.c)
  target_sources(minfer_objects PRIVATE ${source})
  set_source_files_properties(${source} PROPERTIES COMPILE_OPTIONS "${ARGN}")
endfunction()

set(avx2 -mavx2 -mfma -mf16c -mbmi)
set(avx512 ${avx2} -mavx512f -mavx512bw -mavx512dq -mavx512vl)

minfer_x86_level(select)
minfer_x86_level(avx2 ${avx2})
minfer_x86_level(avx2_low_precision ${avx2})
minfer_x86_level(avx2_quantized ${avx2})
minfer_x86_level(avx2_decoding ${avx2})
minfer_x86_level(avx2_typed ${avx2} ${vectorize_flags})
if(MINFER_AVX512)
  minfer_x86_level(avxvnni ${avx2}) # its own instruction is in assembly
  minfer_x86_level(avx512 ${avx512})
  minfer_x86_level(avx512_low_precision ${avx512})
  minfer_x86_level(avx512_quantized ${avx512})
  minfer_x86_level(avx512_decoding ${avx512})
  minfer_x86_level(avx512vnni ${avx512} -mavx512vnni)
  minfer_x86_level(avx512vnni_decoding ${avx512} -mavx512vnni)
  minfer_x86_level(avx512vnni_depthwise ${avx512} -mavx512vnni)
  minfer_x86_level(avx512bf16 ${avx512} -mavx512bf16)
  minfer_x86_level(amx) # its instructions are in assembly
else()
  set_property(SOURCE ${CMAKE_CURRENT_LIST_DIR}/select.c
    PROPERTY COMPILE_DEFINITIONS MF_WITHOUT_AVX512)
endif()
