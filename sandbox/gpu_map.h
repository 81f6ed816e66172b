#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "sandbox/cluster.h"

namespace ebb::sandbox {

/// Who holds each GPU of a cluster. A pod goes by its "app" label.
struct GpuMap {
  /// By node. A free GPU is an empty name.
  std::map<std::string, std::vector<std::string>> holders;
  /// Some pod is waiting, starting or terminating.
  bool moving = false;

  static Result<GpuMap> of(const Cluster& cluster);

  /// On every node, or on one.
  int heldBy(const std::string& app, const std::string& node = "") const;
  /// A line for each node, with a cell for each GPU.
  std::string draw(const std::set<std::string>& protectedNodes, bool colour) const;
  bool operator==(const GpuMap&) const = default;
};

}  // namespace ebb::sandbox
