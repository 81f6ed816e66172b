ebb_layer(ebb_test_support PUBLIC Catch2::Catch2 ebb_text)
target_compile_definitions(ebb_test_support PUBLIC CATCH_CONFIG_FAST_COMPILE)
set_source_files_properties(paths.cpp PROPERTIES COMPILE_DEFINITIONS
  "EBB_SOURCE_DIR=\"${PROJECT_SOURCE_DIR}\";EBB_BINARY_DIR=\"${CMAKE_RUNTIME_OUTPUT_DIRECTORY}\"")
