ebb_cluster_tests(cluster_tests)
add_dependencies(cluster_tests ebb ebb-sandbox)
