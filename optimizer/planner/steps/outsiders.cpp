#include "optimizer/planner/steps/outsiders.h"

#include <algorithm>
#include <set>

#include "optimizer/planner/reclaim/reclaim.h"

namespace ebb::optimizer {
namespace {

/// The fullest that it fits.
std::optional<NodeId> spareNode(const Board& board, const Request& request) {
  const Ledger& ledger = board.ledger();
  const auto fits = [&](NodeId node) { return ledger.fits(request, node, Room::spare); };
  for (int level = GpuIndex::levelOf(board.snapshot().shapes[request.shape].request.gpus);
       level <= GpuIndex::levelOf(ledger.largestNodeGpus()); ++level) {
    for (const bool pool : {false, true}) {
      if (const auto node = ledger.find(Room::spare, pool, level, {}, fits)) return node;
    }
  }
  return std::nullopt;
}

void clearNodeFor(Board& board, const Entitlement& entitlement, const Outsider& outsider,
                  const Request& request) {
  const auto seat = [&]() -> std::optional<std::vector<NodeId>> {
    const auto node = spareNode(board, request);
    return node ? std::optional{std::vector{*node}} : std::nullopt;
  };
  for (const Victim& victim :
       reclaim(board, {entitlement.toMakeWay(outsider), seat}).value_or(std::vector<Victim>{}))
    board.edit(victim.replica.job).ceiling = Ceiling::noRoom;
}

}  // namespace

void makeRoomForOutsiders(Board& board, const Entitlement& entitlement) {
  const auto& outsiders = board.snapshot().outsiders;
  if (outsiders.empty()) return;
  const RoomWithout most{board, Room::spare, [&](ReplicaRef ref) {
                           return ref.index >= board.task(ref).declared ||
                                  board.ledger().inPool(board.at(ref).node);
                         }};
  std::set<std::tuple<ShapeId, Role, TeamId>> hopeless;
  for (const OutsiderId id : outsiders.ids()) {
    const Outsider& outsider = outsiders[id];
    const Request request{.shape = outsider.shape, .role = outsider.role};
    if (hopeless.contains({outsider.shape, outsider.role, outsider.team})) continue;
    const bool possible = most.mayHold(request, 1);
    if (possible && !spareNode(board, request)) clearNodeFor(board, entitlement, outsider, request);
    if (const auto node = possible ? spareNode(board, request) : std::nullopt) {
      board.keepRoom({id, *node});
    } else {
      hopeless.emplace(outsider.shape, outsider.role, outsider.team);
    }
  }
}

}  // namespace ebb::optimizer
