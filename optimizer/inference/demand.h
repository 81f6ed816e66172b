#pragma once

#include <span>
#include <vector>

#include "optimizer/inference/allowance.h"
#include "optimizer/inference/load_forecast.h"
#include "optimizer/inference/saved_demand.h"

namespace ebb::optimizer {

/// What the cluster says of a service's owner.
struct OwnerFacts {
  int count = 0;
  int declared = 0;
  /// Without it nothing is lent.
  std::optional<int> minWarm;
  bool resizable = false;
  bool rollingOut = false;
  /// A shrink removes the last replica, whichever ebb would choose.
  bool lastOnly = false;
  /// With it, the service keeps what its forecast load needs. Without, all replicas that are in use.
  std::optional<double> targetLoad;
  /// Something other than ebb sets the count.
  bool autoscaled = false;
};

/// How many replicas one service needs, and how likely it is to miss each that it could lend.
///
/// History is kept by rank, not by pod: rank `k` is in use while at least `k` replicas are. So what was
/// learned outlives a loan, and does not depend on which replica a load balancer happens to pick.
class Demand {
 public:
  /// A replica whose pod does not exist yet is null.
  using Replicas = std::span<const Lifecycle* const>;

  Demand(Time now, const SharingRules& rules, const SavedDemand& saved = {});
  /// With no holds of nodes.
  SavedDemand saved(Time now) const;

  /// The requests that wait for the whole service, which can be measured while it has no replica.
  void recordQueue(const std::optional<Activity>& queue, Time now) { queue_.record(queue, now, *rules_); }
  void recordColdStart(Seconds time);
  /// Its replicas have been measured again.
  void measured(Replicas replicas, Time now);
  /// Brings the history up to now.
  void update(const OwnerFacts& owner, Replicas replicas, Time now);
  /// Its count is being raised, and `needed` of the replicas are for its traffic.
  void recalled(int needed, bool movesTraining, Time now);

  Sight sight(Replicas replicas, Time now) const;
  /// The count that its traffic needs, from the present one to the most that it may have.
  int needed(Replicas replicas, Time now) const;
  /// The count that ebb would leave it with, if training had a use for every GPU.
  int wanted(Replicas replicas, Time now) const;
  /// How many of the `pending` replicas, which have no node, were called back and are no longer needed.
  int withdrawn(Replicas replicas, int pending, Time now) const;
  /// How many replicas its autoscaler usually adds at about this time of day.
  int expected(Time now) const;
  /// `draining`: a replica must leave its node, and a disruption budget does not let it.
  Lending lending(Replicas replicas, bool draining, Time now) const;
  RegularUse regularUse(Replicas replicas, const Lending& lending, Time now) const;
  /// It has asked for replicas that are not all ready yet.
  bool recalling() const { return recalling_; }
  /// When time alone may next change what it needs.
  std::optional<Time> nextChange(Time now) const;

 private:
  struct Rank {
    bool inUse = false;
    /// Or was watched for long enough. Until then, coming into use is the first sight of it and not a wake.
    bool everUsed = false;
    /// How often it was needed again, in how much time out of use. Both fade.
    double wakes = 0;
    Seconds unused{0};
    Hold hold;
    /// When its traffic last needed this many replicas.
    std::optional<Time> neededAt;

    double wakeRate() const;
    bool regular() const;
  };

  /// It has a target, and its load is known.
  bool forecasts(Time now) const { return owner_.targetLoad && forecast_.known(now); }
  Seconds coldStart() const { return coldStart_.value_or(rules_->coldStart); }
  int most() const;
  double waiting(Replicas replicas, Time now) const;
  int forLoad(Replicas replicas, Time now) const;
  int forQueue(Replicas replicas, Time now) const;
  int forTarget(Replicas replicas, Time now) const;
  int forTraffic(Replicas replicas, Time now) const;
  int neededWithin(Seconds time, Time now) const;
  int floor(Replicas replicas, Time now) const;

  const SharingRules* rules_;
  OwnerFacts owner_;
  Feed queue_;
  LoadForecast forecast_;
  DailyPattern counts_;
  int largestCount_ = 0;
  std::vector<Rank> ranks_;
  std::optional<Time> updated_;
  Time resized_;
  bool recalling_ = false;
  /// ebb has raised its count, and nothing has been lent since.
  bool raised_ = false;
  /// While recalling, how many ranks its traffic needs.
  int recalledRanks_ = 0;
  /// Until then, a replica that came back has not had time to take its share of the load.
  Time settledAt_;
  std::optional<Seconds> coldStart_;
};

}  // namespace ebb::optimizer
