# The operating system, for the command line and the image library. cmake/systems picks the files.
add_library(minfer_tools_os STATIC buffer.c extensions.c utf8.c ${tools_os_sources})
target_include_directories(minfer_tools_os PUBLIC .)
target_link_libraries(minfer_tools_os PRIVATE ${tools_os_libraries})
