#include <atomic>

#include "sandbox/operator_pass.h"

namespace ebb::sandbox {
namespace {

/// Returns whether the group's pods all run.
bool keepGroup(Pass& pass, const std::map<std::string, Json>& pods, const std::string& group,
               const Json& spec, int wanted) {
  // Names are never used again.
  static std::atomic<int> made = 1000;
  const Json named = at(spec, "/scaleStrategy/workersToDelete", Json::array());
  std::vector<const Json*> kept;
  for (const auto& [name, pod] : pods) {
    if (textAt(pod, "/metadata/labels/ray.io~1group") != group ||
        pod["metadata"].contains("deletionTimestamp"))
      continue;
    if (std::ranges::count(named, Json(name)) > 0 || phaseOf(pod) == "Succeeded" ||
        phaseOf(pod) == "Failed") {
      pass.removePod(pod);
    } else {
      kept.push_back(&pod);
    }
  }
  // Any pods may go that nobody has chosen, so here the oldest do.
  for (int i = 0; i < std::ssize(kept) - wanted; ++i) pass.removePod(*kept[i]);
  for (auto i = std::ssize(kept); i < wanted; ++i) {
    pass.create(k8s::resources::pods, fmt::format("{}-{}-{}", pass.name, group, made++), spec["template"],
                {{"ray.io/cluster", pass.name},
                 {"ray.io/group", group},
                 {"ray.io/node-type", group == "headgroup" ? "head" : "worker"}});
  }
  return std::ranges::count_if(kept, [](const Json* pod) { return phaseOf(*pod) == "Running"; }) == wanted;
}

}  // namespace

/// For a cluster with no autoscaler.
void reconcileRayCluster(Pass& pass) {
  const auto pods = pass.owned(k8s::resources::pods);
  const Json& spec = pass.job["spec"];
  if (spec.value("suspend", false)) {
    for (const auto& [name, pod] : pods) pass.removePod(pod);
    return pass.setStatus({{"state", "suspended"}});
  }
  bool ready = keepGroup(pass, pods, "headgroup", spec["headGroupSpec"], 1);
  for (const Json& group : spec.value("workerGroupSpecs", Json::array())) {
    const int asked = std::max(group.value("replicas", 0), group.value("minReplicas", 0));
    const int wanted = std::min(asked, group.value("maxReplicas", asked)) * group.value("numOfHosts", 1);
    ready = keepGroup(pass, pods, textAt(group, "/groupName"), group, wanted) && ready;
  }
  if (ready) pass.setStatus({{"state", "ready"}});
}

}  // namespace ebb::sandbox
