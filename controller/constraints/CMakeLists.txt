ebb_layer(ebb_constraints PUBLIC ebb_optimizer ebb_k8s)
