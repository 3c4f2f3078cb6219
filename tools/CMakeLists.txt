# The image library and the command line. They see libminfer's public headers only.
include(GNUInstallDirs)
include(dependencies.cmake)
add_compile_options(${tools_compile_options})

add_subdirectory(os)
add_subdirectory(image)

# All but main, so that tests and fuzzers can call the parsers.
file(GLOB_RECURSE cli_sources CONFIGURE_DEPENDS cli/*.c)
list(FILTER cli_sources EXCLUDE REGEX "/main\\.c$")
add_library(minfer_cli STATIC ${cli_sources})
target_include_directories(minfer_cli PUBLIC cli)
# The static libraries save the dynamic linker's work at each start.
target_link_libraries(minfer_cli PUBLIC
  minfer_image_static minfer_tools_os minfer_cjson minfer_stb minfer_libjpeg-turbo
  ${command_libraries})

add_executable(minfer cli/main.c)
target_link_libraries(minfer PRIVATE minfer_cli)
target_link_options(minfer PRIVATE ${drop_unused_code} ${command_link_options})

if(MINFER_INSTALL)
  install(FILES cli/minfer.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
endif()
