#pragma once

#include <functional>
#include <span>

#include "optimizer/planner/board/board.h"

// Where a job that has no seat yet may start. Once it has one, the rest follow it.
namespace ebb::optimizer {

/// The types that these replicas of one job may use, the best first. Empty if the choice is of no matter.
std::vector<GpuTypeId> typesFor(const Board& board, std::span<const ReplicaRef> unit);

/// Confines the job to one site after another, until `seat` succeeds there. Sites that could not hold `gpus`
/// are skipped. Changes nothing if it never does.
bool seatAtSomeSite(Board& board, std::span<const ReplicaRef> unit, std::int64_t gpus,
                    const std::function<bool()>& seat);
/// The same, on one type.
bool seatOnType(Board& board, JobId job, std::optional<GpuTypeId> type, std::int64_t gpus,
                const std::function<bool()>& seat);

/// Confines a job that fits nowhere to where it comes nearest to fitting.
void confineToRoomiest(Board& board, std::span<const ReplicaRef> unit);

}  // namespace ebb::optimizer
