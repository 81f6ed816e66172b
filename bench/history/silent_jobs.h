#pragma once

#include "simulator/policies/catalogue.h"

// ebb's planner for jobs that are rigid, cannot be stopped, and report nothing.
namespace ebb::bench {

/// It knows nothing of how long a job takes.
simulator::PolicyKind withoutHistory();
/// It starts with no history, and learns from each job that ends. An application is a workload, and a job's
/// command has its batch size.
simulator::PolicyKind withHistory();

}  // namespace ebb::bench
