# The tests hold the same measurements to their bounds.
ebb_layer(ebb_history_trials PUBLIC ebb_optimizer ebb_simulator)

add_executable(bench_history main.cpp)
target_link_libraries(bench_history PRIVATE ebb_history_trials)
