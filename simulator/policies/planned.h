#pragma once

#include "simulator/policies/forecasts.h"
#include "simulator/settings.h"

namespace ebb::simulator {

/// The `ebb` policy. Each round it builds the snapshot that the live scheduler would see if every job were an
/// elastic Kubernetes Job with one GPU a pod, and takes the target of the live planner's plan.
std::unique_ptr<Policy> makePlanned(const Settings& settings, std::unique_ptr<Forecasts> forecasts);

}  // namespace ebb::simulator
