add_executable(bench_plan main.cpp claims.cpp)
ebb_expose_headers(bench_plan)
target_link_libraries(bench_plan PRIVATE ebb_scale ebb_controller ebb_sandbox)
