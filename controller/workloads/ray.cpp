#include <algorithm>

#include "controller/workloads/adapters.h"

// KubeRay's RayCluster. A RayJob and a RayService give theirs their annotations, and ebb sees only that.
namespace ebb::controller::adapters {
namespace {

using k8s::JsonView;

OwnerPart workerGroup(JsonView group, std::size_t position) {
  const std::string field = fmt::format("/spec/workerGroupSpecs/{}", position);
  const int hosts = countIn(group["numOfHosts"], 1);
  const int least = countIn(group["minReplicas"], 0);
  const int most = countIn(group["maxReplicas"], std::numeric_limits<int>::max());
  const int replicas = std::min(std::max(countIn(group["replicas"], 0), least), most);
  OwnerPart part{.name = group["groupName"].string(),
                 .count = group["suspend"].boolean() ? 0 : replicas * hosts,
                 .countFields = {field + "/replicas"},
                 .scaleStrategyField = field + "/scaleStrategy",
                 .podsToDelete = group["scaleStrategy"]["workersToDelete"].strings()};
  part.readTemplate(group["template"]);
  // Ray has its logs and its object store in such volumes, and its checkpoints elsewhere.
  if (part.scratch && !part.scratch->holdsCheckpoints) part.scratch.reset();
  if (group["suspend"].boolean()) {
    part.fixed = "its worker group is suspended";
  } else if (hosts != 1) {
    part.fixed = "a replica of its worker group is several pods (numOfHosts)";
  } else {
    part.least = std::max(least, 1);
    part.most = most;
  }
  return part;
}

}  // namespace

void rayCluster(JsonView object, Owner& owner) {
  const JsonView spec = object["spec"];
  owner.parts
      .emplace_back(OwnerPart{
          .name = "headgroup", .kind = optimizer::TaskKind::other, .count = 1, .fixed = "it has one head"})
      .readTemplate(spec["headGroupSpec"]["template"]);
  for (const JsonView group : spec["workerGroupSpecs"].items())
    owner.parts.push_back(workerGroup(group, owner.parts.size() - 1));
  owner.partLabel = "ray.io/group";
  // Once it is up, workers come and go one by one.
  owner.gang = object["status"]["state"].text() != "ready" && !hasCondition(object, "RayClusterProvisioned");
  stopsBySuspending(object, owner);
  // The head goes too, and with it the jobs that it was running.
  owner.losesWorkWhenStopped = true;
  heedManager(spec["managedBy"].text(), "ray.io/kuberay-operator", owner);
  if (const auto& controller = owner.meta.controller) {
    // A RayJob leaves the counts of its cluster alone, but would take a suspension for a failure.
    (controller->kind == "RayJob" ? owner.whyNotStopped : owner.managed) =
        fmt::format("it is managed by the {} {}", controller->kind, controller->name);
  }
  if (spec["enableInTreeAutoscaling"].boolean()) owner.managed = "Ray's autoscaler sets its count";
}

}  // namespace ebb::controller::adapters
