# Linux, with glibc or musl.
set(os_sources linux.c posix.c posix_libraries.c)
set(tools_os_sources linux.c posix.c)
set(system_libraries -pthread -lm -ldl)
set(drop_unused_code LINKER:--gc-sections)
set(command_libraries -pthread)
# musl takes the size of a thread's stack from here, and would give it only 128 KB.
set(command_link_options LINKER:-z,stack-size=2097152)

# The workers outlive a run, so unloading their code, as dlclose would, is never safe.
set(shared_link_options LINKER:-z,nodelete)
# The operators' descriptors hold thousands of pointers. A loader that knows DT_RELR can take their
# relocations packed.
include(CheckCSourceCompiles)
set(CMAKE_REQUIRED_LINK_OPTIONS -Wl,-z,pack-relative-relocs,--fatal-warnings)
check_c_source_compiles("#include <elf.h>\nint main(void) { return DT_RELR; }" MINFER_HAS_RELR)
unset(CMAKE_REQUIRED_LINK_OPTIONS)
if(MINFER_HAS_RELR)
  list(APPEND shared_link_options LINKER:-z,pack-relative-relocs)
endif()
