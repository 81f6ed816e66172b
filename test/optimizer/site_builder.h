#pragma once

#include "test/planning/cluster_builder.h"

// Types of GPU and levels of the network for a `ClusterBuilder`. Its nodes must all be there first.
namespace ebb::test {

/// Each node's type, in order.
void setTypes(ClusterBuilder& cluster, const Lines& types);
optimizer::GpuTypeId typeId(const optimizer::Snapshot& snapshot, const std::string& name);
/// Each node's value, in order. An empty one is no label.
optimizer::LevelId addLevel(ClusterBuilder& cluster, const std::string& label, const Lines& values);

/// Makes the last job so many times faster on these types.
void fasterOn(ClusterBuilder& cluster, const std::map<std::string, double>& ratios);
/// The only types that the last job can use.
void limitTypes(ClusterBuilder& cluster, const Lines& types);

/// The name of the job's type in the plan, "several", or "none".
std::string typeOf(const Planned& planned, const std::string& job);
std::string domainOf(const Planned& planned, const std::string& job);

}  // namespace ebb::test
