#pragma once

#include <deque>
#include <optional>
#include <set>
#include <vector>

#include "optimizer/inference/fleet.h"
#include "optimizer/planner.h"
#include "simulator/outcome.h"
#include "simulator/settings.h"
#include "simulator/trace/trace.h"

namespace ebb::simulator {

/// The inference side of a mixed workload. A request goes to the oldest idle replica of its service. If there
/// is none, it waits for a replica to start. A replica serves one request at a time.
///
/// What is protected, lent and taken back is decided by `optimizer::Fleet` and the planner, which are told
/// only what Prometheus would tell them. A service's declared count is the most replicas that it has needed
/// so far.
class Services {
 public:
  /// The trace and the settings must outlive it.
  Services(const Trace& trace, const Settings& settings);

  std::optional<Seconds> nextEvent() const;
  /// Takes the events of `now`, which is `nextEvent()`. Returns whether they call for a plan.
  bool advance(Seconds now);

  /// Adds the services to a snapshot of the cluster and its training, after the other jobs.
  void describe(optimizer::Snapshot& snapshot);
  void carryOut(const optimizer::Snapshot& snapshot, const optimizer::Plan& plan);
  /// Both, in a pool that training does not use.
  void planAlone(Seconds now);

  /// How many GPUs they hold on each node.
  std::vector<int> gpusByNode() const;
  /// Fails if a request never got a replica.
  Result<InferenceOutcome> outcome() const;

 private:
  struct Replica {
    std::string key;
    optimizer::NodeId node;
    Seconds readyAt{0};
    bool ready = false;
    /// The request that it serves, or will once it is ready.
    std::optional<std::size_t> request;
    Seconds doneAt{0};
    double served = 0;
  };
  struct Service {
    std::string name;
    Seconds coldStart{0};
    int declared = 0;
    /// A change of size calls for another plan, as the watch of a real one would.
    bool resized = false;
    std::vector<Replica> replicas;
    /// Requests that no replica has taken.
    std::deque<std::size_t> waiting;
  };

  bool advance(Service& service, Seconds now);
  void dispatch(Service& service, Seconds now);
  void measure(const Service& service, Seconds now);

  const Trace& trace_;
  const Settings& settings_;
  optimizer::Fleet fleet_;
  std::vector<Service> services_;
  /// When something is due at which service, besides the arrival of requests.
  std::set<std::pair<Seconds, std::size_t>> events_;
  std::size_t nextRequest_ = 0;
  std::size_t started_ = 0;
  std::shared_ptr<const optimizer::NodeRule> poolOnly_;
  InferenceOutcome outcome_;
};

/// The cluster's nodes, with nothing on them.
optimizer::Snapshot emptyCluster(const Cluster& cluster);

}  // namespace ebb::simulator
