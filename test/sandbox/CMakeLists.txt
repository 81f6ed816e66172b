ebb_cluster_tests(sandbox_tests)
add_dependencies(sandbox_tests ebb-sandbox)
