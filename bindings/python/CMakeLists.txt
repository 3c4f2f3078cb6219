# The extension module minfer._native, with the library linked into it. `pip install .` builds it.
find_package(Python REQUIRED COMPONENTS Interpreter Development.Module NumPy)

file(GLOB sources CONFIGURE_DEPENDS native/*.c)
Python_add_library(minfer_python MODULE ${sources})
set_target_properties(minfer_python PROPERTIES OUTPUT_NAME _native SUFFIX .abi3.so)
target_link_libraries(minfer_python PRIVATE minfer_static Python::NumPy)
target_link_options(minfer_python PRIVATE LINKER:--gc-sections LINKER:--exclude-libs,ALL)
install(TARGETS minfer_python DESTINATION minfer)

# The library looks for its back end beside the module that holds its code.
if(MINFER_OPENCL)
  add_dependencies(minfer_python minfer_opencl)
  install(TARGETS minfer_opencl DESTINATION minfer)
endif()
