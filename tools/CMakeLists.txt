# The command line. It sees the public headers only.
find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
pkg_check_modules(CJSON REQUIRED IMPORTED_TARGET libcjson)

file(GLOB_RECURSE cli_sources CONFIGURE_DEPENDS cli/*.c)
add_executable(minfer ${cli_sources})
target_include_directories(minfer PRIVATE cli)
# The static library saves the dynamic linker's work at each start.
target_link_libraries(minfer PRIVATE minfer_static PkgConfig::CJSON Threads::Threads m)
target_link_options(minfer PRIVATE LINKER:--gc-sections)
