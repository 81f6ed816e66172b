#pragma once

#include <span>
#include <vector>

#include "optimizer/inference/hold.h"
#include "optimizer/inference/lifecycle.h"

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
};

/// How many replicas one service needs, and how likely it is to miss each that it could lend.
///
/// History is kept by rank, not by pod: rank `k` is in use while at least `k` replicas are. So what was
/// learned outlives a loan, and does not depend on which replica a load balancer happens to pick.
class Demand {
 public:
  /// A replica whose pod does not exist yet is null.
  using Replicas = std::span<const Lifecycle* const>;

  Demand(Time now, const SharingRules& rules);

  /// The requests that wait for the whole service, which can be measured while it has no replica.
  void recordQueue(const std::optional<Activity>& queue, Time now) { queue_.record(queue, now, *rules_); }
  void recordColdStart(Seconds time);
  /// Brings the history up to now.
  void update(const OwnerFacts& owner, Replicas replicas, Time now);
  /// Its count is being raised, and `needed` of the replicas are for its traffic.
  void recalled(int needed, Time now);

  Sight sight(Replicas replicas, Time now) const;
  /// The count that its traffic needs, from the present one to the declared one.
  int needed(Replicas replicas, Time now) const;
  /// `draining`: a replica must leave its node, and a disruption budget does not let it.
  Lending lending(Replicas replicas, bool draining, Time now) const;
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
  };

  int forLoad(Replicas replicas, Time now) const;
  int forQueue(Replicas replicas, Time now) const;
  int floor(Replicas replicas, Time now) const;

  const SharingRules* rules_;
  OwnerFacts owner_;
  Feed queue_;
  std::vector<Rank> ranks_;
  std::optional<Time> updated_;
  Time resized_;
  bool recalling_ = false;
  /// While recalling, how many ranks its traffic needs.
  int recalledRanks_ = 0;
  /// Until then, a replica that came back has not had time to take its share of the load.
  Time settledAt_;
  std::optional<Seconds> coldStart_;
};

}  // namespace ebb::optimizer
