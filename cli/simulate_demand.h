#pragma once

#include <string>

#include "cli/command.h"
#include "simulator/cluster/settings.h"

// The flags of `ebb simulate` for inference whose demand is given as rates.
namespace ebb::cli {

struct DemandFlags {
  std::string file;
  bool zerosAreGaps = false;
};

void addDemandOptions(Command& command, DemandFlags& flags, simulator::Settings& settings);

/// The workload, or else a backlog, with the services of `--demand`. A cluster with no pool gets one for
/// them.
Result<simulator::Trace> readTraceWithDemand(const simulator::TraceFiles& files, const DemandFlags& flags,
                                             simulator::Settings& settings);

}  // namespace ebb::cli
