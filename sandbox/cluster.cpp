#include "sandbox/cluster.h"

#include <nlohmann/json.hpp>

#include "k8s/calls.h"
#include "k8s/document.h"
#include "k8s/json_writer.h"
#include "sandbox/gpu_slice.h"

namespace ebb::sandbox {
namespace {

using k8s::Json;
using k8s::resources::nodes;

constexpr auto gpuResource = "nvidia.com/gpu";

template <typename T>
Result<> outcome(const k8s::ApiResult<T>& result) {
  if (!result) return fail("{}", result.error().message);
  return {};
}

std::string timestamp() { return k8s::formatTime(std::chrono::system_clock::now()); }

Json readyConditions(bool reachable) {
  return Json::array({{{"type", "Ready"},
                       {"status", reachable ? "True" : "Unknown"},
                       {"reason", reachable ? "KubeletReady" : "NodeStatusUnknown"},
                       {"lastTransitionTime", timestamp()}}});
}

/// `part` is "spec" or "status".
Result<> patchNode(const k8s::Client& client, const std::string& node, const std::string& part,
                   const Json& fields) {
  return outcome(k8s::patch(client, nodes.path("", node, part == "status" ? part : ""), k8s::PatchType::merge,
                            k8s::dump({{part, fields}})));
}

}  // namespace

Cluster::Cluster(std::unique_ptr<ControlPlane> plane)
    : plane_{std::move(plane)},
      client_{{.server = plane_->server(),
               .certificateAuthority = {.file = plane_->caFile()},
               .token = {.data = plane_->adminToken()}}},
      kubelet_{client_} {}

Result<> Cluster::addNode(const NodeSpec& node) const {
  auto labels = node.labels;
  labels.set("kubernetes.io/hostname", node.name);
  labels.set("kubernetes.io/os", "linux");
  if (node.pool) labels.set("ebb.dev/pool", "inference");
  auto capacity = node.resources;
  capacity.set("cpu", node.cpu);
  capacity.set("memory", node.memory);
  capacity.set("pods", std::to_string(node.pods));
  if (!capacity.contains("ephemeral-storage")) capacity.set("ephemeral-storage", "1Ti");
  if (node.gpus > 0 && !node.dra) capacity.set(gpuResource, std::to_string(node.gpus));
  if (node.dra) {
    if (auto published = apply(gpuClass() + "\n---\n" + gpuSlice(node.name, node.gpus)); !published)
      return published;
  }
  const Json status{{"capacity", capacity}, {"allocatable", capacity}, {"conditions", readyConditions(true)}};
  return outcome(
      k8s::create(client_, nodes.path(),
                  k8s::dump({{"metadata", {{"name", node.name}, {"labels", labels}}}, {"status", status}})));
}

Result<> Cluster::setGpus(const std::string& node, int gpus) const {
  const Json amount{{gpuResource, std::to_string(gpus)}};
  return patchNode(client_, node, "status", {{"capacity", amount}, {"allocatable", amount}});
}

Result<> Cluster::setReachable(const std::string& node, bool reachable) const {
  constexpr auto key = "node.kubernetes.io/unreachable";
  const Json taints{{{"key", key}, {"effect", "NoSchedule"}},
                    {{"key", key}, {"effect", "NoExecute"}, {"timeAdded", timestamp()}}};
  return patchNode(client_, node, "status", {{"conditions", readyConditions(reachable)}}).and_then([&] {
    return patchNode(client_, node, "spec", {{"taints", reachable ? Json() : taints}});
  });
}

Result<> Cluster::setCordoned(const std::string& node, bool cordoned) const {
  return patchNode(client_, node, "spec", {{"unschedulable", cordoned}});
}

Result<> Cluster::removeNode(const std::string& node) const {
  return outcome(k8s::remove(client_, nodes.path("", node)));
}

Result<> Cluster::apply(std::string_view manifest, const std::string& file, const std::string& space) const {
  const auto documents = k8s::parseYaml(manifest, file);
  if (!documents) return failure(documents);
  for (const auto& document : *documents) {
    auto object = k8s::parseObject<k8s::RawObject>(document.json);
    if (!object) return failure(object);
    if (object->meta.ns.empty()) object->meta.ns = space;
    const auto applied = k8s::apply(client_, *object, "ebb-sandbox");
    if (!applied) return fail("{}:{}: {}", file, document.line, applied.error().message);
  }
  return {};
}

}  // namespace ebb::sandbox
