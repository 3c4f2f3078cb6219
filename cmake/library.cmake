# libminfer, shared and static, from one set of objects.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS core/*.c ops/*.c graph/*.c)
list(FILTER sources EXCLUDE REGEX "/core/os/[^/]*$")
list(TRANSFORM os_sources PREPEND core/os/)
file(GLOB backend_sources CONFIGURE_DEPENDS
  backends/*.c backends/api/*.c backends/device/*.c backends/gemm/*.c backends/cpu_generic/*.c)
add_library(minfer_objects OBJECT ${sources} ${os_sources} ${backend_sources})

if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64)$")
  include(backends/cpu_x86/sources.cmake)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$")
  include(backends/cpu_arm/sources.cmake)
elseif(CMAKE_SYSTEM_PROCESSOR STREQUAL wasm32)
  include(backends/cpu_wasm/sources.cmake)
endif()

add_custom_command(
  OUTPUT ${generated}/onnx.pb-c.c ${generated}/onnx.pb-c.h
  COMMAND ${CMAKE_COMMAND} -E make_directory ${generated}
  COMMAND ${describe_messages}
  DEPENDS ${schema} ${describer})
target_sources(minfer_objects PRIVATE ${generated}/onnx.pb-c.c ${protobuf_c_files})

if(CMAKE_SIZEOF_VOID_P EQUAL 4 AND CMAKE_C_COMPILER_ID STREQUAL Clang)
  target_compile_options(minfer_objects PRIVATE -Wshorten-64-to-32) # see core/sizes.h
endif()
target_compile_definitions(minfer_objects PRIVATE MF_VERSION="${PROJECT_VERSION}")
target_include_directories(minfer_objects PUBLIC ${PROJECT_SOURCE_DIR} core/include)
target_include_directories(minfer_objects SYSTEM PUBLIC ${generated} ${protobuf_c_headers})
target_link_libraries(minfer_objects PUBLIC ${protobuf_c_library} ${system_libraries})
set_property(SOURCE core/threads/openmp.c PROPERTY COMPILE_OPTIONS ${openmp_flags})
set_property(SOURCE core/threads/pools.c ${os_sources} APPEND PROPERTY
  COMPILE_DEFINITIONS MF_STARTS_THREADS=$<BOOL:${MINFER_THREADS}>)

foreach(kind shared static)
  string(TOUPPER ${kind} type)
  add_library(minfer_${kind} ${type} $<TARGET_OBJECTS:minfer_objects>)
  set_target_properties(minfer_${kind} PROPERTIES OUTPUT_NAME minfer)
  target_include_directories(minfer_${kind} PUBLIC
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/core/include>)
endforeach()

target_link_libraries(minfer_shared PRIVATE ${protobuf_c_library} ${system_libraries})
# By name and not by path, so that a fully static program gets protobuf-c's archive.
if(protobuf_c_library)
  cmake_path(GET protobuf_c_library PARENT_PATH protobuf_c_folder)
  target_link_directories(minfer_static INTERFACE $<BUILD_INTERFACE:${protobuf_c_folder}>)
  list(PREPEND system_libraries -lprotobuf-c)
endif()
target_link_libraries(minfer_static PRIVATE ${system_libraries})

set_target_properties(minfer_shared PROPERTIES
  EXPORT_NAME minfer VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
target_link_options(minfer_shared PRIVATE ${drop_unused_code} ${shared_link_options})
set_target_properties(minfer_static PROPERTIES EXPORT_NAME static OUTPUT_NAME ${static_name})
minfer_export_headers(minfer_shared core/include)
add_library(minfer::minfer ALIAS minfer_shared)
add_library(minfer::static ALIAS minfer_static)
