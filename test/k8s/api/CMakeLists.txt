ebb_cluster_tests(k8s_api_tests LINK ebb_k8s)
