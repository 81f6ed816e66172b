#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "optimizer/model/shape.h"

// Devices that pods get by name, through claims, with every selector already matched. The GPUs among them
// count in `Resources::gpus` too, which is all that most of the planner sees.
namespace ebb::optimizer {

using CounterId = Id<struct CounterTag>;
using SharedClaimId = Id<struct SharedClaimTag>;

/// What a device takes, while it is in use, of a budget that it has with others, as a GPU's partitions do.
struct Draw {
  CounterId counter;
  std::int64_t amount = 0;
  bool operator==(const Draw&) const = default;
};

struct Device {
  /// Only one node can use it.
  bool local = true;
  std::vector<Draw> draws;
};

/// Changes only when a driver publishes, so snapshots share it.
struct Hardware {
  Table<DeviceId, Device> devices;
  /// What each node can use, in ascending order.
  Table<NodeId, std::vector<DeviceId>> reach;
  Table<CounterId, std::int64_t> counters;
};

enum class Match : char {
  no,
  yes,
  /// It is selected, but may not be had: it has a taint, for instance.
  barred,
};

/// One way to meet a request.
struct DeviceOption {
  /// Never null.
  std::shared_ptr<const Table<DeviceId, Match>> matches;
  int count = 1;
  /// In place of `count`: every device that is selected on the node, and at least one.
  bool all = false;
  /// It may have devices that are in use, and leaves them free.
  bool admin = false;
  /// Positions in `DeviceClaim::attributes`. All devices of a claim that name one agree in it.
  std::vector<int> agreesIn;
  /// If set, the nodes where it needs no device, since a device plugin offers the resource.
  std::shared_ptr<const Table<NodeId, char>> waived;

  bool isWaivedOn(NodeId node) const { return waived && (*waived)[node] != 0; }
};

/// A claim that has yet to be allocated.
struct DeviceClaim {
  static constexpr int mostDevices = 32;
  static constexpr int missing = -1;

  /// The options of each request, the best first.
  std::vector<std::vector<DeviceOption>> requests;
  /// A number for each value of an attribute, or `missing`.
  std::vector<std::shared_ptr<const Table<DeviceId, int>>> attributes;
  /// Several pods may have it. The first gets the devices, and the others must be able to reach them.
  std::optional<SharedClaimId> shared;
};

struct DeviceNeeds {
  std::vector<DeviceClaim> claims;
  /// How many of the shape's GPUs come by claims on every node. The rest come from a device plugin, if the
  /// node has one.
  std::int64_t gpus = 0;
};

struct HeldDevices {
  NodeId node;
  std::vector<DeviceId> devices;
};

struct NodeDevices {
  /// Its GPUs are alike to every claim that may come there, and those ask for nothing else. So no device
  /// need be chosen until a pod is bound.
  bool countsDecide = true;
  /// Those of its GPUs that a device plugin offers.
  std::int64_t pluginGpus = 0;
};

enum class DeviceState : char {
  free,
  /// It comes free when the pods that hold it go.
  held,
  /// No pod of the snapshot can free it.
  taken,
};

struct Inventory {
  /// Never null.
  std::shared_ptr<const Hardware> hardware;
  /// With the allocations that are still being written.
  Table<DeviceId, DeviceState> states;
  Table<NodeId, NodeDevices> nodes;
};

}  // namespace ebb::optimizer
