#pragma once

#include <map>
#include <string>

#include "optimizer/inference/daily_pattern.h"
#include "optimizer/inference/hold.h"

namespace ebb::optimizer {

/// What is known of a service that must outlive a run of ebb. It changes seldom, since each change is a
/// write.
struct SavedDemand {
  std::optional<Seconds> coldStart;
  DailyPattern::Rises loadRises;
  DailyPattern::Rises countRises;
  /// By rank.
  std::map<int, SavedHold> replicaHolds;
  /// Of the nodes that its replicas are on, by name.
  std::map<std::string, SavedHold> nodeHolds;

  bool operator==(const SavedDemand&) const = default;
};

}  // namespace ebb::optimizer
