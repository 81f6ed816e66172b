#pragma once

#include <memory>
#include <string>

#include "k8s/client.h"
#include "k8s/string_map.h"
#include "sandbox/control_plane.h"
#include "sandbox/kubelet.h"

namespace ebb::sandbox {

struct NodeSpec {
  std::string name;
  int gpus = 4;
  /// In the inference pool.
  bool pool = false;
  std::string cpu = "64";
  std::string memory = "512Gi";
  int pods = 110;
  k8s::StringMap labels;
  /// More resources, such as {{"example.com/bandwidth", "100"}}.
  k8s::StringMap resources;
  /// Its GPUs are in a ResourceSlice, as NVIDIA's DRA driver publishes them, and not in its capacity.
  bool dra = false;
};

/// A control plane with simulated nodes. Thread-safe.
class Cluster {
 public:
  explicit Cluster(std::unique_ptr<ControlPlane> plane);

  ControlPlane& plane() const { return *plane_; }
  /// An administrator's.
  const k8s::Client& client() const { return client_; }
  Kubelet& kubelet() { return kubelet_; }

  Result<> addNode(const NodeSpec& node) const;
  /// Pods that run keep running, as when a device plugin reports an unhealthy GPU.
  Result<> setGpus(const std::string& node, int gpus) const;
  /// Cuts a node off, or brings it back. It gets the Ready condition and the taints of an unreachable node in
  /// place of any others, and its pods neither start nor end.
  Result<> setReachable(const std::string& node, bool reachable) const;
  Result<> setCordoned(const std::string& node, bool cordoned) const;
  Result<> removeNode(const std::string& node) const;

  /// Applies every object of a YAML or JSON manifest, on the server's side. `file` names it in errors, and
  /// `space` is the namespace of objects that name none.
  Result<> apply(std::string_view manifest, const std::string& file = "manifest",
                 const std::string& space = "default") const;

 private:
  std::unique_ptr<ControlPlane> plane_;
  k8s::Client client_;
  Kubelet kubelet_;
};

}  // namespace ebb::sandbox
