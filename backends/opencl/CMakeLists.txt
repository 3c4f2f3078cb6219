# libminfer_opencl, which libminfer loads when a device is asked for. It links nothing of minfer's.
find_package(OpenCL 1.2 REQUIRED)
find_package(Threads REQUIRED)
find_path(CLBLAST_INCLUDE_DIR clblast_c.h)
find_library(CLBLAST_LIBRARY clblast)
if(NOT CLBLAST_INCLUDE_DIR OR NOT CLBLAST_LIBRARY)
  message(FATAL_ERROR "The OpenCL back end needs CLBlast. On Debian and Ubuntu:\n"
    "  apt-get install libclblast-dev ocl-icd-opencl-dev")
endif()

# The kernels' sources go into the library as strings.
file(GLOB kernels CONFIGURE_DEPENDS kernels/*)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${kernels})
set(entries "")
foreach(kernel ${kernels})
  cmake_path(GET kernel STEM name)
  file(READ ${kernel} bytes HEX)
  string(REGEX REPLACE ".." "\\\\x\\0" bytes ${bytes})
  string(APPEND entries "    {\"${name}\", \"${bytes}\"},\n")
endforeach()
file(CONFIGURE OUTPUT ${generated}/opencl_sources.c @ONLY CONTENT
  "#include \"backends/opencl/opencl.h\"\nconst mf_cl_source mf_cl_sources[] = {\n@entries@    {0}};\n")

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
list(FILTER sources EXCLUDE REGEX "/os/[^/]*$")
add_library(minfer_opencl MODULE ${sources} ${generated}/opencl_sources.c
  $<IF:$<BOOL:${WIN32}>,os/windows.c,os/posix.c>)
target_compile_definitions(minfer_opencl PRIVATE
  MF_VERSION="${PROJECT_VERSION}" CL_TARGET_OPENCL_VERSION=120)
target_include_directories(minfer_opencl PRIVATE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/core/include)
target_include_directories(minfer_opencl SYSTEM PRIVATE ${CLBLAST_INCLUDE_DIR})
target_link_libraries(minfer_opencl PRIVATE OpenCL::OpenCL ${CLBLAST_LIBRARY} Threads::Threads
  $<$<BOOL:${UNIX}>:m>)
set_target_properties(minfer_opencl PROPERTIES WINDOWS_EXPORT_ALL_SYMBOLS ON
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR} SUFFIX ${CMAKE_SHARED_LIBRARY_SUFFIX})

if(MINFER_INSTALL)
  include(GNUInstallDirs)
  install(TARGETS minfer_opencl
    DESTINATION $<IF:$<BOOL:${WIN32}>,${CMAKE_INSTALL_BINDIR},${CMAKE_INSTALL_LIBDIR}>)
endif()
