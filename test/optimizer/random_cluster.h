#pragma once

#include <random>

#include "test/planning/cluster_builder.h"

namespace ebb::test {

class Dice {
 public:
  explicit Dice(int seed) : engine_(seed) {}
  int between(int low, int high) { return low + static_cast<int>(engine_() % (high - low + 1)); }
  bool oneIn(int n) { return between(1, n) == 1; }
  std::mt19937& engine() { return engine_; }

 private:
  std::mt19937 engine_;
};

void addRandomJob(ClusterBuilder& cluster, Dice& dice);

enum class Nodes { alike, mixed };

/// A cluster with a past: jobs arrive in waves, and inference falls asleep and wakes between them.
optimizer::Snapshot randomCluster(Dice& dice, const optimizer::PlannerOptions& options,
                                  Nodes nodes = Nodes::alike);

optimizer::PlannerOptions optionsFor(int seed);

/// Deals the jobs out to a few namespaces, which may be declared as teams.
void dealToTeams(optimizer::Snapshot& snapshot, Dice& dice);

}  // namespace ebb::test
