# The image library through its header, and the command line as a process.
find_package(PkgConfig REQUIRED)
pkg_check_modules(ENCODERS REQUIRED IMPORTED_TARGET libjpeg libwebp stb libcjson)

file(GLOB files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.c)
add_executable(test_tools ${files})
target_link_libraries(test_tools PRIVATE
  test_support minfer_objects minfer_image_objects PkgConfig::ENCODERS)
add_dependencies(test_tools minfer)

list(JOIN CMAKE_CROSSCOMPILING_EMULATOR " " emulator)
target_compile_definitions(test_tools PRIVATE
  MINFER_PROGRAM="${emulator} '$<TARGET_FILE:minfer>'" MINFER_SOURCE="${PROJECT_SOURCE_DIR}")

list(FILTER files INCLUDE REGEX "^test_")
list(TRANSFORM files REPLACE "\\.c$" "")
foreach(suite ${files})
  add_test(NAME tools/${suite} COMMAND test_tools ${suite})
  set_tests_properties(tools/${suite} PROPERTIES TIMEOUT 900 SKIP_RETURN_CODE 77)
endforeach()
