# The tests hold the same workload to its bounds.
ebb_layer(ebb_mixed_loads PUBLIC ebb_simulator)

add_executable(bench_mixed main.cpp)
target_link_libraries(bench_mixed PRIVATE ebb_mixed_loads)
