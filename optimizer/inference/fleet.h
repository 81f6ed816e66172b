#pragma once

#include <map>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "optimizer/inference/demand.h"
#include "optimizer/inference/fleet_state.h"
#include "optimizer/model/plan.h"

namespace ebb::optimizer {

struct TrackedPod {
  /// Never used again for another pod. Empty for a replica whose pod does not exist yet.
  std::string key;
  PodFacts facts;
};

struct TrackedService {
  JobId job;
  std::string key;
  OwnerFacts owner;
  /// One for each of the job's replicas, task after task.
  std::vector<TrackedPod> pods;
  /// What an earlier run of ebb knew of it. Read only when the service is new to the fleet.
  std::shared_ptr<const SavedDemand> saved;
};

struct TrackedResident {
  /// A position in `Snapshot::residents`.
  std::size_t resident = 0;
  TrackedPod pod;
};

/// All that is remembered of inference from one plan to the next. A cycle calls `track`, `observe` and, with
/// the plan, `planned`. Measurements are recorded as they come.
class Fleet {
 public:
  explicit Fleet(const SharingRules& rules) : rules_{rules} {}
  Fleet(const Fleet&) = delete;
  Fleet& operator=(const Fleet&) = delete;

  /// Everything that is not named is forgotten.
  void track(std::vector<TrackedService> services, std::vector<TrackedResident> residents, Time now);

  /// Without a measurement, notes that one was looked for and not found. Unknown keys are ignored.
  void recordPod(const std::string& key, const std::optional<Activity>& activity, Time now);
  void recordQueue(const std::string& service, const std::optional<Activity>& queue, Time now);
  /// To be called when all that was measured at one time has been recorded.
  void measured(Time now);
  /// While the source of measurements is failing nothing is lent, not even on a pod's own word.
  void setFailing(bool failing) { failing_ = failing; }

  FleetState observe(const Snapshot& snapshot);
  void planned(const Snapshot& snapshot, const Plan& plan);

  /// What a later run should know of the service, as of the last plan, which was made for this snapshot.
  SavedDemand saved(const Snapshot& snapshot, const TrackedService& service) const;

  /// Whether, since `observe`, a replica has woken or fallen asleep, or a service's needs have changed.
  bool changed(Time now) const;
  /// When time alone may next change a plan.
  std::optional<Time> nextChange(Time now) const;
  /// Null for an unknown key.
  const Lifecycle* find(const std::string& pod) const;

 private:
  struct Pod {
    Lifecycle lifecycle;
    /// As last described.
    bool asleep = false;
    /// Its start-up time, until that has been told.
    std::optional<Seconds> startup;
  };
  struct Service {
    Demand demand;
    /// As last described.
    int needed = 0;
    Sight sight = Sight::seen;
    int wanted = 0;
    int pending = 0;
    int withdrawn = 0;
    /// Holds from an earlier run, until it is first described.
    std::map<std::string, SavedHold> savedHolds;
  };
  struct NodeHold {
    Hold hold;
    /// When it was last seen protected, if it still was at the last plan.
    std::optional<Time> protectedAt;
  };

  std::vector<const Lifecycle*> lifecyclesOf(const TrackedService& service) const;
  void observeService(const Snapshot& snapshot, const TrackedService& tracked, FleetState& state);
  void restoreHolds(const Snapshot& snapshot, const Job& job, Service& service);
  void observeNodes(const Snapshot& snapshot, FleetState& state);

  SharingRules rules_;
  std::vector<TrackedService> tracked_;
  std::vector<TrackedResident> residents_;
  std::unordered_map<std::string, Pod> pods_;
  std::unordered_map<std::string, Service> services_;
  std::map<std::string, NodeHold> holds_;
  bool failing_ = false;
};

}  // namespace ebb::optimizer
