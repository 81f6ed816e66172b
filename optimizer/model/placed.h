#pragma once

#include <optional>

#include "optimizer/model/snapshot.h"

// Where a job's bound pods are.
namespace ebb::optimizer {

/// The slowest among its GPUs, if it has any.
std::optional<GpuTypeId> currentType(const Snapshot& snapshot, const Job& job);

/// For a job with a required topology: the node of its first bound pod, whose domain the others must share.
std::optional<NodeId> anchorOf(const Job& job);

}  // namespace ebb::optimizer
