#pragma once

#include <deque>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <vector>

#include "optimizer/inference/fleet.h"
#include "optimizer/planner/planner.h"
#include "simulator/cluster/autoscaler.h"
#include "simulator/cluster/outcome.h"
#include "simulator/cluster/settings.h"
#include "simulator/cluster/traffic.h"
#include "simulator/trace/trace.h"

namespace ebb::simulator {

/// The inference side of a mixed workload. A request goes to an idle replica of its service, or waits for
/// one. A replica serves one request at a time.
///
/// What is protected, lent and taken back is decided by `optimizer::Fleet` and the planner, which are told
/// only what Prometheus would tell them: at each scrape, or under `Execution::instant` at each change. A
/// service's declared count is the most replicas that it has needed so far.
///
/// Services whose demand is a rate have a `Traffic` in place of requests, and a target load.
class Services {
 public:
  /// The trace and the settings must outlive it.
  Services(const Trace& trace, const Settings& settings);

  std::optional<Seconds> nextEvent() const;
  /// Takes the events of `now`, which is `nextEvent()`. Returns whether they call for a plan.
  bool advance(Seconds now);

  /// Adds the services to a snapshot of the cluster and its training, after the other jobs.
  void describe(optimizer::Snapshot& snapshot);
  /// Unless `trainingFollows` the plan too, nothing is lent for its sake.
  void carryOut(const optimizer::Snapshot& snapshot, const optimizer::Plan& plan,
                bool trainingFollows = true);
  /// Both, in a pool that training does not use.
  void planAlone(Seconds now);

  /// Training is over, so there are no more events once no request can get any further.
  void windDown() { windingDown_ = true; }

  /// From now on training holds this many of the pool's GPUs.
  void trainingHolds(int poolGpus, Seconds now);

  /// How many GPUs they hold on each node.
  std::vector<int> gpusByNode() const;
  /// Fails if a request never got a replica.
  Result<InferenceOutcome> outcome() const;

 private:
  struct Replica {
    std::string key;
    /// Empty while its pod is pending.
    std::optional<optimizer::NodeId> node;
    Seconds readyAt = Seconds::max();
    bool ready = false;
    /// The request that it serves. Under `Execution::instant` it may have one before it is ready.
    std::optional<std::size_t> request;
    Seconds doneAt{0};
    double served = 0;
  };
  struct Service {
    std::string name;
    Seconds coldStart{0};
    std::string space;
    std::optional<optimizer::TeamId> team;
    int declared = 0;
    /// A change of size calls for another plan, as the watch of a real one would.
    bool resized = false;
    std::vector<Replica> replicas;
    /// Requests that no replica has taken.
    std::deque<std::size_t> waiting;
    std::optional<Traffic> traffic;
    std::optional<Autoscaler> autoscaler;
    /// Its `ebb_inference_wanted_replicas`.
    int wanted = 0;

    int readyReplicas() const;
  };

  struct Sample {
    /// A replica's, or for its queue a service's name.
    std::string key;
    bool ofQueue = false;
    optimizer::Activity activity;
  };

  void startDemand();
  void passTraffic(Seconds now);
  /// Returns whether its autoscaler has changed its count.
  bool scrapeTraffic(Service& service, Seconds now);
  static std::vector<int> firstToGo(const Service& service, int replicas);
  void endDemand();

  bool scrape(Seconds now);
  optimizer::OwnerFacts ownerOf(const Service& service) const;
  bool advance(Service& service, Seconds now);
  void dispatch(Service& service, Seconds now);
  void measure(const Service& service, Seconds now);
  void read(Seconds now);
  void start(Service& service, Replica& replica, optimizer::NodeId node, Seconds now);
  void remove(Service& service, std::span<const int> lent, Seconds now);
  /// Leaves out of the services' targets the loans to training, and the returns that count on its leaving.
  void keepWhatIsWanted(const optimizer::Snapshot& snapshot, std::span<optimizer::JobPlan> targets) const;
  void takeTarget(Service& service, const optimizer::JobPlan& target, Seconds now);
  void takeAction(Service& service, const optimizer::Action& action, const optimizer::JobPlan& target,
                  Seconds now);
  void countVictims(const optimizer::Plan& plan);
  std::size_t indexOf(const Service& service) const {
    return static_cast<std::size_t>(&service - services_.data());
  }
  bool instant() const { return settings_.execution == Execution::instant; }

  const Trace& trace_;
  const Settings& settings_;
  optimizer::Fleet fleet_;
  std::vector<Service> services_;
  /// When something is due at which service, besides the arrival of requests.
  std::set<std::pair<Seconds, std::size_t>> events_;
  /// The replicas that were lent, by when they are gone.
  std::multimap<Seconds, optimizer::Resident> leaving_;
  Seconds nextScrape_ = Seconds::max();
  /// What was measured, and when the scheduler reads it.
  std::vector<Sample> unread_;
  Seconds readAt_ = Seconds::max();
  /// When time alone next calls for a plan.
  Seconds nextPlan_ = Seconds::max();
  /// When a request last came or was taken.
  Seconds lastRequest_{0};
  Seconds demandStart_{0};
  Seconds demandEnd_{0};
  /// The pool's GPUs beyond those that are declared, and how many more training has held since when.
  int undeclaredGpus_ = 0;
  int freedGpus_ = 0;
  Seconds trainingSince_{0};
  bool windingDown_ = false;
  std::size_t nextRequest_ = 0;
  std::size_t started_ = 0;
  std::shared_ptr<const optimizer::NodeRule> poolOnly_;
  InferenceOutcome outcome_;
};

/// The cluster's nodes, with nothing on them.
optimizer::Snapshot emptyCluster(const Cluster& cluster);

}  // namespace ebb::simulator
