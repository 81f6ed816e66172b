#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "controller/cluster/devices/device_matcher.h"
#include "controller/cluster/state/cluster_state.h"

namespace ebb::controller {

/// One entry of a pod's `resourceClaims`.
struct ClaimUse {
  std::string_view entry;
  /// Null if the claim is already allocated.
  const k8s::ClaimSpec* spec = nullptr;
  /// Only if it is allocated, or other pods may have it too.
  const k8s::ResourceClaim* claim = nullptr;
  /// Its GPUs count as this pod's.
  bool charged = true;

  auto operator<=>(const ClaimUse&) const = default;
};

/// All that a pod asks of devices. Pods that ask the same have equal queries.
struct DeviceQuery {
  std::vector<ClaimUse> claims;
  /// Those that a DeviceClass backs.
  std::vector<k8s::ExtendedRequest> extended;
  /// It asks for GPUs that only a device plugin can give.
  bool needsPlugin = false;
  /// What the claims of a bound pod have.
  int heldGpus = 0;
  bool holdsAnyGpu = false;
  std::string blocked;

  auto operator<=>(const DeviceQuery&) const = default;
};

/// What a query means for a pod's shape.
struct DeviceDemand {
  /// The claims that have a spec, in order, and then one for the extended resources. Null if it asks for
  /// none.
  std::shared_ptr<const optimizer::DeviceNeeds> needs;
  std::int64_t gpus = 0;
  bool partOfGpu = false;
  std::string blocked;
  /// Of the claims that are allocated.
  std::vector<k8s::NodeSelector> confinements;
  /// The nodes that lack its devices, even when all are free. Without preferences.
  optimizer::NodeRule rule;
  /// The nodes where a count of free GPUs does not tell whether it fits.
  std::vector<optimizer::NodeId> searched;
  /// A pod that may go to one of these nodes is blocked, for that reason.
  std::map<optimizer::NodeId, std::string> errors;

  /// All but what concerns nodes.
  void addTo(optimizer::Shape& shape) const;
};

/// One cycle's DeviceClass for an extended resource.
struct Backing {
  std::shared_ptr<const k8s::DeviceClass> deviceClass;
  /// The nodes where a device plugin offers the resource.
  std::shared_ptr<const optimizer::Table<optimizer::NodeId, char>> plugins;
};

/// What demands are worked out from, for one cycle.
struct DemandSources {
  const ClusterState& state;
  DeviceMatcher& matcher;
  std::string gpuResource;
  std::string gpuDriver;
  optimizer::Table<optimizer::NodeId, std::int64_t> pluginGpus;
  std::map<std::string, Backing, std::less<>> backings;
  std::map<const k8s::ResourceClaim*, optimizer::SharedClaimId> sharedIds;
};

DeviceDemand demandOf(const DeviceQuery& query, DemandSources& sources);

}  // namespace ebb::controller
