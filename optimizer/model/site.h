#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "optimizer/model/shape.h"

// The two ways in which nodes differ to a job as a whole: by their GPUs, and by their place in the network.
namespace ebb::optimizer {

using LevelId = Id<struct LevelTag>;

struct GpuType {
  /// Empty for nodes that have no label to tell.
  std::string name;
  /// How many of a node's `Resources::gpus` are one real GPU. More than 1 under time-slicing and MPS.
  int shares = 1;
};

/// One level of the network, such as racks.
struct Level {
  std::string label;
  /// Never null.
  std::shared_ptr<const Topology> topology;
  /// The label's value in each domain. Two domains may have the same one.
  std::vector<std::string> values;
  /// The cluster's settings list it, so every gang keeps within it if it can. Otherwise some job asks for it.
  bool listed = true;
};

/// One rack, for instance.
struct Domain {
  LevelId level;
  /// As in `Topology::domain`. No node is in `Topology::none`.
  int index = Topology::none;
  auto operator<=>(const Domain&) const = default;
};

/// What a job asks of its nodes together.
struct SiteRules {
  /// By type, whether it may have GPUs of that one. Empty if every type will do.
  Table<GpuTypeId, char> allowedTypes;
  std::optional<LevelId> required;
  std::optional<LevelId> preferred;

  bool allows(GpuTypeId type) const { return allowedTypes.empty() || allowedTypes[type] != 0; }
};

}  // namespace ebb::optimizer
