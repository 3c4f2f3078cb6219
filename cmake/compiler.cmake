# The language and the flags that all of the project's code is compiled with.
if(NOT CMAKE_C_COMPILER_ID MATCHES "GNU|Clang|IntelLLVM")
  message(FATAL_ERROR "minfer is built with gcc or clang. In Visual Studio, choose clang-cl "
    "(-DCMAKE_C_COMPILER=clang-cl, or -T ClangCL); apps built with MSVC can use the result.")
endif()
# clang-cl takes most of gcc's options only behind this prefix, and its -Wall means every warning.
set(gnu "")
set(usual_warnings -Wall -Wextra)
if(MSVC)
  set(gnu /clang:)
  set(usual_warnings /W4)
endif()

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# -O3 makes the library larger, and the loops that matter are unrolled by hand.
string(REPLACE "-O3" "-O2" CMAKE_C_FLAGS_RELEASE "${CMAKE_C_FLAGS_RELEASE}")
# An enclosing project that names no build type would otherwise get kernels many times slower.
if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  add_compile_options(-O2 -DNDEBUG)
endif()

add_compile_definitions(_GNU_SOURCE)
if(CMAKE_SIZEOF_VOID_P EQUAL 4)
  add_compile_definitions(_FILE_OFFSET_BITS=64)
endif()
add_compile_options(
  ${usual_warnings} -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla -Wformat=2
  -Wno-format-nonliteral -Wno-missing-field-initializers
  ${gnu}-ffunction-sections ${gnu}-fdata-sections ${gnu}-fno-math-errno
  # A result must not depend on whether the compiler fused one copy of a loop and not another.
  ${gnu}-ffp-contract=off)

# For the typed kernels. backends/typed/options.h has the rest, which clang-tidy would refuse here.
set(vectorize_flags ${gnu}-fno-trapping-math ${gnu}-fno-asynchronous-unwind-tables
  -Wno-unused-command-line-argument
  $<$<C_COMPILER_ID:GNU>:--param=vect-epilogues-nomask=0>
  $<$<C_COMPILER_ID:Clang,AppleClang>:${gnu}-fno-unroll-loops>)

if(MINFER_WERROR)
  add_compile_options(-Werror)
endif()
if(MINFER_SANITIZE)
  string(REGEX REPLACE "^ON$" "address,undefined" sanitizers ${MINFER_SANITIZE})
  add_compile_options(-fsanitize=${sanitizers} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${sanitizers})
endif()
