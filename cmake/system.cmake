# Includes the target system's file from cmake/systems. That may add compiler flags, and sets what
# it needs of these variables.
set(os_sources "")            # the files of core/os that implement core/os.h there
set(system_libraries "")      # linker flags for programs, shared or static, in C or C++
set(drop_unused_code "")      # the linker's options for that
set(shared_link_options "")   # its further options for libminfer
set(own_folder $ORIGIN)       # how a shared library's search path names the folder it is in
set(static_name minfer)
set(math_library m)
set(tools_os_sources "")      # the files of tools/os that implement tools/os/os.h
set(tools_os_libraries "")
set(tools_compile_options "")
set(command_libraries "")     # what gives the command line POSIX threads and getopt_long
set(command_link_options "")

# Has a shared library export the functions that a folder's headers mark with MINFER_API. Except on
# Windows, that mark is enough.
function(minfer_export_headers target folder)
endfunction()

set(system_file ${CMAKE_CURRENT_LIST_DIR}/systems/${CMAKE_SYSTEM_NAME}.cmake)
if(NOT EXISTS ${system_file})
  message(FATAL_ERROR "minfer has no port to ${CMAKE_SYSTEM_NAME}. docs/systems.md lists the systems.")
endif()
include(${system_file})
