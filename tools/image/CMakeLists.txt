# libminfer_image, shared and static. The codecs and cJSON are linked here, never into libminfer.
set(image_needs minfer_tools_os minfer_cjson minfer_stb minfer_libexif minfer_libjpeg-turbo
  minfer_libwebp ${math_library})

# The lists of labels become arrays of strings.
set(known_labels "")
foreach(name imagenet coco)
  file(STRINGS recipe/${name}.txt labels)
  list(JOIN labels "\",\n\"" labels)
  string(APPEND known_labels "static const char *const ${name}_labels[] = {\n\"${labels}\"};\n")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS recipe/${name}.txt)
endforeach()
file(CONFIGURE OUTPUT generated/known_labels.h CONTENT "${known_labels}")

file(GLOB_RECURSE image_sources CONFIGURE_DEPENDS *.c)
add_library(minfer_image_objects OBJECT ${image_sources})
target_include_directories(minfer_image_objects
  PUBLIC . include ${PROJECT_SOURCE_DIR}/core/include)
target_include_directories(minfer_image_objects SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
target_link_libraries(minfer_image_objects PUBLIC ${image_needs})

foreach(kind shared static)
  string(TOUPPER ${kind} type)
  set(library minfer_image_${kind})
  add_library(${library} ${type} $<TARGET_OBJECTS:minfer_image_objects>)
  set_target_properties(${library} PROPERTIES OUTPUT_NAME minfer_image)
  target_link_libraries(${library} PUBLIC minfer_${kind} PRIVATE ${image_needs})
  target_include_directories(${library} PUBLIC
    $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>)
endforeach()
set_target_properties(minfer_image_shared PROPERTIES
  EXPORT_NAME image VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}
  INSTALL_RPATH ${own_folder})
set_target_properties(minfer_image_static PROPERTIES OUTPUT_NAME ${static_name}_image)
target_link_options(minfer_image_shared PRIVATE ${drop_unused_code})
minfer_export_headers(minfer_image_shared include)
add_library(minfer::image ALIAS minfer_image_shared)

if(MINFER_INSTALL)
  install(TARGETS minfer_image_shared EXPORT minfer)
  install(DIRECTORY include/ TYPE INCLUDE)
  configure_file(minfer-image.pc.in minfer-image.pc @ONLY)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/minfer-image.pc
    DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endif()
