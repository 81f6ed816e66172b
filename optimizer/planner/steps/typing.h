#pragma once

#include <span>
#include <vector>

#include "optimizer/planner/policy/type_choice.h"

namespace ebb::optimizer {

/// Tells each job that waits which type to try first, and stops the running ones that are to move, so that
/// they queue for their new type. Returns those.
std::vector<TypeChoice> assignTypes(Board& board, std::span<const JobId> order, bool withMoves);

/// The jobs whose move does not pay on the nodes that they got.
std::vector<JobId> fruitlessMoves(const Board& board, Seating& packed, std::span<const TypeChoice> moves);

}  // namespace ebb::optimizer
