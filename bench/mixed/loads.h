#pragma once

#include "simulator/cluster/settings.h"
#include "simulator/trace/trace.h"

// DeepBoot's mixed workload (Chen et al., TPDS 2023), and heavier ones made from it.
namespace ebb::bench {

/// Its cluster, restart times and cold starts.
simulator::Settings mixedSettings(bool tuneBatch);

/// `traces` is the folder that EBB_TRACES names.
Result<simulator::Trace> readMixedTrace(const std::string& traces);

/// The trace with `times` as many requests, and `splits` services for each one that it has. Each copy of the
/// requests is turned round in time by its own amount, and the copies are dealt to the services in turn.
simulator::Trace multiplied(simulator::Trace trace, int times, int splits);

/// A pool that just holds what the services declare, with 20 replicas at each peak and cold starts of 90 s.
simulator::Settings demandSettings(std::size_t services, simulator::Scaling scaling);

}  // namespace ebb::bench
