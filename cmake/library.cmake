# libminfer, shared and static, from one set of objects.
find_package(OpenMP REQUIRED COMPONENTS C)
find_package(Threads REQUIRED)
find_path(PROTOBUF_C_INCLUDE_DIR protobuf-c/protobuf-c.h REQUIRED)
find_library(PROTOBUF_C_LIBRARY protobuf-c REQUIRED)
find_program(PROTOC_C protoc-c REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS core/*.c ops/*.c graph/*.c)
file(GLOB backend_sources CONFIGURE_DEPENDS backends/*.c backends/gemm/*.c backends/cpu_generic/*.c)
add_library(minfer_objects OBJECT ${sources} ${backend_sources})

if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64)$")
  include(backends/cpu_x86/sources.cmake)
endif()

set(generated ${PROJECT_BINARY_DIR}/generated)
add_custom_command(
  OUTPUT ${generated}/onnx.pb-c.c ${generated}/onnx.pb-c.h
  COMMAND ${CMAKE_COMMAND} -E make_directory ${generated}
  COMMAND ${PROTOC_C} --c_out=${generated} --proto_path=${PROJECT_SOURCE_DIR}/graph/onnx onnx.proto
  DEPENDS graph/onnx/onnx.proto)
target_sources(minfer_objects PRIVATE ${generated}/onnx.pb-c.c)

target_compile_definitions(minfer_objects PRIVATE MF_VERSION="${PROJECT_VERSION}")
target_include_directories(minfer_objects PUBLIC ${PROJECT_SOURCE_DIR} core/include)
target_include_directories(minfer_objects SYSTEM PUBLIC ${generated} ${PROTOBUF_C_INCLUDE_DIR})
set(dependencies OpenMP::OpenMP_C Threads::Threads ${PROTOBUF_C_LIBRARY} m)
target_link_libraries(minfer_objects PUBLIC ${dependencies})

add_library(minfer_shared SHARED $<TARGET_OBJECTS:minfer_objects>)
add_library(minfer_static STATIC $<TARGET_OBJECTS:minfer_objects>)
foreach(library minfer_shared minfer_static)
  set_target_properties(${library} PROPERTIES OUTPUT_NAME minfer)
  target_link_libraries(${library} PRIVATE ${dependencies})
  target_include_directories(${library} PUBLIC
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/core/include> $<INSTALL_INTERFACE:include>)
endforeach()
set_target_properties(minfer_shared PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)
target_link_options(minfer_shared PRIVATE LINKER:--gc-sections)
add_library(minfer::minfer ALIAS minfer_shared)
