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
