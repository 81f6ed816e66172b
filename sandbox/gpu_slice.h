#pragma once

#include <string>

namespace ebb::sandbox {

/// As JSON: the ResourceSlice that NVIDIA's DRA driver publishes for a node of H100s.
std::string gpuSlice(const std::string& node, int gpus);

/// As JSON: that driver's class of whole GPUs.
std::string gpuClass();

}  // namespace ebb::sandbox
