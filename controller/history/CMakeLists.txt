find_package(prometheus-cpp REQUIRED)

ebb_layer(ebb_history PUBLIC ebb_learning PRIVATE ebb_config ebb_prometheus prometheus-cpp::core spdlog::spdlog)
