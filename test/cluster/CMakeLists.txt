ebb_cluster_tests(cluster_tests LINK ebb_controller)
add_dependencies(cluster_tests ebb ebb-sandbox)

# The same sizing, protection, reclaim, type and quota scenarios, with pods that keep the default scheduler.
add_test(NAME cluster_tests_as_extender
         COMMAND cluster_tests --durations yes --filenames-as-tags
                 "[#sizing_test],[#gpus_test],[#protection_test],[#inference_lending_test],a Team that is changed*")
set_tests_properties(cluster_tests_as_extender PROPERTIES LABELS cluster TIMEOUT 3000 COST 90
                     SKIP_RETURN_CODE 77 ENVIRONMENT EBB_TEST_MODE=extender)
