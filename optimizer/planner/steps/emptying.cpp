#include "optimizer/planner/steps/emptying.h"

#include <algorithm>

#include "optimizer/planner/board/trial.h"
#include "optimizer/planner/policy/entitlement.h"
#include "optimizer/planner/reclaim/lending.h"

namespace ebb::optimizer {
namespace {

/// How long a replica that moves is expected to stay. Its one cold start is spread over this time.
constexpr Seconds stay{1800};
/// Bounds the search on a large cluster.
constexpr int nodesTried = 16;

bool wantsRoom(const Board& board) {
  for (const JobId id : board.snapshot().jobs.ids()) {
    if (board.snapshot().jobs[id].role != Role::training || !board.snapshot().jobs[id].preemptible) continue;
    if (board.state(id).ceiling == Ceiling::noRoom || !board.hasMinimum(id)) return true;
  }
  return false;
}

/// Seats the replica on another node that training cannot use anyway, if need be in a cold replica's place.
/// Returns that one's price.
std::optional<double> rehouse(Board& board, ReplicaRef ref, NodeId from) {
  const Ledger& ledger = board.ledger();
  if (board.task(ref).groupSize > 1) return std::nullopt;
  const Request request = board.requestOf(ref);
  for (const NodeId node : ledger.nodes()) {
    if (node == from || (!ledger.protectors()[node] && !board.snapshot().nodes[node].closed)) continue;
    Trial trial{board};
    const double price = lendForReplica(board, ref, node, coldPrice);
    if (trial.keepIf(ledger.fits(request, node, Room::spare))) {
      board.set(ref, {Seat::State::granted, true, node});
      return price;
    }
  }
  return std::nullopt;
}

std::optional<double> priceOfEmptying(Board& board, NodeId node, std::vector<ReplicaRef> replicas) {
  const Trial trial{board};
  double total = 0;
  std::vector<ReplicaRef> missed;
  // Last first, for an owner that can only remove its last.
  std::ranges::reverse(replicas);
  for (const ReplicaRef& ref : replicas) {
    const bool grouped = board.task(ref).groupSize > 1;
    if (grouped && !board.stays(ref)) continue;
    const auto price = priceOf(board, ref, Seconds{0});
    if (!price) return std::nullopt;
    lend(board, ref);
    const Lending& lending = *board.snapshot().jobs[ref.job].lending;
    // Spare capacity is not called back until the load rises, so it does not move.
    const bool moves = *price > coldPrice && !lending.lendsAwake;
    if (moves) missed.push_back(ref);
    total += moves ? lending.coldStartCost / stay : *price;
  }
  for (const ReplicaRef& ref : missed) {
    const auto price = rehouse(board, ref, node);
    if (!price) return std::nullopt;
    total += *price;
  }
  return total;
}

bool holdsOnly(const Board& board, NodeId node, const std::vector<ReplicaRef>& sleepers) {
  const auto isInference = [&](const ReplicaRef& ref) {
    return board.snapshot().jobs[ref.job].role == Role::inference;
  };
  const auto protects = [&](const Resident& resident) { return resident.protects && resident.node == node; };
  return std::ranges::count_if(board.occupants(node), isInference) == std::ssize(sleepers) &&
         (!board.ledger().protectors()[node] || std::ranges::none_of(board.snapshot().residents, protects));
}

bool trainsOn(const Snapshot& snapshot, const Plan& plan, JobId id, NodeId node) {
  const auto has = [&](const TaskPlan& task) {
    return std::ranges::count(task.nodes, std::optional{node}) > 0;
  };
  return snapshot.jobs[id].role == Role::training && std::ranges::any_of(plan.jobs[id].tasks, has);
}

}  // namespace

std::optional<Emptying> findNodeToEmpty(Board& board) {
  if (board.lenders().empty() || board.options().protection != Protection::node || !wantsRoom(board))
    return std::nullopt;
  std::optional<Emptying> best;
  int tried = 0;
  for (const auto& [node, sleepers] : board.lenders().homes()) {
    const Node& facts = board.snapshot().nodes[node];
    const bool keepsTrainingOff = facts.pool || board.ledger().protectors()[node];
    if (!keepsTrainingOff || (facts.closed && !facts.holdServed) || !holdsOnly(board, node, sleepers))
      continue;
    const auto price = priceOfEmptying(board, node, sleepers);
    if (price && (!best || *price < best->price)) best = {node, sleepers, *price};
    if ((price || !board.ledger().protectors()[node]) && ++tried == nodesTried) break;
  }
  return best;
}

Snapshot opened(Snapshot snapshot, const Emptying& emptying) {
  snapshot.nodes[emptying.node].closed = false;
  for (const ReplicaRef& ref : emptying.replicas)
    snapshot.jobs[ref.job].tasks[ref.task].replicas[ref.index].state = InferenceState::sleep;
  return snapshot;
}

Plan onceEmptied(const Snapshot& snapshot, const Emptying& emptying, Plan with, const Plan& without) {
  with.emptied = emptying.node;
  if (std::ranges::count(without.protectedNodes, emptying.node) == 0) return with;
  with.protectedNodes.insert(
      std::ranges::upper_bound(with.protectedNodes, snapshot.nodes[emptying.node].name, {},
                               [&](NodeId node) { return snapshot.nodes[node].name; }),
      emptying.node);
  std::erase_if(with.actions,
                [&](const Action& action) { return trainsOn(snapshot, with, action.job, emptying.node); });
  return with;
}

bool pays(const Snapshot& snapshot, const Emptying& emptying, const Plan& with, const Plan& without) {
  const auto isLent = [&](const ReplicaRef& ref) {
    return std::ranges::count(with.jobs[ref.job].lent, ref.index) > 0;
  };
  if (!std::ranges::all_of(emptying.replicas, isLent)) return false;
  double gain = 0;
  for (const JobId id : snapshot.jobs.ids()) {
    const Job& job = snapshot.jobs[id];
    if (job.role != Role::training) continue;
    const bool borrows = trainsOn(snapshot, with, id, emptying.node);
    const auto yields = [&](const ReplicaRef& ref) {
      return yieldsToInference(job, snapshot.jobs[ref.job].priority);
    };
    if (borrows && !std::ranges::all_of(emptying.replicas, yields)) return false;
    const double before = without.jobs[id].speedup;
    const double after = with.jobs[id].speedup;
    if (before != after) gain += (after - before) / std::max(before, after);
  }
  return gain > emptying.price;
}

}  // namespace ebb::optimizer
