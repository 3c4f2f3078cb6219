# A MinSizeRel build. The CPU's own kernels stay specialised; the portable fallback does not.
target_compile_options(minfer_objects PRIVATE
  ${gnu}-fno-asynchronous-unwind-tables ${gnu}-fno-unwind-tables)

# The typed kernels are left out, so integers and float64 take the plain paths.
set_property(SOURCE backends/select.c APPEND PROPERTY COMPILE_DEFINITIONS MF_WITHOUT_TYPED_KERNELS)

# AVX2 has no sparse microkernel here, so nothing estimates the share of zeros.
set_property(SOURCE graph/passes/passes.c APPEND PROPERTY COMPILE_DEFINITIONS MF_WITHOUT_SPARSITY)

get_target_property(native minfer_objects SOURCES)
list(FILTER native INCLUDE REGEX "/backends/cpu_(x86|arm)/")
if(native)
  file(GLOB portable CONFIGURE_DEPENDS backends/cpu_generic/*.c)
  set_property(SOURCE ${portable} APPEND PROPERTY COMPILE_DEFINITIONS MF_COMPACT)
endif()
