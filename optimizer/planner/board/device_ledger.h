#pragma once

#include <map>
#include <optional>
#include <vector>

#include "optimizer/model/plan.h"
#include "optimizer/planner/board/device_search.h"

namespace ebb::optimizer {

/// Who has which devices, on the nodes where counts do not decide. A bound pod holds the devices that it has.
/// The others on a node are only listed, and are given devices together whenever one more asks, so the order
/// of their coming and going does not matter. The snapshot must have an inventory, and outlive it.
class DeviceLedger {
 public:
  explicit DeviceLedger(const Snapshot& snapshot);

  bool countsDecide(NodeId node) const { return snapshot_->inventory->nodes[node].countsDecide; }
  /// Whether the node has devices for one more pod of the shape.
  bool fits(ShapeId shape, NodeId node) const;
  /// A negative number of pods takes them back.
  void add(ShapeId shape, NodeId node, int pods);

  /// Names the devices in every binding. All their pods must have been added.
  void nameDevices(std::vector<Action>& actions) const;

 private:
  struct NodeAccount {
    /// A shape for each pod that has yet to get its devices.
    std::vector<ShapeId> waiting;
    /// The devices that other nodes could use too, and that those pods need.
    std::vector<DeviceId> promised;
    std::int64_t pluginGpus = 0;
  };
  /// Its devices are chosen for its first pod, and stay.
  struct SharedClaim {
    int pods = 0;
    std::vector<Pick> picks;
    std::vector<DeviceId> used;
  };
  using Claims = std::vector<const DeviceClaim*>;

  const HeldDevices* heldOn(const Shape& shape, NodeId node) const;
  std::int64_t pluginGpusOf(const Shape& shape, NodeId node) const;
  Claims waitingClaims(NodeId node) const;
  /// Adds those of the shape's claims that have no devices yet.
  void addClaims(const Shape& shape, Claims& claims) const;
  std::optional<std::vector<Pick>> solve(NodeId node, const Claims& claims) const;
  bool canKeep(const HeldDevices& held) const;
  void addShared(const Shape& shape, NodeId node, int sign);
  void promise(NodeId node);
  void nameDevicesOn(NodeId node, const std::vector<Action*>& bindings, DeviceUse& inUse) const;

  const Snapshot* snapshot_;
  /// A question changes it, and then changes it back.
  mutable DeviceUse use_;
  /// Those of a device's users that have it now.
  Table<DeviceId, int> holders_;
  std::map<NodeId, NodeAccount> accounts_;
  std::map<SharedClaimId, SharedClaim> shared_;
};

}  // namespace ebb::optimizer
