add_executable(bench_simulate main.cpp loads.cpp)
ebb_expose_headers(bench_simulate)
target_link_libraries(bench_simulate PRIVATE ebb_simulator)
