ebb_layer(ebb_learning PUBLIC ebb_optimizer ebb_k8s PRIVATE spdlog::spdlog)
