# Cross-compiles for macOS on Apple silicon with Zig, which brings the system's headers and a linker.
set(CMAKE_SYSTEM_NAME Darwin)
set(CMAKE_SYSTEM_PROCESSOR arm64)
find_program(ZIG zig REQUIRED)
# Zig would otherwise compile runtime libraries of its own, whose functions the system has.
set(CMAKE_C_COMPILER ${ZIG} cc -target aarch64-macos -rtlib=none -fno-sanitize=undefined)
set(CMAKE_C_ARCHIVE_CREATE "${ZIG} ar qcs <TARGET> <OBJECTS>")
set(CMAKE_C_ARCHIVE_FINISH "")
set(CMAKE_INSTALL_NAME_TOOL true) # CMake asks for it, but uses it only to install

# None of this machine's own libraries will do.
set(CMAKE_FIND_ROOT_PATH ${CMAKE_BINARY_DIR})
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(ENV{PKG_CONFIG_LIBDIR} ${CMAKE_FIND_ROOT_PATH})
