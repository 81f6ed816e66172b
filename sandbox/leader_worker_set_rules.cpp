#include "sandbox/operator_pass.h"

namespace ebb::sandbox {

/// It owns the pods itself, where the real one has StatefulSets between, and it has no rollouts.
void reconcileLeaderWorkerSet(Pass& pass) {
  const std::string prefix = "leaderworkerset.sigs.k8s.io/";
  const auto pods = pass.owned(k8s::resources::pods);
  const Json& templates = pass.job["spec"]["leaderWorkerTemplate"];
  const int replicas = at(pass.job, "/spec/replicas", 1);
  const int size = templates.value("size", 1);
  std::map<int, std::vector<const Json*>> groups;
  for (const auto& [name, pod] : pods)
    groups[std::stoi(pod["metadata"]["labels"].value(prefix + "group-index", ""))].push_back(&pod);
  for (int group = 0; group < replicas; ++group) groups[group];

  for (const auto& [group, members] : groups) {
    // One pod that goes takes its group with it.
    const auto goes = [](const Json* pod) {
      return (*pod)["metadata"].contains("deletionTimestamp") || phaseOf(*pod) == "Failed";
    };
    if (group >= replicas || std::ranges::any_of(members, goes)) {
      for (const Json* pod : members) pass.removePod(*pod);
      continue;
    }
    const std::string leader = fmt::format("{}-{}", pass.name, group);
    const bool workersWait = textAt(pass.job, "/spec/startupPolicy") == "LeaderReady" &&
                             !(pods.contains(leader) && hasCondition(pods.at(leader), "Ready"));
    for (int member = 0; member < (workersWait ? 1 : size); ++member) {
      const std::string name = member == 0 ? leader : fmt::format("{}-{}", leader, member);
      if (pods.contains(name)) continue;
      Json pod = templates[member == 0 && templates.contains("leaderTemplate") ? "leaderTemplate"
                                                                               : "workerTemplate"];
      pod["metadata"]["annotations"][prefix + "size"] = std::to_string(size);
      pass.create(k8s::resources::pods, name, pod,
                  {{prefix + "name", pass.name},
                   {prefix + "group-index", std::to_string(group)},
                   {prefix + "worker-index", std::to_string(member)}});
    }
  }
  pass.setStatus({{"replicas", groups.size()}, {"updatedReplicas", groups.size()}});
}

}  // namespace ebb::sandbox
