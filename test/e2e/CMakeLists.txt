# Not a CTest test, and not built by default: scripts/e2e runs it.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(e2e_tests EXCLUDE_FROM_ALL ${sources})
target_link_libraries(e2e_tests PRIVATE ebb_test_fixture)
ebb_expose_headers(e2e_tests)
add_dependencies(e2e_tests ebb)
