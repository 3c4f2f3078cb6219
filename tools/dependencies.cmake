# What the tools are built with, as the targets minfer_cjson, minfer_stb, minfer_libexif,
# minfer_libjpeg-turbo and minfer_libwebp. Each is the installed library, or is built from the source
# that cmake/sources.cmake finds.
set(written ${CMAKE_CURRENT_BINARY_DIR}/dependencies)

# add_foreign_library(NAME HEADER_FOLDERS SOURCE...)
function(add_foreign_library name headers)
  add_library(minfer_${name} STATIC ${ARGN})
  target_include_directories(minfer_${name} SYSTEM PUBLIC ${headers})
  target_compile_options(minfer_${name} PRIVATE -w)
endfunction()

function(build_cjson source)
  add_foreign_library(cjson ${source} ${source}/cJSON.c)
  target_compile_definitions(minfer_cjson PUBLIC CJSON_HIDE_SYMBOLS)
endfunction()

function(build_stb source)
  foreach(part image image_write)
    string(TOUPPER ${part} upper)
    file(CONFIGURE OUTPUT ${written}/stb_${part}.c
      CONTENT "#define STB_${upper}_IMPLEMENTATION\n#include <stb_${part}.h>\n")
  endforeach()
  add_foreign_library(stb ${source} ${written}/stb_image.c ${written}/stb_image_write.c)
  target_compile_options(minfer_stb PRIVATE ${gnu}-fwrapv) # it relies on that for bad files
endfunction()

# Its own build needs a shell, and only writes these two headers.
function(build_libexif source)
  set(config "#define GETTEXT_PACKAGE \"libexif\"\n#define LOCALEDIR \"\"\n")
  if(MSVC) # whose C library lacks this type
    string(APPEND config "typedef long long ssize_t;\n")
  endif()
  file(CONFIGURE OUTPUT ${written}/libexif/config.h CONTENT "${config}")
  file(CONFIGURE OUTPUT ${written}/libexif/_stdint.h CONTENT "#include <stdint.h>\n")
  file(GLOB_RECURSE files ${source}/libexif/*.c)
  add_foreign_library(libexif "${source};${written}" ${files})
  target_include_directories(minfer_libexif PRIVATE ${written}/libexif)
endfunction()

# Only the decoder.
function(build_libwebp source)
  file(GLOB files RELATIVE ${source} ${source}/src/de[cm]*/*.c ${source}/src/dsp/*.c
    ${source}/src/utils/*.c)
  list(FILTER files EXCLUDE REGEX "enc|cost|ssim|bit_writer|quant_levels_utils|mips|msa")
  list(TRANSFORM files PREPEND ${source}/)
  add_foreign_library(libwebp ${source}/src ${files})
  target_include_directories(minfer_libwebp PRIVATE ${source})
  target_compile_definitions(minfer_libwebp PUBLIC WEBP_EXTERN=extern)
  if(MSVC) # It takes clang-cl for MSVC, which needs no flag for the kernels that are chosen at run time.
    file(GLOB sse41 ${source}/src/dsp/*_sse41.c)
    file(GLOB avx2 ${source}/src/dsp/*_avx2.c)
    set_property(SOURCE ${sse41} PROPERTY COMPILE_OPTIONS -msse4.1)
    set_property(SOURCE ${avx2} PROPERTY COMPILE_OPTIONS -mavx2)
  endif()
endfunction()

# It refuses to be a subfolder of another project, so it is built apart with the same toolchain.
# Its x86 kernels need nasm.
function(build_libjpeg-turbo source)
  set(settings -DENABLE_SHARED=OFF -DWITH_TURBOJPEG=OFF -DCMAKE_INSTALL_PREFIX=${written})
  if(MSVC) # It must have the same C library, as the command frees blocks that it allocates.
    list(APPEND settings -DWITH_CRT_DLL=ON -DCMAKE_POLICY_DEFAULT_CMP0091=NEW)
  endif()
  string(TOUPPER "CMAKE_C_FLAGS_${CMAKE_BUILD_TYPE}" type_flags)
  foreach(name CMAKE_TOOLCHAIN_FILE CMAKE_C_COMPILER CMAKE_C_COMPILER_LAUNCHER CMAKE_MAKE_PROGRAM
      CMAKE_BUILD_TYPE CMAKE_C_FLAGS ${type_flags} CMAKE_C_VISIBILITY_PRESET
      CMAKE_POSITION_INDEPENDENT_CODE CMAKE_OSX_ARCHITECTURES CMAKE_OSX_DEPLOYMENT_TARGET
      CMAKE_MSVC_RUNTIME_LIBRARY ANDROID_ABI ANDROID_PLATFORM)
    if(${name})
      list(APPEND settings "-D${name}=${${name}}")
    endif()
  endforeach()
  # A build folder holds to its first source, so another source gets another folder.
  string(MD5 digest ${source})
  string(SUBSTRING ${digest} 0 8 digest)
  set(folder ${written}/libjpeg-turbo-${digest})
  set(subfolder "")
  set(configuration "")
  if(CMAKE_CONFIGURATION_TYPES) # as in Visual Studio and Xcode
    set(subfolder $<CONFIG>/)
    set(configuration --config $<CONFIG>)
  endif()
  set(archive ${folder}/${subfolder}$<IF:$<BOOL:${MSVC}>,jpeg-static.lib,libjpeg.a>)
  include(ExternalProject)
  ExternalProject_Add(minfer_libjpeg-turbo_build SOURCE_DIR ${source} BINARY_DIR ${folder}
    CMAKE_ARGS ${settings} -DCMAKE_POLICY_DEFAULT_CMP0063=NEW -DCMAKE_POLICY_VERSION_MINIMUM=3.5
    BUILD_COMMAND ${CMAKE_COMMAND} --build . --target jpeg-static ${configuration}
    BUILD_BYPRODUCTS ${archive} INSTALL_COMMAND "" LOG_CONFIGURE ON LOG_OUTPUT_ON_FAILURE ON)
  add_library(minfer_libjpeg-turbo INTERFACE)
  add_dependencies(minfer_libjpeg-turbo minfer_libjpeg-turbo_build)
  target_include_directories(minfer_libjpeg-turbo SYSTEM INTERFACE ${folder} ${source} ${source}/src)
  target_link_libraries(minfer_libjpeg-turbo INTERFACE ${archive})
endfunction()

function(add_dependency name pkg_config_name debian_package)
  minfer_find_source(${name} source)
  if(source)
    cmake_language(CALL build_${name} ${source})
    return()
  endif()
  find_package(PkgConfig QUIET)
  if(PKG_CONFIG_FOUND)
    pkg_check_modules(${name} IMPORTED_TARGET GLOBAL ${pkg_config_name})
  endif()
  if(NOT ${name}_FOUND)
    message(FATAL_ERROR "The command line and the image library need ${name}, and -DMINFER_TOOLS=OFF "
      "leaves them out. On Debian and Ubuntu:\n  apt-get install pkg-config ${debian_package}\n"
      ${without_installing})
  endif()
  add_library(minfer_${name} INTERFACE)
  target_link_libraries(minfer_${name} INTERFACE PkgConfig::${name})
endfunction()

add_dependency(cjson libcjson libcjson-dev)
add_dependency(stb stb libstb-dev)
add_dependency(libexif libexif libexif-dev)
add_dependency(libjpeg-turbo libjpeg libjpeg-dev)
add_dependency(libwebp libwebpdemux libwebp-dev)
