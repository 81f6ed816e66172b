# The tests hold the same measurements to their bounds.
ebb_layer(ebb_fit_accuracy PUBLIC ebb_optimizer)

add_executable(bench_fit main.cpp)
target_link_libraries(bench_fit PRIVATE ebb_fit_accuracy)
