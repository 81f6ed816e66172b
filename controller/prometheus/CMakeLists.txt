ebb_layer(ebb_prometheus PUBLIC ebb_config ebb_optimizer)
