#pragma once

#include <map>

#include "k8s/object.h"
#include "k8s/selector.h"

// What storage drivers tell a scheduler.
namespace ebb::k8s {

struct CsiNode {
  ObjectMeta meta;  ///< Named as its node.
  /// The most volumes that a driver can attach. A driver without a limit is left out.
  std::map<std::string, int> attachLimits;

  static CsiNode read(JsonView node);
};

struct CsiDriver {
  ObjectMeta meta;
  /// Its volumes can be made only where a CsiStorageCapacity says so.
  bool reportsCapacity = false;

  static CsiDriver read(JsonView driver);
};

struct CsiStorageCapacity {
  ObjectMeta meta;
  std::string className;
  std::optional<LabelSelector> nodes;
  std::int64_t largestVolumeBytes = 0;

  static CsiStorageCapacity read(JsonView capacity);
};

}  // namespace ebb::k8s
