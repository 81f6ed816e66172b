ebb_layer(ebb_config PUBLIC ebb_k8s)
