#include "optimizer/planner/steps/reservation.h"

#include <algorithm>
#include <utility>

#include "optimizer/planner/board/trial.h"
#include "optimizer/planner/policy/value.h"

namespace ebb::optimizer {
namespace {

using Ending = std::pair<Time, JobId>;

/// The nodes that the unit would have once enough jobs have ended, and when.
std::optional<std::pair<std::vector<NodeId>, Time>> firstRoom(Board& board, const Unit& unit,
                                                              std::span<const Ending> endings) {
  // Growth comes and goes with the reservation, so it must have no say in which nodes are reserved.
  const Trial withoutGrowth{board};
  for (const JobId id : board.snapshot().jobs.ids()) {
    if (id != unit.front().job)
      forEachTask(board.snapshot(), id, [&](TaskRef task) { board.cut({task, 0}, false); });
  }
  const auto nodesAfter = [&](const Ending& last) {
    const Trial future{board};
    for (const Ending& ending : std::span{endings.data(), &last + 1}) board.stop(ending.second);
    return seatUnit(board, unit) ? nodesOf(board, unit) : std::vector<NodeId>{};
  };
  const auto first =
      std::ranges::partition_point(endings, [&](const Ending& ending) { return nodesAfter(ending).empty(); });
  if (first == endings.end()) return std::nullopt;
  return {{nodesAfter(*first), first->first}};
}

}  // namespace

bool comesToAnEnd(const Job& job) {
  return job.role == Role::training && (!job.endless || job.forecast.timeKnown);
}

void reserveFor(Board& board, const Unit& unit, std::span<const JobId> jobs) {
  const Ledger& ledger = board.ledger();
  const auto competes = [&](NodeId node) {
    return ledger.reservedFrom(node) && std::ranges::any_of(unit, [&](ReplicaRef ref) {
             return !ledger.barrier(board.queuedRequest(ref), node);
           });
  };
  if (ledger.hasReservation() && std::ranges::any_of(ledger.nodes(), competes)) return;

  std::vector<Ending> endings;
  for (const JobId id : jobs) {
    const Job& job = board.snapshot().jobs[id];
    const bool seated = board.anyTask(id, [&](TaskRef task) { return board.size(task) > 0; });
    if (seated && comesToAnEnd(job) && id != unit.front().job)
      endings.emplace_back(expectedEnd(board.snapshot(), job), id);
  }
  std::ranges::stable_sort(endings, {}, [](const auto& ending) { return ending.first; });

  if (const auto found = firstRoom(board, unit, endings)) board.reserve(found->first, found->second);
}

}  // namespace ebb::optimizer
