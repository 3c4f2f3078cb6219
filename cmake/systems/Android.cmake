# Android is Linux with another C library.
include(${CMAKE_CURRENT_LIST_DIR}/Linux.cmake)
# Its phones may have pages of 16 KB.
add_link_options(LINKER:-z,max-page-size=16384)
