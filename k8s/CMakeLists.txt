find_package(CURL REQUIRED)
find_package(simdjson REQUIRED)
find_package(yaml-cpp REQUIRED)

ebb_layer(ebb_k8s PUBLIC ebb_text Threads::Threads PRIVATE CURL::libcurl simdjson::simdjson yaml-cpp)
