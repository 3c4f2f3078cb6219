# Finds the source of a dependency that is to be built in, in MINFER_SOURCES or by MINFER_FETCH.

# Each has the pattern of its folder's name in lower case, a pinned release, and that one's SHA-256.
set(protobuf-c_pin "^protobuf-c"
  https://github.com/protobuf-c/protobuf-c/releases/download/v1.5.1/protobuf-c-1.5.1.tar.gz
  20d1dc257da96f8ddff8be4dd9779215bbd0a6069ed53bbe9de38fa7629be06b)
set(cjson_pin "^cjson"
  https://github.com/DaveGamble/cJSON/archive/refs/tags/v1.7.18.tar.gz
  3aa806844a03442c00769b83e99970be70fbef03735ff898f4811dd03b9f5ee5)
set(stb_pin "^(lib)?stb"
  https://github.com/nothings/stb/archive/5c205738c191bcb0abc65c4febfa9bd25ff35234.tar.gz
  cfeab9f800961882d6d22ddf36e965523b33002f4f937de08321304c9ba72af3)
set(libexif_pin "^libexif"
  https://github.com/libexif/libexif/archive/libexif-0_6_25-release.tar.gz
  ee0795432c20d2fdb2a8a579dd6fc0e19d402e36f14f42c03ab60d2345950f09)
set(libjpeg-turbo_pin "^libjpeg-turbo"
  https://github.com/libjpeg-turbo/libjpeg-turbo/archive/refs/tags/2.1.5.tar.gz
  254f3642b04e309fee775123133c6464181addc150499561020312ec61c1bf7c)
set(libwebp_pin "^libwebp"
  https://storage.googleapis.com/downloads.webmproject.org/releases/webp/libwebp-1.5.0.tar.gz
  7d6fab70cf844bf6769077bd5d7a74893f8ffd4dfb42861745750c63c2a5c92c)

if(MINFER_SOURCES AND NOT IS_DIRECTORY "${MINFER_SOURCES}")
  message(FATAL_ERROR "MINFER_SOURCES: there is no folder ${MINFER_SOURCES}")
endif()

# Sets `result` to the folder of the dependency's source, or to nothing if the installed one is meant.
function(minfer_find_source name result)
  list(POP_FRONT ${name}_pin pattern url hash)
  set(found "")
  if(MINFER_SOURCES)
    file(GLOB candidates LIST_DIRECTORIES true "${MINFER_SOURCES}/*")
    foreach(candidate IN LISTS candidates)
      cmake_path(GET candidate FILENAME folder)
      string(TOLOWER "${folder}" folder)
      if(IS_DIRECTORY "${candidate}" AND folder MATCHES "${pattern}")
        set(found "${candidate}")
      endif()
    endforeach()
  endif()
  if(MINFER_FETCH AND NOT found)
    include(FetchContent)
    if(POLICY CMP0135)
      cmake_policy(SET CMP0135 NEW) # unpacked files get the present time
    endif()
    # No such subfolder exists, so the project is only unpacked, and not added to this one.
    FetchContent_Declare(minfer-${name} URL ${url} URL_HASH SHA256=${hash} SOURCE_SUBDIR none)
    FetchContent_MakeAvailable(minfer-${name})
    set(found "${minfer-${name}_SOURCE_DIR}")
  endif()
  set(${result} "${found}" PARENT_SCOPE)
endfunction()

set(without_installing "-DMINFER_FETCH=ON downloads it instead, and -DMINFER_SOURCES=FOLDER takes "
  "its source from a folder; docs/systems.md has both.")
