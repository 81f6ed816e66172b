#pragma once

#include <map>
#include <string>
#include <vector>

#include "optimizer/forecast/history/traffic.h"
#include "optimizer/inference/fleet_state.h"

namespace ebb::controller {

/// By job.
using RefusedNodes = std::map<optimizer::JobId, std::vector<optimizer::NodeId>>;

/// What a plan depends on, and the objects do not tell. Its ids are those of one survey.
struct Observations {
  optimizer::Table<optimizer::JobId, optimizer::Forecast> forecasts;
  std::vector<optimizer::Traffic> traffic;
  optimizer::FleetState inference;
  /// Where kube-scheduler has not taken the extender's offers.
  RefusedNodes refusedNodes;
  optimizer::Table<optimizer::TeamId, double> recentUse;
  /// Why a program has asked to stay at its size.
  std::map<optimizer::JobId, std::string> fixedSizes;
  /// For a saved snapshot, whose jobs lack the commands that named their workloads.
  std::map<optimizer::JobId, std::string> workloads;
};

}  // namespace ebb::controller
