# Cross-compiles for 32-bit x86 Linux with Debian's compiler and its :i386 libraries. It gets only
# the portable kernels. An x86-64 machine runs the programs as they are.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR i686)
set(CMAKE_C_COMPILER i686-linux-gnu-gcc)
# The x87's extra digits would make a result depend on which values the compiler keeps in registers.
set(CMAKE_C_FLAGS_INIT "-msse2 -mfpmath=sse")
set(ENV{PKG_CONFIG_LIBDIR} /usr/lib/i386-linux-gnu/pkgconfig:/usr/share/pkgconfig)
