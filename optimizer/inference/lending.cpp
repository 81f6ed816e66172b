#include "optimizer/inference/lending.h"

#include <algorithm>

#include "optimizer/inference/clearing.h"

namespace ebb::optimizer {
namespace {

/// No wake-up is free, or a replica that is on hold would cost nothing to lend.
constexpr Seconds leastCost{0.01};

bool mayLend(const Job& job) { return job.lending && !job.lending->wakeRates.empty(); }

/// What borrowing on a node means. Less is better.
struct Loan {
  double price = 0;
  /// The borrower has no replica there yet.
  bool apart = true;
  /// Inference replicas that stay, any of which could wake and have the node cleared.
  int neighbours = 0;

  auto operator<=>(const Loan&) const = default;
};

/// Lends the cheapest of `candidates` unless it is dearer than `limit`, and returns its price.
std::optional<double> lendCheapest(Round& round, std::span<const ReplicaRef> candidates, Seconds restart,
                                   double limit) {
  std::optional<std::pair<double, ReplicaRef>> best;
  for (const ReplicaRef& candidate : candidates) {
    const auto price = priceOf(round, candidate, restart);
    // Among one service's replicas the last goes, as it would if its owner chose.
    if (price && (!best || *price <= best->first)) best = {*price, candidate};
  }
  if (!best || best->first > limit) return std::nullopt;
  round.seating.set(best->second, {});
  return best->first;
}

/// Lends until the replica fits on the node, and returns the price. The caller rolls back a failure.
std::optional<double> lendUntilItFits(Round& round, ReplicaRef ref, NodeId node,
                                      std::span<const ReplicaRef> sleepers, double limit) {
  const Ledger& ledger = round.seating.ledger();
  const Request request = round.requestOf(ref);
  double total = 0;
  while (!ledger.fits(request, node, Room::free) ||
         (round.snapshot.nodes[node].pool && !leavesHeadroom(round, ledger, request.shape))) {
    const auto price =
        lendCheapest(round, sleepers, round.snapshot.jobs[ref.job].forecast.restart, limit - total);
    if (!price) return std::nullopt;
    total += *price;
  }
  return total;
}

Loan describe(const Round& round, JobId borrower, NodeId node, double price) {
  Loan loan{price};
  for (const ReplicaRef& other : round.seating.on(node)) {
    if (other.job == borrower) loan.apart = false;
    if (round.snapshot.jobs[other.job].role == Role::inference) ++loan.neighbours;
  }
  return loan;
}

}  // namespace

void findSleepers(Round& round) {
  const auto& jobs = round.snapshot.jobs;
  if (std::ranges::none_of(jobs, mayLend)) return;
  for (const NodeId node : round.seating.ledger().nodes()) {
    std::vector<ReplicaRef> here = round.seating.on(node);
    std::erase_if(here, [&](const ReplicaRef& ref) {
      return !mayLend(jobs[ref.job]) ||
             round.seating.task(ref).replicas[ref.index].state != InferenceState::sleep ||
             round.snapshot.shapes[round.seating.shapeOf(ref)].request.gpus == 0;
    });
    for (const ReplicaRef& ref : here)
      round.sleepingGpus += round.snapshot.shapes[round.seating.shapeOf(ref)].request.gpus;
    if (!here.empty()) round.sleepers.emplace_back(node, std::move(here));
  }
}

std::optional<double> priceOf(const Round& round, ReplicaRef sleeper, Seconds restart) {
  const Seating& seating = round.seating;
  const Lending& lending = *round.snapshot.jobs[sleeper.job].lending;
  const auto lent = static_cast<std::size_t>(seating.task(sleeper).count() - seating.size(sleeper));
  if (!seating.stays(sleeper) || lent >= lending.wakeRates.size() || seating.disruptionsLeft(sleeper) == 0 ||
      (lending.lastOnly && sleeper.index != seating.size(sleeper) - 1)) {
    return std::nullopt;
  }
  return lending.wakeRates[lent] * std::max(lending.coldStartCost + restart, leastCost).count();
}

double lendForReplica(Round& round, ReplicaRef ref, NodeId node, double limit) {
  const auto here = std::ranges::find(round.sleepers, node, [](const auto& entry) { return entry.first; });
  if (here == round.sleepers.end()) return 0;
  std::vector<ReplicaRef> lenders = here->second;
  std::erase_if(lenders, [&](const ReplicaRef& other) {
    return other.job == ref.job ||
           round.snapshot.jobs[other.job].priority > round.snapshot.jobs[ref.job].priority;
  });
  double total = 0;
  while (!round.seating.ledger().fits(round.requestOf(ref), node, Room::spare)) {
    const auto price = lendCheapest(round, lenders, Seconds{0}, limit);
    if (!price) break;
    total += *price;
  }
  return total;
}

bool borrow(Round& round, ReplicaRef ref, double gain) {
  const Job& job = round.snapshot.jobs[ref.job];
  if (round.sleepers.empty() || !job.preemptible) return false;
  const Request request = round.requestOf(ref);
  const Shape& shape = round.snapshot.shapes[request.shape];
  if (!shape.blocked.empty() || shape.request.gpus == 0 || round.seating.task(ref).stop == Stop::never)
    return false;

  std::optional<Loan> best;
  NodeId bestNode;
  std::vector<ReplicaRef> bestLenders;
  std::vector<ReplicaRef> lenders;
  for (const auto& [node, sleepers] : round.sleepers) {
    if (round.seating.ledger().barrier(request, node)) continue;
    const double limit = best ? best->price : gain;
    lenders.clear();
    std::ranges::copy_if(sleepers, std::back_inserter(lenders), [&](const ReplicaRef& sleeper) {
      return round.seating.stays(sleeper) &&
             yieldsToInference(job, round.snapshot.jobs[sleeper.job].priority);
    });
    const auto affordable = [&](const ReplicaRef& sleeper) {
      const auto price = priceOf(round, sleeper, job.forecast.restart);
      return price && *price <= limit;
    };
    if (std::ranges::none_of(lenders, affordable)) continue;
    const Seating::Mark before = round.seating.mark();
    if (const auto price = lendUntilItFits(round, ref, node, lenders, limit)) {
      if (const Loan loan = describe(round, ref.job, node, *price); !best || loan < *best) {
        best = loan;
        bestNode = node;
        bestLenders = lenders;
      }
    }
    round.seating.rollBack(before);
  }
  if (!best) return false;
  lendUntilItFits(round, ref, bestNode, bestLenders, gain);
  round.seating.grant(ref, bestNode);
  return true;
}

bool leavesHeadroom(const Round& round, const Ledger& ledger, ShapeId shape) {
  const std::int64_t gpus = round.snapshot.shapes[shape].request.gpus;
  if (round.options.headroom == 0 || gpus == 0) return true;
  std::int64_t free = 0;
  for (const NodeId node : ledger.nodes()) {
    const Node& facts = round.snapshot.nodes[node];
    if (facts.pool && !facts.lost) free += std::max<std::int64_t>(ledger.room(node, Room::free).gpus, 0);
    if (free - round.options.headroom >= gpus) return true;
  }
  return false;
}

void cancelUnusedLoans(const Round& round, Seating& packed) {
  if (round.sleepers.empty()) return;
  for (const JobId job : jobsInOrder(round.snapshot)) {
    if (!mayLend(round.snapshot.jobs[job])) continue;
    bool gap = false;
    forEachReplica(round.snapshot, job, [&](ReplicaRef ref, const Replica& replica) {
      if (!replica.node || packed.stays(ref) || gap) return;
      const bool unused = packed.ledger().canKeep(replica.shape, *replica.node) &&
                          (!round.snapshot.nodes[*replica.node].pool ||
                           leavesHeadroom(round, packed.ledger(), replica.shape));
      if (unused) packed.grant(ref, *replica.node);
      gap = !unused && round.snapshot.jobs[job].lending->lastOnly;
    });
  }
}

}  // namespace ebb::optimizer
