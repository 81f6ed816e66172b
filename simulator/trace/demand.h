#pragma once

#include <string>

#include "simulator/trace/trace.h"

// Inference whose demand is given as rates.
namespace ebb::simulator {

/// Reads a file of `service,time,requests_per_second`. A blank rate is a gap, which is interpolated over.
Result<std::vector<ServiceSpec>> readDemand(const std::string& path, bool zerosAreGaps);

bool hasDemand(const Trace& trace);
/// From the first rate to the last, of services that have rates.
std::pair<Seconds, Seconds> spanOf(const std::vector<ServiceSpec>& services);
/// A quarter more than its peak needs.
inline int declaredReplicas(int replicasAtPeak) { return replicasAtPeak + (replicasAtPeak + 3) / 4; }

/// The services beside training that could use all the GPUs all the time: a job of one GPU for each.
Trace withBacklog(std::vector<ServiceSpec> services, int gpus);

}  // namespace ebb::simulator
