ebb_tests(k8s_tests LINK ebb_k8s ebb_test_fixture)
