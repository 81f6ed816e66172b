#pragma once

#include <string>
#include <vector>

#include "simulator/trace/job.h"
#include "text/result.h"

namespace ebb::simulator {

struct Cluster {
  struct Machine {
    int gpus = 1;
    GpuTypeId type;
  };

  int nodes = 16;
  /// Of the largest node.
  int gpusPerNode = 4;
  /// How many of the nodes, the last ones, are the inference pool.
  int inferenceNodes = 0;
  /// In order of name. Empty if no type is named, and there is then one.
  std::vector<std::string> types;
  /// Each node. Empty if they are all alike.
  std::vector<Machine> machines;

  Machine machine(int node) const { return machines.empty() ? Machine{gpusPerNode} : machines[node]; }
  int gpus() const;
  std::vector<int> gpusByNode() const;
  /// Of the largest node of this type.
  int gpusPerNodeOf(GpuTypeId type) const;
  /// The distinct ones, ascending.
  std::vector<GpuTypeId> typesOf(const Placement& placement) const;
  /// "16 nodes of 4 GPUs", or "24 t4 and 16 a100 GPUs in 8 nodes".
  std::string describe() const;

  Cluster withoutPool() const;
  /// As a scheduler sees it that cannot tell types apart.
  Cluster withoutTypes() const;
};

/// Reads a file of `gpu_type,nodes,gpus_per_node`.
Result<Cluster> readCluster(const std::string& path);

}  // namespace ebb::simulator
