find_package(prometheus-cpp REQUIRED)

ebb_layer(ebb_history PUBLIC ebb_optimizer ebb_k8s PRIVATE ebb_config ebb_learning prometheus-cpp::core spdlog::spdlog)
