#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "controller/settings/inference.h"
#include "k8s/objects.h"
#include "optimizer/inference/fleet_state.h"
#include "optimizer/model/plan.h"

namespace prometheus {
class Registry;
}

namespace ebb::controller {

struct InferencePod {
  /// Null for a replica whose pod does not exist yet.
  std::shared_ptr<const k8s::Pod> pod;
  /// Its `inference-state` annotation.
  std::optional<optimizer::InferenceState> stated;
};

/// An inference job of the snapshot. Its tasks have `Control::none`, with `min` and `max` at their counts.
struct InferenceService {
  optimizer::JobId job;
  /// The owner's. Empty for bare pods.
  std::string uid;
  /// The count on the owner now, and the one that its user wrote.
  int count = 0;
  int declared = 0;
  std::optional<int> minWarm;
  /// ebb may set its count: a Deployment, ReplicaSet or StatefulSet that nothing else sizes.
  bool resizable = false;
  bool rollingOut = false;
  /// One for each of the job's replicas, task after task.
  std::vector<InferencePod> replicas;
  std::optional<double> targetLoad;
  /// Something other than ebb sets its owner's count.
  bool autoscaled = false;
  /// Its owner's `ebb.dev/demand`.
  std::string_view stored;
};

/// An inference pod among the snapshot's residents.
struct InferenceResident {
  std::size_t resident = 0;
  InferencePod pod;
};

/// One annotation to set on a pod, or with no value to remove.
struct PodMark {
  std::shared_ptr<const k8s::Pod> pod;
  std::string_view key;
  std::optional<std::string> value;
  /// This job's resize must follow the write, and be dropped if the write fails.
  std::optional<optimizer::JobId> beforeResizeOf;
};

/// Follows the activity of inference pods, and tells the planner what may be lent and what is wanted back.
/// Its methods are for the cycle's thread. It asks Prometheus on a thread of its own.
class Sharing {
 public:
  /// `wake` is called from that thread when a cycle is needed at once. `registry` must outlive the object.
  Sharing(const InferenceSettings& settings, prometheus::Registry& registry, std::function<void()> wake);
  ~Sharing();
  Sharing(const Sharing&) = delete;
  Sharing& operator=(const Sharing&) = delete;

  /// Blocks until Prometheus has answered once, or failed to. For a command that runs a single cycle.
  void awaitFirstReading();

  /// As of the snapshot's time.
  optimizer::FleetState observe(const optimizer::Snapshot& snapshot,
                                std::span<const InferenceService> services,
                                std::span<const InferenceResident> residents);

  /// Takes note of the checked plan for the snapshot last observed, and returns the annotations that differ
  /// from what the pods have. A `dryRun` plans the same steps in every cycle, so they are not counted.
  std::vector<PodMark> planned(const optimizer::Snapshot& snapshot, const optimizer::Plan& plan, bool dryRun);

  /// What the owners of the services last observed should have in `ebb.dev/demand`.
  std::map<optimizer::JobId, std::string> storedDemand() const;

  /// When the passing of time alone next calls for a cycle.
  std::optional<optimizer::Time> nextCycle() const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace ebb::controller
