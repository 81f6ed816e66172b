#include "optimizer/model/placed.h"

#include "optimizer/model/sizes.h"

namespace ebb::optimizer {

std::optional<GpuTypeId> currentType(const Snapshot& snapshot, const Job& job) {
  std::optional<GpuTypeId> type;
  for (const Task& task : job.tasks) {
    for (const Replica& replica : task.replicas) {
      if (replica.node && snapshot.shapes[replica.shape].request.gpus > 0)
        type = slowerType(job, type, snapshot.nodes[*replica.node].gpuType);
    }
  }
  return type;
}

std::optional<NodeId> anchorOf(const Job& job) {
  for (const Task& task : job.tasks) {
    if (!job.site.required || task.outsideTopology) continue;
    for (const Replica& replica : task.replicas) {
      if (replica.node) return replica.node;
    }
  }
  return std::nullopt;
}

}  // namespace ebb::optimizer
