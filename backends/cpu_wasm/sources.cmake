# The WebAssembly back end. The kernels that have multiply-adds are compiled twice, so that a
# program links minfer_objects and one of minfer_simd128 and minfer_relaxed_simd.
set(folder ${CMAKE_CURRENT_LIST_DIR})
target_sources(minfer_objects PRIVATE ${folder}/simd128_typed.c)
set_property(SOURCE ${folder}/simd128_typed.c PROPERTY COMPILE_OPTIONS ${vectorize_flags})

file(GLOB kernels CONFIGURE_DEPENDS ${folder}/*.c)
list(FILTER kernels EXCLUDE REGEX "_typed\\.c$")
foreach(kind simd128 relaxed_simd)
  add_library(minfer_${kind} OBJECT ${kernels})
  target_link_libraries(minfer_${kind} PRIVATE minfer_objects)
endforeach()
target_compile_options(minfer_relaxed_simd PRIVATE -mrelaxed-simd)

# Every engine that loads the module has SIMD128, so the portable kernels are only a reference.
file(GLOB portable CONFIGURE_DEPENDS backends/cpu_generic/*.c)
set_property(SOURCE ${portable} APPEND PROPERTY COMPILE_OPTIONS -DMF_COMPACT -Os)
# The engine unrolls loops itself, so that would only lengthen the download.
target_compile_options(minfer_objects PRIVATE -fno-unroll-loops)
