#include "controller/cluster/survey/gpu_types.h"

#include <cmath>
#include <map>
#include <set>
#include <span>

#include <fmt/core.h>

#include "controller/cluster/devices/device_claims.h"
#include "controller/cluster/survey/gpu_names.h"
#include "text/numbers.h"

namespace ebb::controller {
namespace {

using namespace optimizer;

/// The first that a node has tells its type.
constexpr std::string_view typeLabels[] = {Settings::productLabel,
                                           "cloud.google.com/gke-accelerator",
                                           "karpenter.k8s.aws/instance-gpu-name",
                                           "eks.amazonaws.com/instance-gpu-name",
                                           "karpenter.azure.com/sku-gpu-name",
                                           "node.kubernetes.io/instance-type"};
constexpr std::string_view memoryLabels[] = {"nvidia.com/gpu.memory", "karpenter.k8s.aws/instance-gpu-memory",
                                             "eks.amazonaws.com/instance-gpu-memory"};

/// What GPUs a node has.
struct NodeGpus {
  bool any = false;
  std::string type;
  /// Of each. 0 if that is not known.
  std::int64_t mebibytes = 0;
  int shares = 1;
  /// Only its cloud has told its type, so NVIDIA's labels may be yet to come.
  bool byCloud = false;
};

std::int64_t numberIn(const k8s::StringMap& labels, std::string_view key) {
  return std::clamp<std::int64_t>(text::parseInteger(labels[key]).value_or(0), 0, 1 << 30);
}

/// The type as its cloud names it.
std::string cloudType(const k8s::StringMap& labels) {
  for (const std::string_view key : std::span{typeLabels}.subspan(1)) {
    const std::string_view name = labels[key];
    // These distributions give every node their own name as its instance type.
    if (name.empty() || name == "k3s" || name == "rke2") continue;
    const std::string_view slice = labels["cloud.google.com/gke-gpu-partition-size"];
    return slice.empty() ? std::string{name} : fmt::format("{}-MIG-{}", name, slice);
  }
  return "";
}

/// 1 where the shares have been renamed, since the resource then stands for whole GPUs.
int sharesOf(const k8s::Node& node, const std::string& gpuResource) {
  const k8s::StringMap& labels = node.meta.labels;
  if (k8s::amountIn(node.allocatable, gpuResource + ".shared") > 0) return 1;
  const std::int64_t nvidia =
      labels["nvidia.com/gpu.sharing-strategy"] == "none" ? 1 : numberIn(labels, "nvidia.com/gpu.replicas");
  return static_cast<int>(std::max<std::int64_t>(
      {nvidia, numberIn(labels, "cloud.google.com/gke-max-shared-clients-per-gpu"), 1}));
}

NodeGpus gpusOf(const k8s::Node& node, const SurveyInput& input) {
  const Settings& settings = input.settings;
  const k8s::StringMap& labels = node.meta.labels;
  NodeGpus gpus{.type = std::string{labels[settings.gpuTypeLabel]},
                .shares = sharesOf(node, settings.gpuResource)};
  const PublishedGpus* published = input.shapes.devices().publishedGpus(node.meta.name);
  if (published != nullptr) gpus.mebibytes = published->mebibytes;
  if (published != nullptr && gpus.type.empty() && settings.gpuTypeLabel == Settings::productLabel)
    gpus.type = published->product;
  if (gpus.type.empty() && settings.gpuTypeLabel == Settings::productLabel) {
    gpus.type = cloudType(labels);
    gpus.byCloud = !gpus.type.empty();
  }
  // A node offers none while its device plugin restarts, and keeps its type meanwhile.
  gpus.any = published != nullptr || k8s::amountIn(node.allocatable, settings.gpuResource) > 0 ||
             (!gpus.type.empty() && node.allocatable.contains(settings.gpuResource));
  for (const std::string_view key : memoryLabels) {
    if (gpus.mebibytes == 0) gpus.mebibytes = numberIn(labels, key);
  }
  return gpus;
}

/// NVIDIA's labels come some time after their node. Until then it is taken to be as the nodes are that its
/// cloud calls the same, if they agree.
void anticipateLabels(const Survey& survey, std::vector<NodeGpus>& nodes) {
  if (std::ranges::none_of(nodes, [](const NodeGpus& gpus) { return gpus.any && gpus.byCloud; })) return;
  std::map<std::string, const NodeGpus*> examples;
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    if (nodes[i].byCloud || nodes[i].type.empty()) continue;
    const NodeGpus*& example =
        examples.try_emplace(cloudType(survey.nodes[i]->meta.labels), &nodes[i]).first->second;
    if (example != nullptr && (example->type != nodes[i].type || example->shares != nodes[i].shares))
      example = nullptr;
  }
  for (NodeGpus& gpus : nodes) {
    const auto example = gpus.any && gpus.byCloud ? examples.find(gpus.type) : examples.end();
    if (example != examples.end() && example->second != nullptr) gpus = *example->second;
  }
}

/// Shared GPUs are a type of their own, and so are those whose label hides a real difference: a cloud calls
/// A100s of 40 and of 80 GB the same.
void tellApart(std::vector<NodeGpus>& nodes) {
  constexpr double sameSize = 1.25;
  struct Seen {
    std::set<std::int64_t> mebibytes;
    std::set<int> shares;
  };
  std::map<std::string, Seen> byName;
  for (NodeGpus& gpus : nodes) {
    if (!gpus.any) continue;
    if (gpus.shares > 1 && !gpus.type.ends_with("SHARED"))
      gpus.type += gpus.type.empty() ? "SHARED" : "-SHARED";
    Seen& seen = byName[gpus.type];
    seen.shares.insert(gpus.shares);
    if (gpus.mebibytes > 0) seen.mebibytes.insert(gpus.mebibytes);
  }
  for (NodeGpus& gpus : nodes) {
    if (!gpus.any) continue;
    const auto& [sizes, shares] = byName[gpus.type];
    if (gpus.mebibytes > 0 && !gpus.type.empty() && 1.0 * *sizes.rbegin() > sameSize * *sizes.begin())
      gpus.type += fmt::format("-{}GB", std::llround(gpus.mebibytes / 1024.0));
    if (shares.size() > 1) gpus.type += fmt::format("-x{}", gpus.shares);
  }
}

}  // namespace

void addGpuTypes(const SurveyInput& input, Survey& survey) {
  Snapshot& snapshot = survey.snapshot;
  std::vector<NodeGpus> nodes;
  nodes.reserve(survey.nodes.size());
  for (const auto& node : survey.nodes) nodes.push_back(gpusOf(*node, input));
  anticipateLabels(survey, nodes);
  tellApart(nodes);

  std::map<std::string_view, std::vector<NodeId>> byType;
  for (const NodeId id : snapshot.nodes.ids()) {
    if (nodes[id.value].any) byType[nodes[id.value].type].push_back(id);
  }
  if (byType.empty()) byType[""];
  snapshot.gpuTypes = {};
  for (const auto& [name, members] : byType) {
    const int shares = members.empty() ? 1 : nodes[members.front().value].shares;
    const GpuTypeId type = snapshot.gpuTypes.add({std::string{name}, shares});
    std::set<std::int64_t> sizes;
    for (const NodeId id : members) {
      snapshot.nodes[id].gpuType = type;
      if (nodes[id.value].mebibytes > 0) sizes.insert(nodes[id.value].mebibytes);
    }
    GpuMemory memory = sizes.empty() ? memoryByName(name) : GpuMemory{*sizes.begin(), *sizes.rbegin()};
    // The other pods on a shared GPU may take any part of its memory.
    if (shares > 1) memory.leastMebibytes = 0;
    survey.gpuMemory.add(memory);
  }
}

}  // namespace ebb::controller
