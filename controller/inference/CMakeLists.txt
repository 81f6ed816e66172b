find_package(prometheus-cpp CONFIG REQUIRED)

ebb_layer(ebb_inference PUBLIC ebb_prometheus PRIVATE prometheus-cpp::core spdlog::spdlog)
