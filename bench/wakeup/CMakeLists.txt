add_executable(bench_wakeup main.cpp)
target_link_libraries(bench_wakeup PRIVATE ebb_live)
target_compile_definitions(bench_wakeup PRIVATE EBB_SOURCE_DIR="${PROJECT_SOURCE_DIR}" EBB_PROGRAM="$<TARGET_FILE:ebb>")
add_dependencies(bench_wakeup ebb)
