#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "optimizer/inference/rules.h"
#include "optimizer/planner.h"
#include "simulator/job.h"

namespace ebb::simulator {

/// A time that may differ from one application to the next.
struct ByApplication {
  Seconds otherwise{0};
  std::map<std::string, Seconds> named;

  Seconds of(const std::string& application) const {
    const auto found = named.find(application);
    return found == named.end() ? otherwise : found->second;
  }
};

struct Cluster {
  int nodes = 16;
  int gpusPerNode = 4;
  /// How many of the nodes, the last ones, are the inference pool.
  int inferenceNodes = 0;

  Cluster withoutPool() const { return {nodes - inferenceNodes, gpusPerNode}; }
  int gpus() const { return nodes * gpusPerNode; }
};

struct Settings {
  Cluster cluster;
  /// The policy runs at every multiple of this.
  Seconds interval{60};
  /// How long a job holds its GPUs without progress after any change of placement.
  ByApplication restart{Seconds{30}};
  /// Lets the ebb policy choose each job's global batch.
  bool tuneBatch = false;
  /// Gives the ebb policy the true curves, in place of what it learns.
  bool oracle = false;
  /// Each speed that a policy is told is off by up to this share, either way. Below 1.
  double estimationError = 0;
  std::uint64_t seed = 1;
  /// How long a new inference replica takes to start.
  ByApplication coldStart{optimizer::SharingRules{}.coldStart};
  optimizer::SharingRules sharing;
  optimizer::PlannerOptions planner;
};

}  // namespace ebb::simulator
