# A C++ project that uses minfer as an app would: installed, or fetched from MINFER_GIT.
cmake_minimum_required(VERSION 3.21)
project(app LANGUAGES CXX)

if(MINFER_GIT)
  include(FetchContent)
  FetchContent_Declare(minfer GIT_REPOSITORY ${MINFER_GIT} GIT_TAG ${MINFER_COMMIT})
  FetchContent_MakeAvailable(minfer)
else()
  find_package(minfer 0.1 REQUIRED)
endif()

foreach(library minfer static)
  add_executable(app_${library} app.cpp)
  target_link_libraries(app_${library} PRIVATE minfer::${library})
endforeach()

# Two fully static programs, whose sizes differ by what minfer and its dependencies add.
add_executable(app_alone app.cpp)
target_link_libraries(app_alone PRIVATE minfer::static -static)
add_executable(empty empty.cpp)
target_link_options(empty PRIVATE -static LINKER:--gc-sections)
