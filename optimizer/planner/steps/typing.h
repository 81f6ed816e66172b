#pragma once

#include <span>
#include <vector>

#include "optimizer/planner/policy/type_choice.h"

namespace ebb::optimizer {

/// Tells each job that waits which type to try first, and stops the running ones that are to move, so that
/// they queue for their new type.
void assignTypes(Board& board, std::span<const TypeChoice> choices);

/// Drops the moves that do not pay on the nodes that they got. True if there is none.
bool dropFruitlessMoves(const Board& board, Seating& packed, std::vector<TypeChoice>& choices);

}  // namespace ebb::optimizer
