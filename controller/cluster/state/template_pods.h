#pragma once

#include <span>

#include "controller/cluster/state/cluster_state.h"
#include "controller/settings/settings.h"

namespace ebb::controller {

/// Gives each owner that has no pods, of the state's and of `others`, those that its controller would make
/// first.
Result<> addTemplatePods(std::span<const Owner> others, const Settings& settings, ClusterState& state);

}  // namespace ebb::controller
