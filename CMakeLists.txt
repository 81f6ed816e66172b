cmake_minimum_required(VERSION 3.25)
project(ebb VERSION 0.1.0 DESCRIPTION "A Kubernetes GPU scheduler" LANGUAGES C CXX)

option(EBB_WERROR "Treat compiler warnings as errors" OFF)
option(EBB_DEVELOPMENT "Build the sandbox, the tests and the benchmarks" ON)

include(cmake/toolchain.cmake)
include(cmake/layers.cmake)

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(fmt REQUIRED)
find_package(spdlog REQUIRED)
find_package(tl-expected REQUIRED)
find_package(nlohmann_json REQUIRED)

set(folders text optimizer k8s controller simulator cli)
if(EBB_DEVELOPMENT)
  enable_testing()
  list(APPEND folders sandbox test bench)
endif()
foreach(folder IN LISTS folders)
  add_subdirectory(${folder})
endforeach()
