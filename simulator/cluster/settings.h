#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "optimizer/inference/rules.h"
#include "optimizer/planner/planner.h"
#include "simulator/trace/cluster.h"
#include "simulator/trace/trace.h"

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

enum class Execution {
  /// As on a cluster: the policy runs at each event, pods never move, and they take time to go.
  actions,
  /// As in the papers' simulators: the policy runs in rounds, and what it wants takes effect at once.
  instant,
};

/// Who sets the count of a service whose demand is a rate.
enum class Scaling {
  ebb,
  /// Nobody: it has the replicas that its peak needs.
  fixed,
  /// A HorizontalPodAutoscaler at its defaults.
  hpa,
  /// An autoscaler that follows `ebb_inference_wanted_replicas`.
  metric,
};

struct Settings {
  /// How long the API server and its controllers take to carry out a plan's writes.
  static constexpr Seconds writeTime{0.1};
  /// The default of the scheduler's setting.
  static constexpr Seconds fairShareHalfLife = std::chrono::hours{24};

  Cluster cluster;
  /// The guarantees, which only the ebb policy heeds. If there are any, all work belongs to one of these.
  Teams teams;
  Execution execution = Execution::actions;
  /// The policy runs at every multiple of this, whatever else happens.
  Seconds interval{60};
  /// How long a pod that is removed holds its GPU, under `Execution::actions`.
  Seconds termination{5};
  /// Without reports, jobs have only the annotations `batch-size` and `target-epochs`, and perhaps a maximum.
  bool reports = true;
  /// Jobs may grow to what their batch allows, and not only to their declared counts.
  bool raisedMaximum = true;
  /// Jobs of one application are one workload.
  bool sharedWorkloads = true;
  /// How long a job holds its GPUs without progress after any change of placement.
  ByApplication restart{Seconds{30}};
  /// Lets the ebb policy choose each job's global batch.
  bool tuneBatch = false;
  /// Gives the ebb policy the true curves, in place of what it learns.
  bool oracle = false;
  /// The ebb policy is not told that nodes have different types of GPU.
  bool blindToTypes = false;
  /// Each speed that a policy is told is off by up to this share, either way. Below 1.
  double estimationError = 0;
  std::uint64_t seed = 1;
  /// How long a new inference replica takes to start.
  ByApplication coldStart{optimizer::SharingRules{}.coldStart};
  /// How often inference is measured, under `Execution::actions`.
  Seconds scrapeInterval{15};
  /// Requests go to a service's idle replicas in turn, and not to the oldest.
  bool spreadRequests = false;
  /// Where demand is a rate: how many replicas a service's peak keeps fully busy, and its target.
  int replicasAtPeak = 20;
  double targetLoad = 0.8;
  Scaling scaling = Scaling::ebb;
  optimizer::SharingRules sharing;
  optimizer::PlannerOptions planner;

  /// As the ebb policy sees it.
  Cluster seenCluster() const { return blindToTypes ? cluster.withoutTypes() : cluster; }
  std::optional<optimizer::TeamId> team(const std::string& name) const {
    for (const optimizer::TeamId id : teams.ids()) {
      if (teams[id].name == name) return id;
    }
    return std::nullopt;
  }
};

}  // namespace ebb::simulator
