#pragma once

#include "controller/cluster/state/cluster_state.h"

namespace ebb::bench {

/// Moves every node's GPUs into a slice, and has every pod and template claim those that it asks for.
void useClaims(controller::ClusterState& state);

}  // namespace ebb::bench
