# Windows 10 or later on x86-64, with MinGW or clang-cl.
set(os_sources windows.c windows_files.c)
set(tools_os_sources windows.c windows_files.c)
set(tools_os_libraries advapi32 shell32)
add_compile_definitions(_WIN32_WINNT=0x0A00 WIN32_LEAN_AND_MEAN NOMINMAX)
set(CMAKE_SHARED_LIBRARY_PREFIX "")
set(CMAKE_SHARED_MODULE_PREFIX "")

set(extensions ${PROJECT_SOURCE_DIR}/tools/os/extensions.h)
if(MSVC)
  add_compile_definitions(_USE_MATH_DEFINES _CRT_SECURE_NO_WARNINGS _CRT_NONSTDC_NO_WARNINGS
    strcasecmp=_stricmp strncasecmp=_strnicmp)
  set(tools_compile_options /FI${extensions})
  set(math_library "")
  set(static_name libminfer) # minfer.lib is the DLL's import library
  # __builtin_cpu_supports is in clang's own runtime, which Microsoft's linker does not know of.
  execute_process(
    COMMAND ${CMAKE_C_COMPILER} /clang:--rtlib=compiler-rt /clang:-print-libgcc-file-name
    OUTPUT_VARIABLE builtins OUTPUT_STRIP_TRAILING_WHITESPACE)
  cmake_path(SET builtins "${builtins}")
  set(MINFER_CLANG_BUILTINS ${builtins} CACHE FILEPATH "clang's runtime library")
  set(system_libraries synchronization.lib ${MINFER_CLANG_BUILTINS})
  if(MINFER_TOOLS) # Microsoft's C library has neither; these are vcpkg's pthreads and getopt
    find_path(PTHREADS_INCLUDE_DIR pthread.h REQUIRED)
    find_library(PTHREADS_LIBRARY pthreadVC3 REQUIRED)
    find_library(GETOPT_LIBRARY getopt REQUIRED)
    list(APPEND tools_compile_options /imsvc${PTHREADS_INCLUDE_DIR})
    set(command_libraries ${PTHREADS_LIBRARY} ${GETOPT_LIBRARY})
  endif()
else()
  set(system_libraries -lsynchronization -pthread)
  set(command_libraries -pthread)
  set(tools_compile_options "SHELL:-include \"${extensions}\"")
  set(drop_unused_code LINKER:--gc-sections)
  # Nothing that is built then needs a DLL of the compiler's.
  add_link_options(-static)
  # The printf in use is MinGW's, which knows %zu, but formats would be checked against Microsoft's.
  # Without sections of their own, variables that start as zeros take no room in the file.
  add_compile_options(-Wno-format -fno-data-sections)
  if(CMAKE_C_COMPILER_ID STREQUAL GNU)
    # gcc spills AVX registers with aligned moves, but does not align the stack for them here
    # (its bug 54412). This needs binutils 2.38.
    add_compile_options(-Wa,-muse-unaligned-vector-move)
  endif()
endif()

# The DLL and the static library share their objects, so a .def file says what the DLL exports.
# MSVC's `lib /def:` makes an import library of it too.
function(minfer_export_headers target folder)
  get_target_property(name ${target} OUTPUT_NAME)
  set(exports "LIBRARY ${name}.dll\nEXPORTS\n")
  file(GLOB headers ${folder}/*.h)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${headers})
  foreach(header ${headers})
    file(READ ${header} text)
    string(REGEX MATCHALL "\nMINFER_API [^(;]*\\(" functions "${text}")
    foreach(function ${functions})
      string(REGEX MATCH "([a-z0-9_]+)\\($" ignored "${function}")
      string(APPEND exports "  ${CMAKE_MATCH_1}\n")
    endforeach()
  endforeach()
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/${name}.def CONTENT "${exports}")
  target_sources(${target} PRIVATE ${PROJECT_BINARY_DIR}/${name}.def)
  set_target_properties(${target} PROPERTIES PDB_NAME ${name}_dll) # minfer.pdb is the command's
  if(MINFER_INSTALL)
    include(GNUInstallDirs)
    install(FILES ${PROJECT_BINARY_DIR}/${name}.def TYPE LIB)
  endif()
endfunction()
