#include "sandbox/gpu_slice.h"

#include <vector>

#include <fmt/core.h>

#include "text/strings.h"

namespace ebb::sandbox {
namespace {

constexpr auto deviceForm =
    R"({{"name":"gpu-{0}","capacity":{{"memory":{{"value":"81559Mi"}}}},"attributes":{{)"
    R"("type":{{"string":"gpu"}},"uuid":{{"string":"GPU-{1:016x}-{0}"}},"brand":{{"string":"Nvidia"}},)"
    R"("productName":{{"string":"NVIDIA H100 80GB HBM3"}},"architecture":{{"string":"Hopper"}},)"
    R"("cudaComputeCapability":{{"version":"9.0.0"}},"driverVersion":{{"version":"580.82.7"}},)"
    R"("cudaDriverVersion":{{"version":"13.0.0"}},"resource.kubernetes.io/pcieRoot":{{"string":"pci0000:{2:02x}"}},)"
    R"("resource.kubernetes.io/pciBusID":{{"string":"0000:{0:02x}:00.0"}}}}}})";

constexpr auto sliceForm =
    R"({{"apiVersion":"resource.k8s.io/v1","kind":"ResourceSlice","metadata":{{"name":"{0}-gpu.nvidia.com"}},)"
    R"("spec":{{"driver":"gpu.nvidia.com","nodeName":"{0}",)"
    R"("pool":{{"name":"{0}","generation":1,"resourceSliceCount":1}},"devices":[{1}]}}}})";

}  // namespace

std::string gpuSlice(const std::string& node, int gpus) {
  std::vector<std::string> devices;
  for (int i = 0; i < gpus; ++i)
    devices.push_back(fmt::format(deviceForm, i, std::hash<std::string>{}(node), i / 2));
  return fmt::format(sliceForm, node, text::join(devices, ","));
}

std::string gpuClass() {
  return R"({"apiVersion":"resource.k8s.io/v1","kind":"DeviceClass","metadata":{"name":"gpu.nvidia.com"},)"
         R"("spec":{"extendedResourceName":"nvidia.com/gpu","selectors":[{"cel":{"expression":)"
         R"("device.driver == 'gpu.nvidia.com' && device.attributes['gpu.nvidia.com'].type == 'gpu'"}}]}})";
}

}  // namespace ebb::sandbox
