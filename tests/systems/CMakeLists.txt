# What tests/systems/run needs besides the command line. Only the target check_system builds it.
add_executable(check_system check_system.c)
target_link_libraries(check_system PRIVATE minfer_objects)
target_link_options(check_system PRIVATE ${drop_unused_code})

add_library(check_system_plugin SHARED ../support/plugin/plugin.c)
set_target_properties(check_system_plugin PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
if(MSVC)
  target_link_options(check_system_plugin PRIVATE /export:test_plugin_answer,DATA)
endif()
add_dependencies(check_system check_system_plugin)
