# The install rules, the CMake package, minfer.pc and the .deb. An installed tree can be moved.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

install(TARGETS minfer_shared minfer_static EXPORT minfer
  INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY core/include/ TYPE INCLUDE)
install(FILES LICENSE TYPE DOC)
if(MINFER_TOOLS)
  install(TARGETS minfer)
endif()

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/minfer)
install(EXPORT minfer NAMESPACE minfer:: FILE minferConfig.cmake DESTINATION ${package_folder})
write_basic_package_version_file(minferConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/minferConfigVersion.cmake DESTINATION ${package_folder})

file(RELATIVE_PATH headers_from_libraries
  ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
list(JOIN system_libraries " " private_libraries)
configure_file(cmake/minfer.pc.in minfer.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/minfer.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

if(PROJECT_IS_TOP_LEVEL AND CMAKE_SYSTEM_NAME STREQUAL Linux)
  set(CPACK_GENERATOR DEB)
  set(CPACK_PACKAGE_CONTACT "The minfer project")
  set(CPACK_PACKAGE_DESCRIPTION "The command line, the shared and static libraries and the headers.")
  set(CPACK_STRIP_FILES ON)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
  set(CPACK_DEBIAN_PACKAGE_RECOMMENDS libprotobuf-c-dev) # for static linking
  include(CPack)
endif()
