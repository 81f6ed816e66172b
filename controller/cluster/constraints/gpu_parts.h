#pragma once

#include <algorithm>
#include <string_view>

#include "k8s/quantity.h"

namespace ebb::controller {

/// Whether there is any of a resource that stands for a part of a GPU: a MIG slice under NVIDIA's mixed
/// strategy, or a share that its device plugin has renamed.
inline bool hasPartOfGpu(const k8s::ResourceList& resources, std::string_view gpuResource) {
  return std::ranges::any_of(resources, [&](const auto& entry) {
    const std::string_view name = entry.first;
    return entry.second > 0 && name != gpuResource &&
           (name.starts_with("nvidia.com/mig-") ||
            (name.starts_with(gpuResource) && name.ends_with(".shared")));
  });
}

}  // namespace ebb::controller
