# minfer.mjs, its declarations, and the modules that it loads: minfer.wasm, and minfer-relaxed.wasm
# for engines with relaxed SIMD. With the example page, the build folder is ready to be served.
set_target_properties(minfer_shared minfer_static PROPERTIES EXCLUDE_FROM_ALL ON)

# A module exports the C functions that the script names, and the linker drops the rest.
file(READ minfer.mjs script)
string(REGEX MATCHALL "minfer_[a-z_]+" exports "${script}")
list(REMOVE_DUPLICATES exports)
list(APPEND exports malloc free)
list(TRANSFORM exports PREPEND LINKER:--export=)

function(add_module name kernels)
  add_executable(${name})
  target_link_libraries(${name} PRIVATE minfer_objects ${kernels})
  target_link_options(${name} PRIVATE -mexec-model=reactor ${exports}
    "$<$<CONFIG:Release,MinSizeRel>:-s;LINKER:--compress-relocations>")
endfunction()

add_module(minfer minfer_simd128)
add_module(minfer-relaxed minfer_relaxed_simd)

file(GLOB page CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/examples/web/*)
foreach(file minfer.mjs minfer.d.mts ${page}
    ${PROJECT_SOURCE_DIR}/models/classifier.onnx ${PROJECT_SOURCE_DIR}/models/cat.jpg)
  configure_file(${file} ${PROJECT_BINARY_DIR} COPYONLY)
endforeach()
