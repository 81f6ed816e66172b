#include "controller/cluster/survey/gpu_types.h"

#include <map>

namespace ebb::controller {
namespace {

using namespace optimizer;

/// What GPUs a node has.
struct NodeGpus {
  bool any = false;
  std::string type;
  /// Of each. 0 if that is not known.
  std::int64_t mebibytes = 0;
};

NodeGpus gpusOf(const k8s::Node& node, const SurveyInput& input) {
  NodeGpus gpus{.any = k8s::amountIn(node.allocatable, input.settings.gpuResource) > 0,
                .type = std::string{node.meta.labels[input.settings.gpuTypeLabel]}};
  return gpus;
}

}  // namespace

void addGpuTypes(const SurveyInput& input, Survey& survey) {
  Snapshot& snapshot = survey.snapshot;
  std::map<std::string, std::vector<NodeId>> byType;
  for (const NodeId id : snapshot.nodes.ids()) {
    const NodeGpus gpus = gpusOf(*survey.nodes[id.value], input);
    if (gpus.any || !gpus.type.empty()) byType[gpus.type].push_back(id);
  }
  if (!byType.empty()) snapshot.gpuTypes = {};
  for (const auto& [name, nodes] : byType) {
    const GpuTypeId type = snapshot.gpuTypes.add({name});
    for (const NodeId id : nodes) snapshot.nodes[id].gpuType = type;
  }
  survey.gpuMemory = Table<GpuTypeId, GpuMemory>{snapshot.gpuTypes.size()};
}

}  // namespace ebb::controller
