#include "optimizer/queue/preemption.h"

#include <algorithm>

#include <fmt/core.h>

#include "optimizer/read_ahead.h"

namespace ebb::optimizer {
namespace {

/// How much more urgent than its equal a job must be to have it stopped.
constexpr double urgencyMargin = 2;

/// A whole job, or one pod of a job whose pods are independent.
struct Victim {
  JobId job;
  std::optional<ReplicaRef> pod;
  int priority;
  double cost;
  /// Its place in the order of jobs, which breaks ties.
  std::size_t position;
};

bool yieldsTo(const Round& round, JobId id, JobId claimant) {
  const Appraisals::Exposure& job = round.appraisals.exposure(id);
  const int priority = round.snapshot.jobs[claimant].priority;
  if (!job.training || id == claimant) return false;
  if (job.priority != priority) return job.priority < priority;
  return round.options.policy == Policy::ebb && job.stoppableFor >= round.options.minRunTime &&
         round.appraisals.urgency(claimant) > urgencyMargin * round.appraisals.urgency(id);
}

bool isDearer(const Victim& a, const Victim& b) {
  return std::tie(a.priority, a.cost, a.position) > std::tie(b.priority, b.cost, b.position);
}

/// A heap with the cheapest on top, since few are needed.
std::vector<Victim> candidatesFor(const Round& round, JobId claimantId, std::span<const JobId> jobs) {
  const Job& claimant = round.snapshot.jobs[claimantId];
  std::vector<Victim> candidates;
  const auto yielding =
      jobsThat(round.snapshot, jobs, [&](JobId id) { return yieldsTo(round, id, claimantId); });
  std::vector<ReplicaRef> running;
  candidates.reserve(yielding.size());
  forEachReadAhead<Reach::seats>(round, round.seating, yielding, [&](JobId id) {
    const int priority = round.appraisals.exposure(id).priority;
    running.clear();
    round.seating.forEachSeat(id, [&](ReplicaRef ref) {
      if (round.seating.stays(ref)) running.push_back(ref);
    });
    if (running.empty()) return;
    // Among equals, the job with the most left to do makes way, since the wait matters least to it.
    const double cost =
        priority == claimant.priority ? round.appraisals.urgency(id) : stoppingCost(round, id);
    if (!round.seating.stopsOneByOne({id, 0})) {
      candidates.push_back({id, std::nullopt, priority, cost, candidates.size()});
      return;
    }
    for (const ReplicaRef& ref : running) {
      candidates.push_back(
          {id, ref, priority, cost / static_cast<double>(running.size()), candidates.size()});
    }
  });
  std::ranges::make_heap(candidates, isDearer);
  return candidates;
}

bool remove(Round& round, const Victim& victim) {
  if (victim.pod) return round.oust(*victim.pod);
  if (!round.canStop(victim.job)) return false;
  round.stop(victim.job);
  return true;
}

/// Whether the unit fits without these victims. Changes nothing.
bool suffices(Round& round, const Unit& unit, const std::vector<Victim>& victims) {
  const Seating::Mark before = round.seating.mark();
  for (const Victim& victim : victims) remove(round, victim);
  const bool fits = seatUnit(round, unit);
  round.seating.rollBack(before);
  return fits;
}

/// The cheapest candidates, up to the one that lets the unit fit, less those that are not where it goes.
std::optional<std::vector<Victim>> firstThatSuffice(Round& round, const Unit& unit,
                                                    std::vector<Victim> candidates) {
  const Seating::Mark before = round.seating.mark();
  std::vector<Victim> victims;
  bool fits = false;
  for (; !fits && !candidates.empty(); candidates.pop_back()) {
    std::ranges::pop_heap(candidates, isDearer);
    if (!remove(round, candidates.back())) continue;
    victims.push_back(candidates.back());
    fits = seatUnit(round, unit);
  }
  std::vector<NodeId> nodes;
  for (const ReplicaRef& ref : unit) nodes.push_back(round.seating.at(ref).node);
  round.seating.rollBack(before);
  if (!fits) return std::nullopt;

  std::vector<Victim> near;
  std::ranges::copy_if(victims, std::back_inserter(near), [&](const Victim& victim) {
    bool there = false;
    forEachReplica(round.snapshot, victim.job, [&](ReplicaRef ref, const Replica& replica) {
      if (victim.pod.value_or(ref) == ref && std::ranges::find(nodes, replica.node) != nodes.end())
        there = true;
    });
    return there;
  });
  return suffices(round, unit, near) ? near : victims;
}

}  // namespace

std::optional<std::vector<JobId>> preemptFor(Round& round, const Unit& unit, std::span<const JobId> jobs) {
  const Job& claimant = round.snapshot.jobs[unit.front().job];
  auto victims = firstThatSuffice(round, unit, candidatesFor(round, unit.front().job, jobs));
  if (!victims) return std::nullopt;
  // Spare the dearest first.
  for (auto i = std::ssize(*victims) - 1; i >= 0; --i) {
    std::vector<Victim> fewer = *victims;
    fewer.erase(fewer.begin() + i);
    if (suffices(round, unit, fewer)) *victims = std::move(fewer);
  }

  const Seating::Mark before = round.seating.mark();
  for (const Victim& victim : *victims) remove(round, victim);
  if (!seatUnit(round, unit)) {
    round.seating.rollBack(before);
    return std::nullopt;
  }
  std::vector<JobId> stopped;
  for (const Victim& victim : *victims) {
    round.standings[victim.job].oustedFor =
        fmt::format("{} job", victim.priority < claimant.priority ? "a higher-priority" : "a more urgent");
    stopped.push_back(victim.job);
  }
  return stopped;
}

}  // namespace ebb::optimizer
