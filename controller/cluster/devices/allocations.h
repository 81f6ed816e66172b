#pragma once

#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "controller/cluster/devices/catalog.h"
#include "controller/cluster/state/cluster_state.h"
#include "controller/settings/settings.h"

//              ebb allocates it, and binds its pod       the pod goes        the claim controller
//   unallocated ───────────────────────────────► held ───────────────► leaving ───────────────► unallocated
//        │                                                              ▲
//        └── ebb allocates it, and the binding fails or ebb dies ───────┘  (then ebb gives it back)
namespace ebb::controller {

using ResourceClaimPointer = std::shared_ptr<const k8s::ResourceClaim>;

/// What is allocated to one bound pod, or is about to come free on one node.
struct Allocated {
  optimizer::NodeId node;
  std::vector<const k8s::ResourceClaim*> claims;
  std::vector<optimizer::DeviceId> devices;
  /// Those of a claim that several pods have count for the first.
  int gpus = 0;
  bool anyGpu = false;
};

/// A claim that is reserved for pods of ebb's that it did not bind after all.
struct Abandoned {
  ResourceClaimPointer claim;
  std::vector<PodPointer> pods;
  /// Nobody else has it.
  bool deallocates = false;
};

/// Who has which devices, as one cycle's claims say.
struct Allocations {
  struct OnNode {
    /// GPUs that are in use and no longer published, less those that nothing will free.
    int extraGpus = 0;
    /// A pod's going does not free as many GPUs there as it has.
    bool irregular = false;
  };

  /// By "NAMESPACE/NAME".
  std::unordered_map<std::string, Allocated> byPod;
  std::map<optimizer::NodeId, Allocated> leaving;
  /// The claims that are about to be unallocated, by key, and since when.
  std::map<std::string, optimizer::Time> leavingSince;
  std::vector<Abandoned> abandoned;
  optimizer::Table<optimizer::DeviceId, optimizer::DeviceState> states;
  optimizer::Table<optimizer::NodeId, OnNode> nodes;

  /// A claim that takes longer to come free is no longer waited for.
  static constexpr optimizer::Seconds patience{120};

  bool isLeaving(const k8s::ResourceClaim& claim, optimizer::Time now) const;
};

/// `before` are those of the last cycle.
Allocations readAllocations(const ClusterState& state, const Settings& settings, const Catalog& catalog,
                            const Allocations& before, optimizer::Time now);

}  // namespace ebb::controller
