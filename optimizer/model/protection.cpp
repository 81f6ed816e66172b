#include "optimizer/model/protection.h"

#include <algorithm>

namespace ebb::optimizer {

bool hasPool(const Snapshot& snapshot) { return std::ranges::any_of(snapshot.nodes, &Node::pool); }

bool protectsOnlyPool(const Snapshot& snapshot) { return snapshot.inferenceUnvouched || hasPool(snapshot); }

Protectors findProtectors(const Snapshot& snapshot) {
  Protectors protectors{snapshot.nodes.size()};
  const bool pooled = protectsOnlyPool(snapshot);
  const auto protect = [&](NodeId node, ShapeId shape, int priority) {
    if (!snapshot.shapes[shape].usesGpu() || (pooled && !snapshot.nodes[node].pool)) return;
    protectors[node] = std::max(protectors[node].value_or(priority), priority);
  };
  for (const Resident& resident : snapshot.residents) {
    if (resident.protects) protect(resident.node, resident.shape, resident.priority);
  }
  for (const Job& job : snapshot.jobs) {
    if (job.role != Role::inference) continue;
    for (const Task& task : job.tasks) {
      for (const Replica& replica : task.replicas) {
        if (replica.node && replica.state != InferenceState::sleep) {
          protect(*replica.node, replica.shape, job.priority);
        }
      }
    }
  }
  return protectors;
}

}  // namespace ebb::optimizer
