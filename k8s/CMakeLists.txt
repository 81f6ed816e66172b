find_package(absl REQUIRED)
find_package(CURL REQUIRED)
find_package(simdjson REQUIRED)
pkg_check_modules(yaml REQUIRED IMPORTED_TARGET yaml-0.1)
pkg_check_modules(re2 REQUIRED IMPORTED_TARGET re2)

ebb_layer(ebb_k8s PUBLIC ebb_text Threads::Threads nlohmann_json::nlohmann_json
          PRIVATE absl::strings absl::time CURL::libcurl simdjson::simdjson PkgConfig::yaml PkgConfig::re2)
