#include "optimizer/inference/demand.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace ebb::optimizer {
namespace {

/// History fades by a factor of e in this time.
constexpr Seconds memory{3600};
/// Added to every history, so that a replica that was never missed is thought cold, and one miss counts.
constexpr double priorWakes = 0.1;
constexpr Seconds priorUnused{600};
/// A rank that has been needed again this often lately is in regular use.
constexpr double regularWakes = 1.5;
/// The least price of such a rank, which is above the planner's `coldPrice`. Only the allowance makes it
/// cold.
constexpr Seconds regularPrice{0.1};
/// The wake rate of a rank that is on hold, which no training's gain outweighs.
constexpr double heldRate = 1e6;
/// A pod that takes longer than this to start is broken or has no node, and says nothing of cold starts.
constexpr Seconds longestStart{600};
/// The weight of the latest cold start in the estimate.
constexpr double coldStartGain = 0.3;

/// What a recall takes besides the cold start: a scrape, and a step of the count.
constexpr Seconds reactionTime{30};
/// A forecast that exceeds a count by less than this many replicas does not call for another.
constexpr double slack = 0.01;
/// Bounds a plan's work, whatever pattern was stored.
constexpr double mostExpected = 256;

int roundUp(double replicas) { return static_cast<int>(std::min(std::ceil(replicas - 1e-9), 1e6)); }

bool starting(const Lifecycle* replica, Time now) {
  return replica == nullptr || (!replica->ready() && now - replica->lastReadinessChange() < longestStart);
}

bool isReady(const Lifecycle* replica) { return replica != nullptr && replica->ready(); }

int asleep(Demand::Replicas replicas, Time now) {
  return static_cast<int>(std::ranges::count_if(replicas, [&](const Lifecycle* replica) {
    return replica != nullptr && replica->state(now) == InferenceState::sleep;
  }));
}

}  // namespace

double Demand::Rank::wakeRate() const { return (wakes + priorWakes) / (unused + priorUnused).count(); }

bool Demand::Rank::regular() const { return wakes >= regularWakes; }

Demand::Demand(Time now, const SharingRules& rules, const SavedDemand& saved)
    : rules_{&rules},
      queue_{now},
      forecast_{rules, DailyPattern{saved.loadRises}},
      counts_{saved.countRises},
      resized_{now} {
  if (saved.coldStart) recordColdStart(*saved.coldStart);
  for (const auto& [rank, hold] : saved.replicaHolds) {
    ranks_.resize(static_cast<std::size_t>(rank));
    ranks_.back().hold = {hold, now, rules};
  }
}

SavedDemand Demand::saved(Time now) const {
  SavedDemand saved{.coldStart = owner_.targetLoad ? coldStart_ : std::nullopt,
                    .loadRises = forecast_.pattern().rises(),
                    .countRises = counts_.rises()};
  for (int k = 1; const Rank& rank : ranks_) {
    if (const auto hold = rank.hold.saved(rank.inUse, now, *rules_)) saved.replicaHolds[k] = *hold;
    ++k;
  }
  return saved;
}

void Demand::recordColdStart(Seconds time) {
  time = std::min(time, longestStart);
  coldStart_ = coldStart_ ? *coldStart_ + coldStartGain * (time - *coldStart_) : time;
}

void Demand::measured(Replicas replicas, Time now) {
  if (owner_.targetLoad) forecast_.record(replicas, *owner_.targetLoad, now);
  // A service whose load is not known may need all that it has.
  const bool unknown = owner_.targetLoad && !forecasts(now);
  const auto need = static_cast<std::size_t>(unknown ? owner_.count : forTraffic(replicas, now));
  ranks_.resize(std::max(ranks_.size(), need));
  for (std::size_t k = 0; k < need; ++k) ranks_[k].neededAt = now;
}

void Demand::update(const OwnerFacts& owner, Replicas replicas, Time now) {
  if (updated_ && owner.count != owner_.count) resized_ = now;
  // The grace period of a service with no replica starts when it has none.
  if (owner.count == 0 && owner_.count > 0) queue_.excuse(now);
  if (owner.count < owner_.count) raised_ = false;
  owner_ = owner;
  largestCount_ = std::max(largestCount_, owner.count);
  if (owner.autoscaled) counts_.record(owner.count, now);
  // One glance at a service says too little of its load.
  if (!updated_ && owner.targetLoad) {
    ranks_.resize(std::max(ranks_.size(), replicas.size()));
    for (std::size_t k = 0; k < replicas.size(); ++k) ranks_[k].neededAt = now;
  }
  measured(replicas, now);

  const auto starters =
      std::ranges::count_if(replicas, [&](const auto* replica) { return starting(replica, now); });
  if (recalling_ && starters == 0) {
    recalling_ = false;
    recalledRanks_ = 0;
    settledAt_ = now + rules_->loadWindow;
  }
  const auto isUsed = [&](const Lifecycle* replica) { return replica != nullptr && replica->inUse(now); };
  const auto used =
      forecasts(now) ? neededWithin(rules_->maxProtectTime, now) : std::ranges::count_if(replicas, isUsed);

  const Time since = std::min(updated_.value_or(now), now);
  const double kept = std::exp(-(now - since) / memory);
  ranks_.resize(std::max(ranks_.size(), replicas.size()));
  for (std::size_t k = 0; k < ranks_.size(); ++k) {
    Rank& rank = ranks_[k];
    rank.wakes *= kept;
    rank.unused = rank.unused * kept + (rank.inUse ? Seconds{0} : memory * (1 - kept));
    if (rank.inUse) rank.hold.prolong(since, now);
    const bool inUse = std::cmp_less(k, used) || std::cmp_less(k, recalledRanks_);
    if (inUse && !rank.inUse && rank.everUsed) ++rank.wakes;
    rank.everUsed = rank.everUsed || inUse || rank.unused > rules_->maxProtectTime;
    rank.inUse = inUse;
  }
  updated_ = now;
}

void Demand::recalled(int needed, bool movesTraining, Time now) {
  recalling_ = raised_ = true;
  if (needed > owner_.count) recalledRanks_ = needed;
  ranks_.resize(std::max(ranks_.size(), static_cast<std::size_t>(needed)));
  for (int k = owner_.count; k < needed; ++k) {
    Rank& rank = ranks_[static_cast<std::size_t>(k)];
    if (!rank.inUse) ++rank.wakes;
    rank.inUse = true;
    if (movesTraining) rank.hold.start(now, *rules_);
  }
}

Sight Demand::sight(Replicas replicas, Time now) const {
  Sight worst = owner_.count == 0 && owner_.declared > 0 ? queue_.sight(now, *rules_) : Sight::seen;
  for (const Lifecycle* replica : replicas) {
    if (replica != nullptr) worst = std::max(worst, replica->sight(now));
  }
  return worst;
}

int Demand::forLoad(Replicas replicas, Time now) const {
  if (recalling_ || now < settledAt_) return 0;
  double load = 0;
  int known = 0;
  for (const Lifecycle* replica : replicas) {
    if (starting(replica, now)) return 0;
    const auto share = replica->load(now);
    load += share.value_or(0);
    known += share ? 1 : 0;
  }
  return load > rules_->loadThreshold * known ? owner_.count + 1 : 0;
}

/// An autoscaler has its own maximum. This is the largest step that one takes by default.
int Demand::most() const {
  return owner_.autoscaled ? std::max(2 * owner_.count, owner_.count + 4)
                           : std::max(owner_.declared, owner_.count);
}

double Demand::waiting(Replicas replicas, Time now) const {
  double atReplicas = 0;
  for (const Lifecycle* replica : replicas) {
    if (const auto activity = replica != nullptr ? replica->activity(now) : std::nullopt)
      atReplicas += activity->queue;
  }
  // A gateway may count the requests that wait at the replicas too.
  return std::max(atReplicas, queue_.sight(now, *rules_) == Sight::seen ? queue_.last()->queue : 0);
}

/// Replicas that are idle or starting will take what waits, so only the busy ones are counted besides.
int Demand::forQueue(Replicas replicas, Time now) const {
  const double requests = waiting(replicas, now);
  if (requests <= 0) return 0;
  const auto busy = std::ranges::count_if(replicas, [&](const Lifecycle* replica) {
    const auto activity = replica != nullptr ? replica->activity(now) : std::nullopt;
    return activity && (activity->queue > 0 || activity->load.value_or(0) > 0);
  });
  return static_cast<int>(busy) + std::max(roundUp(requests / rules_->queuePerReplica), 1);
}

/// Enough for the load that is expected by the time a replica that is asked for now would be ready.
int Demand::forTarget(Replicas replicas, Time now) const {
  const double ahead = forecast_.peakWithin(coldStart() + reactionTime, now) / *owner_.targetLoad;
  const double queued = waiting(replicas, now) / rules_->queuePerReplica;
  const double present = forecast_.load() / *owner_.targetLoad + queued;
  return std::max(roundUp(std::max(ahead, present) - slack), queued > 0 ? 1 : 0);
}

/// The fewest replicas that it could have at this moment and not ask for one more.
int Demand::forTraffic(Replicas replicas, Time now) const {
  if (forecasts(now)) return std::min(forTarget(replicas, now), most());
  double load = 0;
  int unknown = 0;
  for (const Lifecycle* replica : replicas) {
    if (replica == nullptr) continue;
    const auto share = replica->load(now);
    // What a replica did before it fell asleep is no load on the others.
    if (replica->state(now) != InferenceState::sleep) load += share.value_or(0);
    unknown += share || !replica->ready() ? 0 : 1;
  }
  return std::min(std::max(unknown + roundUp(load / rules_->loadThreshold), forQueue(replicas, now)), most());
}

int Demand::neededWithin(Seconds time, Time now) const {
  const auto lately = [&](const Rank& rank) { return rank.neededAt && now - *rank.neededAt <= time; };
  return static_cast<int>(std::ranges::find_if_not(ranks_, lately) - ranks_.begin());
}

int Demand::needed(Replicas replicas, Time now) const {
  const int need =
      forecasts(now) ? forTarget(replicas, now) : std::max(forLoad(replicas, now), forQueue(replicas, now));
  return std::clamp(need, owner_.count, most());
}

/// The fewest replicas that it may be left with.
int Demand::floor(Replicas replicas, Time now) const {
  const int least = queue_.sight(now, *rules_) == Sight::seen ? 0 : 1;
  const int floor = std::max({owner_.minWarm.value_or(1), least, forTraffic(replicas, now)});
  if (!forecasts(now)) return floor;
  const int awake = static_cast<int>(std::ssize(replicas)) - asleep(replicas, now);
  return std::max({floor, neededWithin(rules_->maxProtectTime, now), std::min(awake, 1)});
}

int Demand::wanted(Replicas replicas, Time now) const {
  const int least = floor(replicas, now);
  const int need = needed(replicas, now);
  const Sight seen = sight(replicas, now);
  if (seen == Sight::blind) return std::max({least, owner_.declared, largestCount_});
  if (seen == Sight::lost || need > owner_.count) return std::max(least, need);
  return forecasts(now) ? least : std::max(least, owner_.count - asleep(replicas, now));
}

int Demand::withdrawn(Replicas replicas, int pending, Time now) const {
  const bool recalled = raised_ || owner_.count < owner_.declared;
  if (pending == 0 || !recalled || !owner_.minWarm || owner_.rollingOut ||
      now - resized_ < rules_->protectTime || needed(replicas, now) > owner_.count)
    return 0;
  // With no replica and no gateway to measure, nothing shows that the traffic has gone.
  if (sight(replicas, now) != Sight::seen ||
      (std::ranges::none_of(replicas, isReady) && queue_.sight(now, *rules_) != Sight::seen))
    return 0;
  const int least = std::max(floor(replicas, now), neededWithin(rules_->protectTime, now));
  return std::clamp(owner_.count - least, 0, pending);
}

int Demand::expected(Time now) const {
  if (!owner_.autoscaled) return 0;
  const double peak = counts_.peakWithin(owner_.count, rules_->clearAhead, now);
  return static_cast<int>(std::lround(std::min(peak - owner_.count, mostExpected)));
}

Lending Demand::lending(Replicas replicas, bool draining, Time now) const {
  const int declared = std::max(owner_.declared, owner_.count);
  Lending lending{
      .count = owner_.count,
      .declared = declared,
      .wanted = std::max(needed(replicas, now), std::min(owner_.minWarm.value_or(declared), declared)),
      .lastOnly = owner_.lastOnly,
      .coldStartCost = rules_->coldStartWeight * coldStart(),
      .lendsAwake = forecasts(now)};
  const Sight seen = sight(replicas, now);
  const auto ready = std::ranges::count_if(replicas, isReady);
  if (seen == Sight::blind) lending.wanted = declared;
  if (draining && ready >= owner_.count)
    lending.wanted = std::max(lending.wanted, std::min(owner_.count + 1, declared));

  // An owner removes pods that are not ready first, whichever ebb has chosen.
  const bool steady = seen == Sight::seen && !draining && !owner_.rollingOut &&
                      lending.wanted == owner_.count && std::ssize(replicas) == owner_.count &&
                      (ready == owner_.count || ready == 0) && std::ranges::count(replicas, nullptr) == 0 &&
                      owner_.minWarm;
  if (!steady) return lending;
  lending.refills = owner_.count < declared && ready == owner_.count && now - resized_ >= rules_->refillAfter;
  const int least = floor(replicas, now);
  for (int k = owner_.count; k > least; --k) {
    const Rank& rank = ranks_[static_cast<std::size_t>(k - 1)];
    const double leastRate = rank.regular() && !lending.lendsAwake
                                 ? regularPrice / std::max(lending.coldStartCost, Seconds{1})
                                 : 0;
    lending.wakeRates.push_back(rank.hold.active(now) ? heldRate : std::max(rank.wakeRate(), leastRate));
  }
  return lending;
}

RegularUse Demand::regularUse(Replicas replicas, const Lending& lending, Time now) const {
  RegularUse use{coldStart()};
  if (lending.lendsAwake) return use;
  const int lendable = std::min(asleep(replicas, now), static_cast<int>(lending.wakeRates.size()));
  for (int k = static_cast<int>(ranks_.size()); k > 0; --k) {
    const Rank& rank = ranks_[static_cast<std::size_t>(k - 1)];
    if (!rank.regular()) continue;
    use.rates.push_back(rank.wakeRate());
    use.lent += k > lending.wanted ? 1 : 0;
    if (const int position = lending.count - k;
        position >= 0 && position < lendable && !rank.hold.active(now))
      use.sleepers.emplace_back(rank.wakeRate(), position);
  }
  return use;
}

std::optional<Time> Demand::nextChange(Time now) const {
  if (owner_.autoscaled) return DailyPattern::nextChange(rules_->clearAhead, now);
  if (owner_.count >= owner_.declared) return std::nullopt;
  if (settledAt_ > now) return settledAt_;
  return owner_.count == 0 ? std::optional{queue_.blindAt(*rules_)} : std::nullopt;
}

}  // namespace ebb::optimizer
