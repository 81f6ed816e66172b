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
/// The wake rate of a rank that is on hold, which no training's gain outweighs.
constexpr double heldRate = 1e6;
/// A pod that takes longer than this to start is broken or has no node, and says nothing of cold starts.
constexpr Seconds longestStart{600};
/// The weight of the latest cold start in the estimate.
constexpr double coldStartGain = 0.3;

int roundUp(double replicas) { return static_cast<int>(std::min(std::ceil(replicas - 1e-9), 1e6)); }

bool starting(const Lifecycle* replica, Time now) {
  return replica == nullptr || (!replica->ready() && now - replica->lastReadinessChange() < longestStart);
}

}  // namespace

Demand::Demand(Time now, const SharingRules& rules) : rules_{&rules}, queue_{now}, resized_{now} {}

void Demand::recordColdStart(Seconds time) {
  time = std::min(time, longestStart);
  coldStart_ = coldStart_ ? *coldStart_ + coldStartGain * (time - *coldStart_) : time;
}

void Demand::update(const OwnerFacts& owner, Replicas replicas, Time now) {
  if (updated_ && owner.count != owner_.count) resized_ = now;
  // The grace period of a service with no replica starts when it has none.
  if (owner.count == 0 && owner_.count > 0) queue_.excuse(now);
  owner_ = owner;

  const auto starters =
      std::ranges::count_if(replicas, [&](const auto* replica) { return starting(replica, now); });
  if (recalling_ && starters == 0) {
    recalling_ = false;
    recalledRanks_ = 0;
    settledAt_ = now + rules_->loadWindow;
  }
  const auto used =
      std::ranges::count_if(replicas, [&](const auto* replica) { return replica && replica->inUse(now); });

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

void Demand::recalled(int needed, Time now) {
  recalling_ = true;
  if (needed > owner_.count) recalledRanks_ = needed;
  ranks_.resize(std::max(ranks_.size(), static_cast<std::size_t>(needed)));
  for (int k = owner_.count; k < needed; ++k) {
    Rank& rank = ranks_[static_cast<std::size_t>(k)];
    if (!rank.inUse) ++rank.wakes;
    rank.inUse = true;
    rank.hold.start(now, *rules_);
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

/// Replicas that are idle or starting will take what waits, so only the busy ones are counted besides.
int Demand::forQueue(Replicas replicas, Time now) const {
  double atReplicas = 0;
  int busy = 0;
  for (const Lifecycle* replica : replicas) {
    const auto activity = replica != nullptr ? replica->activity(now) : std::nullopt;
    if (!activity) continue;
    atReplicas += activity->queue;
    busy += activity->queue > 0 || activity->load.value_or(0) > 0 ? 1 : 0;
  }
  // A gateway may count the requests that wait at the replicas too.
  const double waiting =
      std::max(atReplicas, queue_.sight(now, *rules_) == Sight::seen ? queue_.last()->queue : 0);
  return waiting > 0 ? busy + std::max(roundUp(waiting / rules_->queuePerReplica), 1) : 0;
}

int Demand::needed(Replicas replicas, Time now) const {
  const int most = std::max(owner_.declared, owner_.count);
  return std::clamp(std::max(forLoad(replicas, now), forQueue(replicas, now)), owner_.count, most);
}

/// The fewest replicas that it could be left with and not ask for one back.
int Demand::floor(Replicas replicas, Time now) const {
  double load = 0;
  int unknown = 0;
  for (const Lifecycle* replica : replicas) {
    const auto share = replica->load(now);
    // What a replica did before it fell asleep is no load on the others.
    if (replica->state(now) != InferenceState::sleep) load += share.value_or(0);
    unknown += share || !replica->ready() ? 0 : 1;
  }
  const int least = queue_.sight(now, *rules_) == Sight::seen ? 0 : 1;
  return std::max(
      {*owner_.minWarm, least, unknown + roundUp(load / rules_->loadThreshold), forQueue(replicas, now)});
}

Lending Demand::lending(Replicas replicas, bool draining, Time now) const {
  const int declared = std::max(owner_.declared, owner_.count);
  Lending lending{
      .count = owner_.count,
      .declared = declared,
      .wanted = std::max(needed(replicas, now), std::min(owner_.minWarm.value_or(declared), declared)),
      .lastOnly = owner_.lastOnly,
      .coldStartCost = rules_->coldStartWeight * coldStart_.value_or(rules_->coldStart)};
  const Sight seen = sight(replicas, now);
  const auto ready =
      std::ranges::count_if(replicas, [](const auto* replica) { return replica && replica->ready(); });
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
    lending.wakeRates.push_back(
        rank.hold.active(now) ? heldRate : (rank.wakes + priorWakes) / (rank.unused + priorUnused).count());
  }
  return lending;
}

std::optional<Time> Demand::nextChange(Time now) const {
  if (owner_.count >= owner_.declared) return std::nullopt;
  if (settledAt_ > now) return settledAt_;
  return owner_.count == 0 ? std::optional{queue_.blindAt(*rules_)} : std::nullopt;
}

}  // namespace ebb::optimizer
