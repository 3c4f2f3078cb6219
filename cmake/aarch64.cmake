# Cross-compiles for AArch64 Linux with Debian's compiler and its :arm64 libraries.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_C_COMPILER aarch64-linux-gnu-gcc)
set(ENV{PKG_CONFIG_LIBDIR} /usr/lib/aarch64-linux-gnu/pkgconfig:/usr/share/pkgconfig)

# The tests run on the CPU that QEMU_CPU names; by default that is "max".
set(CMAKE_CROSSCOMPILING_EMULATOR qemu-aarch64)
