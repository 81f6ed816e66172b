find_package(Catch2 2 REQUIRED)
include(Catch)

# Tests spend their time in the code under test, so they are compiled for a quick build.
add_compile_options(-O0)

file(GLOB lists CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */CMakeLists.txt)
foreach(list IN LISTS lists)
  cmake_path(GET list PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
