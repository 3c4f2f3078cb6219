# clang-cl and lld-link, with the stand-in for Microsoft's SDK that tools/stages/clang-cl lays out.
cmake_path(SET sdk NORMALIZE ${CMAKE_CURRENT_LIST_DIR}/../../build/stand-in-sdk)
set(CMAKE_SYSTEM_NAME Windows)
set(CMAKE_SYSTEM_PROCESSOR AMD64)
set(CMAKE_C_COMPILER ${sdk}/bin/clang-cl)
set(CMAKE_LINKER lld-link-19)
set(CMAKE_AR llvm-lib-19)
set(CMAKE_RC_COMPILER llvm-rc-19)
set(CMAKE_CROSSCOMPILING_EMULATOR wine)
set(CMAKE_TRY_COMPILE_CONFIGURATION Release)

# MinGW has no stack cookie, and other names for the compiler's helpers. Its start-up code needs
# -lldmingw, but nothing may be imported or exported that Microsoft's linker would not.
set(CMAKE_C_FLAGS_INIT "/GS- -D_UCRT /imsvc${sdk}/include /imsvc/usr/share/mingw-w64/include")
set(linking "/libpath:${sdk}/lib /manifest:no -lldmingw -auto-import:no -exclude-all-symbols \
  /alternatename:__image_base__=__ImageBase /alternatename:__chkstk=___chkstk_ms \
  /alternatename:_fltused=__ImageBase /alternatename:_setjmp=__intrinsic_setjmp \
  /include:__intrinsic_setjmp gcc.lib kernel32.lib")
set(CMAKE_EXE_LINKER_FLAGS_INIT "${linking} /entry:mainCRTStartup ${sdk}/lib/crt2.o")
set(CMAKE_SHARED_LINKER_FLAGS_INIT "${linking} /entry:DllMainCRTStartup ${sdk}/lib/dllcrt2.o")
set(MINFER_CLANG_BUILTINS gcc.lib CACHE FILEPATH "gcc has the same __cpu_model as clang")

set(CMAKE_FIND_ROOT_PATH ${sdk})
set(CMAKE_PREFIX_PATH /)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(ENV{PKG_CONFIG_LIBDIR} ${sdk})
