# What the benchmarks on a real control plane share.
ebb_layer(ebb_live PUBLIC ebb_scale)
