#pragma once

#include <string>
#include <vector>

namespace ebb::test {

/// A small cluster with every kind of constraint, as manifests in YAML.
struct RandomCluster {
  /// Nodes, volumes, claims and bound pods.
  std::vector<std::string> objects;
  /// Names of bound pods that are on their way out.
  std::vector<std::string> terminating;
  /// Pods to find a place for, each on its own.
  std::vector<std::string> probes;
};

/// The namespaces and storage classes that every random cluster uses.
std::string randomClusterBase();

/// The same for a seed on every machine. Names hold the seed, so no two clusters share an object.
RandomCluster randomCluster(unsigned seed, int probes);

}  // namespace ebb::test
