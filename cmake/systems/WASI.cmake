# WebAssembly. The product is the module of bindings/javascript, which runs on one thread.
set(os_sources wasm.c)

set(drop_unused_code LINKER:--gc-sections)
set(CMAKE_POSITION_INDEPENDENT_CODE OFF)
set(CMAKE_EXECUTABLE_SUFFIX .wasm)
set(MINFER_THREADS OFF)
set(MINFER_OPENMP OFF)
set(MINFER_TOOLS OFF)
set(MINFER_INSTALL OFF)
# Memory has no guard pages. With the stack at its start, an overflow traps all the same.
add_link_options(LINKER:--stack-first LINKER:-z,stack-size=1048576 LINKER:--max-memory=4294967296)
