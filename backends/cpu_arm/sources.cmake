# The Arm backend. Only the file of a level is compiled with that level's instructions.
function(minfer_arm_level name)
  set(source ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/${name}.c)
  target_sources(minfer_objects PRIVATE ${source})
  # Scheduling before registers are allocated hoists loads, and full tiles then spill.
  set(flags ${ARGN} $<$<C_COMPILER_ID:GNU>:-fno-schedule-insns>)
  set_source_files_properties(${source} PROPERTIES COMPILE_OPTIONS "${flags}")
endfunction()

set(armv8_2 -march=armv8.2-a)
set(fp16 fp16)
if(ZIG) # its compiler has LLVM's inner names for these
  set(armv8_2 -march=generic+v8_2a)
  set(fp16 fullfp16)
endif()

minfer_arm_level(select)
minfer_arm_level(neon)
minfer_arm_level(neon_low_precision)
minfer_arm_level(neon_quantized)
minfer_arm_level(neon_decoding)
minfer_arm_level(neon_typed ${vectorize_flags})
minfer_arm_level(fp16 ${armv8_2}+${fp16})
minfer_arm_level(dotprod ${armv8_2}+dotprod)
minfer_arm_level(dotprod_blocked ${armv8_2}+dotprod)
minfer_arm_level(i8mm ${armv8_2}+dotprod+i8mm)
minfer_arm_level(bf16 ${armv8_2}+bf16)
