add_executable(bench_mixed main.cpp)
target_link_libraries(bench_mixed PRIVATE ebb_mixed_loads)

add_library(ebb_mixed_loads STATIC loads.cpp)
target_link_libraries(ebb_mixed_loads PUBLIC ebb_simulator)
ebb_expose_headers(ebb_mixed_loads)
