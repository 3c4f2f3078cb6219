# macOS.
set(os_sources macos.c posix.c posix_libraries.c posix_waits.c)
set(drop_unused_code LINKER:-dead_strip)
set(own_folder @loader_path)
set(CMAKE_SHARED_LIBRARY_RUNTIME_C_FLAG -Wl,-rpath,) # CMake sets it only when it runs on a Mac
set(CMAKE_SHARED_MODULE_SUFFIX .dylib) # as mf_os_load_library expects

set(tools_os_sources macos.c posix.c)
set(tools_compile_options "SHELL:-include \"${PROJECT_SOURCE_DIR}/tools/os/extensions.h\"")
