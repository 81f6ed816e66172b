ebb_tests(controller_tests LINK ebb_controller)
add_dependencies(controller_tests ebb)
