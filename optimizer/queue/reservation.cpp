#include "optimizer/queue/reservation.h"

#include <algorithm>

#include "optimizer/sizing/value.h"

namespace ebb::optimizer {

void reserveFor(Round& round, const Unit& unit, std::span<const JobId> jobs) {
  std::vector<std::pair<Time, JobId>> endings;
  for (const JobId id : jobs) {
    const Job& job = round.snapshot.jobs[id];
    if (job.role != Role::training || id == unit.front().job) continue;
    bool seated = false;
    forEachTask(round.snapshot, id, [&](TaskRef task) { seated = seated || round.seating.size(task) > 0; });
    if (seated) endings.emplace_back(expectedEnd(round.snapshot, job), id);
  }
  std::ranges::stable_sort(endings, {}, [](const auto& ending) { return ending.first; });

  const Seating::Mark before = round.seating.mark();
  const auto last = std::ranges::find_if(endings, [&](const auto& ending) {
    round.stop(ending.second);
    return seatUnit(round, unit);
  });
  std::vector<NodeId> nodes;
  for (const ReplicaRef& ref : unit) nodes.push_back(round.seating.at(ref).node);
  round.seating.rollBack(before);
  if (last != endings.end()) round.seating.ledger().reserve(nodes, last->first);
}

}  // namespace ebb::optimizer
