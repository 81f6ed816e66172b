#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "optimizer/planner/policy/entitlement.h"

// The one way to take GPUs from someone.
namespace ebb::optimizer {

struct Claim {
  /// From `Entitlement`.
  std::vector<Victim> candidates;
  /// Seats the claimant, and returns the nodes that it took. With nothing, what it has changed is undone.
  std::function<std::optional<std::vector<NodeId>>()> seat;
};

/// Takes the seats of the cheapest candidates that let the claimant in, and of none who could stay after all.
/// Returns them, with the claimant seated and their displacement noted, or changes nothing.
std::optional<std::vector<Victim>> reclaim(Board& board, Claim claim);

/// The same for `gpus` more of the job's team, if that stays within its share: from the teams that borrow,
/// and from the claim's own candidates.
std::optional<std::vector<Victim>> takeBack(Board& board, const Shares& shares,
                                            const Entitlement& entitlement, JobId job, std::int64_t gpus,
                                            Claim claim);

/// Whether `gpus` more of the type are guaranteed to the job's team, which may then take them back.
bool isWithinGuarantee(const Board& board, JobId job, GpuTypeId type, std::int64_t gpus);

/// The room that there would be if all of some seats were given up. It proves, without a search, that a
/// claim must fail.
class RoomWithout {
 public:
  RoomWithout(const Board& board, Room room, const std::function<bool(ReplicaRef)>& goes);

  /// False only if so many such pods cannot fit.
  bool mayHold(const Request& request, std::int64_t pods) const;

 private:
  const Board& board_;
  Table<NodeId, Resources> rooms_;
};

}  // namespace ebb::optimizer
