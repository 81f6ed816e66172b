#pragma once

#include <optional>
#include <vector>

#include "optimizer/planner/reclaim/reclaim.h"

namespace ebb::optimizer {

/// Replicas of one job that start together or not at all: what a gang lacks of its minimum, or a single pod.
using Unit = std::vector<ReplicaRef>;

/// What the job still needs seats for, in the order to try.
std::vector<Unit> unitsOf(const Board& board, JobId job);

std::int64_t gpusOf(const Board& board, const Unit& unit);
/// Of a unit that is seated.
std::vector<NodeId> nodesOf(const Board& board, const Unit& unit);

/// False only if the unit cannot fit in that room.
bool mayFit(const Board& board, const Unit& unit, const RoomWithout& room);

/// Seats the whole unit, on `type` if that is set, or changes nothing.
bool seatUnit(Board& board, const Unit& unit, std::optional<GpuTypeId> type = std::nullopt);
/// For a unit that could not be seated.
Wait whyNoRoom(Board& board, const Unit& unit);
/// The unit must outlive the claim.
Claim claimFor(Board& board, const Unit& unit, std::vector<Victim> candidates,
               std::optional<GpuTypeId> type = std::nullopt);

/// The quota, if any, that has no room for the unit.
std::optional<QuotaId> fullQuotaOf(const Board& board, const Unit& unit);

}  // namespace ebb::optimizer
