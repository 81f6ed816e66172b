ebb_layer(ebb_simulator PUBLIC ebb_optimizer)

# The files under data/ are built into the program, so that it needs no checkout.
file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/data data/*)
set(entries "")
foreach(file IN LISTS files)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS data/${file})
  file(READ data/${file} content)
  string(APPEND entries "{\"${file}\", R\"ebb(${content})ebb\"},\n")
endforeach()
file(CONFIGURE OUTPUT generated/built_in_files.inc CONTENT "@entries@" @ONLY)
target_include_directories(ebb_simulator PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
