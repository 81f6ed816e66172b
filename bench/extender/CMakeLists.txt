add_executable(bench_extender main.cpp)
target_link_libraries(bench_extender PRIVATE ebb_live)
target_compile_definitions(bench_extender PRIVATE EBB_PROGRAM="$<TARGET_FILE:ebb>")
add_dependencies(bench_extender ebb)
