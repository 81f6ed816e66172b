#pragma once

#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "k8s/dra/objects.h"
#include "k8s/objects.h"
#include "optimizer/model/devices.h"

namespace ebb::controller {

using SlicePointer = std::shared_ptr<const k8s::ResourceSlice>;

/// `part` is a MIG slice, or a GPU under a second name, as for VFIO.
enum class DeviceKind { gpu, part, other };

/// The DRA driver of the GPUs that a device plugin calls `resource`: gpu.nvidia.com for nvidia.com/gpu.
std::string gpuDriverOf(std::string_view resource);

/// The devices that drivers have published: those of whole pools, in their newest generation.
struct Catalog {
  struct Sources {
    std::vector<std::shared_ptr<const k8s::Node>> nodes;
    std::vector<SlicePointer> slices;
    std::vector<std::shared_ptr<const k8s::DeviceTaintRule>> taintRules;

    /// Whether both would give the same catalog.
    bool areLike(const Sources& other) const;
  };
  struct Entry {
    SlicePointer slice;
    const k8s::SliceDevice* device = nullptr;
    DeviceKind kind = DeviceKind::other;
    /// Unset if several nodes may use it.
    std::optional<optimizer::NodeId> node;
    /// Those that keep new claims off it.
    std::vector<k8s::Taint> taints;
    std::string_view unsupported;

    const k8s::NodeAccess& access() const { return device->access ? *device->access : slice->access; }
  };
  struct NodeFacts {
    int gpus = 0;
    std::optional<optimizer::DeviceId> firstGpu;
    /// A GPU of its shares counters with other devices.
    bool partitioned = false;
    /// A pool that it can use is left out, so nobody can tell what all its devices are.
    bool unsettled = false;
  };

  Catalog() = default;
  Catalog(Sources from, const std::string& gpuDriver);

  Sources sources;
  std::shared_ptr<const optimizer::Hardware> hardware = std::make_shared<const optimizer::Hardware>();
  optimizer::Table<optimizer::DeviceId, Entry> entries;
  optimizer::Table<optimizer::NodeId, NodeFacts> nodes;
  /// By `k8s::deviceKey`.
  std::unordered_map<std::string, optimizer::DeviceId> ids;
  std::unordered_map<std::string_view, optimizer::NodeId> nodeIds;
};

}  // namespace ebb::controller
