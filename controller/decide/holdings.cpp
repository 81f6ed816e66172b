#include "controller/decide/holdings.h"

#include <algorithm>

namespace ebb::controller {

using namespace optimizer;

const char* nameOf(GpuUse use) {
  constexpr const char* names[] = {"training",    "lent",      "inference",   "sleeping", "other",
                                   "terminating", "protected", "unavailable", "free"};
  return names[static_cast<int>(use)];
}

GpuUse idleUse(const k8s::Node& node, bool closedToTraining) {
  return node.unschedulable || !node.ready ? GpuUse::unavailable
         : closedToTraining                ? GpuUse::kept
                                           : GpuUse::free;
}

std::vector<HeldGpus> heldGpus(const Survey& survey) {
  const Snapshot& snapshot = survey.snapshot;
  std::vector<HeldGpus> held;
  const auto add = [&](const PodPointer& pod, NodeId node, ShapeId shape, GpuUse use, TeamId team) {
    // So that sums cannot overflow, whatever a manifest claims.
    const std::int64_t gpus = std::min(snapshot.shapes[shape].request.gpus, std::int64_t{1} << 32);
    if (!snapshot.shapes[shape].usesGpu()) return;
    held.push_back({pod, node, gpus, pod->terminating() ? GpuUse::terminating : use, team,
                    survey.gpuTypeOf(node).shares});
  };
  auto foreign = survey.foreignInference.begin();
  for (const auto& [position, pod] : survey.gpuResidents) {
    const Resident& resident = snapshot.residents[position];
    GpuUse use = resident.terminating ? GpuUse::terminating : GpuUse::other;
    if (foreign != survey.foreignInference.end() && foreign->resident == position) {
      use = resident.protects ? GpuUse::inference : GpuUse::sleeping;
      ++foreign;
    }
    add(pod, resident.node, resident.shape, use, resident.team.value_or(TeamId{}));
  }
  for (const JobId id : snapshot.jobs.ids()) {
    const Job& job = snapshot.jobs[id];
    for (std::size_t task = 0; task < job.tasks.size(); ++task) {
      for (int i = 0; i < job.tasks[task].count(); ++i) {
        const Replica& replica = job.tasks[task].replicas[i];
        if (!replica.node) continue;
        const GpuUse training = snapshot.nodes[*replica.node].pool ? GpuUse::lent : GpuUse::training;
        const GpuUse inference =
            replica.state == InferenceState::sleep ? GpuUse::sleeping : GpuUse::inference;
        add(survey.jobs[id].tasks[task].pods[i], *replica.node, replica.shape,
            job.role == Role::training ? training : inference, job.team);
      }
    }
  }
  return held;
}

}  // namespace ebb::controller
