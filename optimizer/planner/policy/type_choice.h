#pragma once

#include <span>
#include <vector>

#include "optimizer/planner/board/board.h"

namespace ebb::optimizer {

struct TypeChoice {
  JobId job;
  GpuTypeId type;
  /// What the job is expected to be worth there.
  double value = 0;
  /// It runs on another type.
  bool moves = false;
};

/// Chooses types and counts together, by GPUs and not by nodes. Each job in turn takes the type on which it
/// is worth most, less what the GPUs of that size are worth to the others, until none would change. Returns
/// the types for the jobs that wait, and for the running ones that should move.
std::vector<TypeChoice> chooseTypes(const Board& board, std::span<const JobId> order);

/// Whether ebb may stop the running job to start it on another type, sooner or later.
bool mayChangeType(const Board& board, JobId job);

}  // namespace ebb::optimizer
