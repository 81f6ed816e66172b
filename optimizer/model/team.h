#pragma once

#include <cmath>
#include <cstdint>
#include <optional>
#include <string>

#include "optimizer/model/units.h"

namespace ebb::optimizer {

using TeamId = Id<struct TeamTag>;

/// All amounts are GPUs.
struct Team {
  std::string name;
  std::int64_t guaranteed = 0;
  std::optional<std::int64_t> limit;
  /// Positive.
  double weight = 1;
  /// What it has held above its guarantee lately, on average. It lowers the team's share of the rest.
  double recentUse = 0;
  /// Of `guaranteed`, what is of each of the snapshot's types. Empty if nothing is.
  Table<GpuTypeId, std::int64_t> guaranteedByType;
};

/// What a plan gives a team.
struct TeamPlan {
  /// With other schedulers' pods, and the replicas that its services have lent.
  std::int64_t gpus = 0;
  /// Scaled down if the guarantees add up to more than the cluster.
  std::int64_t guaranteed = 0;
  /// What it is due, given what every team can use. It may have more while nobody else wants it.
  double share = 0;
  /// What its waiting jobs need to start.
  std::int64_t waiting = 0;
};

/// `Team::recentUse`, once the team has been `borrowed` above its guarantee for `elapsed`.
inline double recentUseAfter(double before, double borrowed, Seconds elapsed, Seconds halfLife) {
  return halfLife > Seconds{0} ? borrowed + (before - borrowed) * std::exp2(-elapsed / halfLife) : 0;
}

}  // namespace ebb::optimizer
