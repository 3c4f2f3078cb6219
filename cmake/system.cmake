# Includes the target system's file from cmake/systems, which may add compiler flags and sets these:
#
#   os_sources           the files of core/os that implement core/os.h there
#   tools_os_sources     likewise for tools/os/os.h
#   system_libraries     linker flags for shared and static programs, in C or C++, and minfer.pc
#   drop_unused_code     the linker's options for that
#   shared_link_options  its further options for the shared library
set(system_file ${CMAKE_CURRENT_LIST_DIR}/systems/${CMAKE_SYSTEM_NAME}.cmake)
if(NOT EXISTS ${system_file})
  message(FATAL_ERROR "minfer has no port to ${CMAKE_SYSTEM_NAME}. docs/systems.md lists the systems.")
endif()
include(${system_file})
