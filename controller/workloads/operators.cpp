#include <algorithm>

#include "controller/workloads/kinds.h"

// The kinds of Kubeflow, JobSet, LeaderWorkerSet and KubeRay.
namespace ebb::controller::adapters {
namespace {

using k8s::JsonView;
using optimizer::TaskKind;

/// Calls `refine` with each part of a Kubeflow job, whose replica types are the members of `field`.
template <typename Refine>
void kubeflowJob(JsonView object, const std::string& field, std::string_view controller, Owner& owner,
                 const Refine& refine) {
  const JsonView spec = object["spec"];
  auto types = spec[field].members();
  std::ranges::sort(types, {}, [](const auto& type) { return type.first; });
  const bool hasWorkers = static_cast<bool>(spec[field]["Worker"]);
  for (const auto& [name, type] : types) {
    OwnerPart part{.name = std::string{name},
                   .kind = name == "PS"                      ? TaskKind::ps
                           : name == "Worker" || !hasWorkers ? TaskKind::worker
                                                             : TaskKind::other,
                   .podTemplate = k8s::PodTemplate::read(type["template"]),
                   .count = countIn(type["replicas"], 1),
                   .indexed = true};
    if (name == "Worker" || name == "PS") {
      part.countFields = {fmt::format("/spec/{}/{}/replicas", field, name)};
    } else {
      part.fixed = "it has no Worker replicas";
    }
    refine(part);
    owner.parts.push_back(std::move(part));
    owner.succeeded += countIn(object["status"]["replicaStatuses"][name]["succeeded"], 0);
    owner.failed += countIn(object["status"]["replicaStatuses"][name]["failed"], 0);
  }
  owner.partLabel = "training.kubeflow.org/replica-type";
  owner.gang = true;
  owner.successful = hasCondition(object, "Succeeded");
  owner.finished = owner.successful || hasCondition(object, "Failed");
  stopsBySuspending(spec["runPolicy"], "/spec/runPolicy", owner);
  heedManager(spec["runPolicy"]["managedBy"].text(), controller, owner);
}

constexpr std::string_view trainingOperator = "kubeflow.org/training-operator";

OwnerPart& addRigidPart(std::string_view name, JsonView podTemplate, int count, Owner& owner) {
  return owner.parts.emplace_back(OwnerPart{.name = std::string{name},
                                            .podTemplate = k8s::PodTemplate::read(podTemplate),
                                            .count = count,
                                            .fixed = "ebb places this kind as a gang of a fixed size"});
}

}  // namespace

void pyTorchJob(JsonView object, Owner& owner) {
  const JsonView elastic = object["spec"]["elasticPolicy"];
  kubeflowJob(object, "pytorchReplicaSpecs", trainingOperator, owner, [&](OwnerPart& part) {
    if (part.name != "Worker") return;
    if (!elastic) part.fixed = "it has no elasticPolicy";
    if (!elastic["metrics"].items().empty())
      part.fixed = "its elasticPolicy has metrics, so an autoscaler sets its count";
    // torchrun is started with this range, and fails outside it.
    const int min = countIn(elastic["minReplicas"], countIn(elastic["maxReplicas"], part.count));
    part.least = std::max(min, 1);
    part.most = std::max(countIn(elastic["maxReplicas"], min), part.count);
  });
}

void tfJob(JsonView object, Owner& owner) {
  const bool dynamic = object["spec"]["enableDynamicWorker"].boolean();
  kubeflowJob(object, "tfReplicaSpecs", trainingOperator, owner, [&](OwnerPart& part) {
    if (!dynamic) part.fixed = "it does not have enableDynamicWorker";
    part.restartsToResize = part.name == "PS";
  });
}

void mpiJob(JsonView object, Owner& owner) {
  const JsonView spec = object["spec"];
  kubeflowJob(object, "mpiReplicaSpecs", "kubeflow.org/mpi-operator", owner, [&](OwnerPart& part) {
    part.indexed = part.name == "Worker";
    part.firstIndex = spec["runLauncherAsWorker"].boolean() ? 1 : 0;
    part.deferred = part.name == "Launcher" && spec["launcherCreationPolicy"].text() == "WaitForWorkersReady";
  });
  owner.partLabel = "training.kubeflow.org/job-role";
}

void jobSet(JsonView object, Owner& owner) {
  constexpr std::string_view exclusive = "alpha.jobset.sigs.k8s.io/exclusive-topology";
  const JsonView spec = object["spec"];
  const bool inOrder = spec["startupPolicy"]["startupPolicyOrder"].text() == "InOrder";
  // With exclusive placement, the other pods of a Job are refused until its first has a node.
  owner.startsInOrder = owner.meta.annotations.contains(exclusive);
  for (const JsonView job : spec["replicatedJobs"].items()) {
    const JsonView jobSpec = job["template"]["spec"];
    const int parallelism = countIn(jobSpec["parallelism"], 1);
    const int pods =
        countIn(job["replicas"], 1) * std::min(parallelism, countIn(jobSpec["completions"], parallelism));
    const bool deferred = (inOrder && !owner.parts.empty()) || !job["dependsOn"].items().empty();
    addRigidPart(job["name"].text(), jobSpec["template"], pods, owner).deferred = deferred;
    owner.startsInOrder = owner.startsInOrder || job["template"]["metadata"]["annotations"][exclusive];
  }
  owner.partLabel = "jobset.sigs.k8s.io/replicatedjob-name";
  owner.gang = true;
  owner.successful = hasCondition(object, "Completed");
  owner.finished = owner.successful || hasCondition(object, "Failed");
  stopsBySuspending(spec, "/spec", owner);
  heedManager(spec["managedBy"].text(), "jobset.sigs.k8s.io/jobset-controller", owner);
}

void trainJob(JsonView object, Owner& owner) {
  owner.actsThroughChild = true;
  owner.successful = hasCondition(object, "Complete");
  owner.finished = owner.successful || hasCondition(object, "Failed");
  stopsBySuspending(object["spec"], "/spec", owner);
  heedManager(object["spec"]["managedBy"].text(), "trainer.kubeflow.org/trainjob-controller", owner);
}

void leaderWorkerSet(JsonView object, Owner& owner) {
  // Each of its groups is a job, found by the pods' labels. The workers may be made only once the leader has
  // a node.
  owner.startsInOrder = object["spec"]["startupPolicy"].text() == "LeaderReady" ||
                        owner.meta.annotations.contains("leaderworkerset.sigs.k8s.io/exclusive-topology");
}

void rayCluster(JsonView object, Owner& owner) {
  const JsonView spec = object["spec"];
  addRigidPart("headgroup", spec["headGroupSpec"]["template"], 1, owner).kind = TaskKind::other;
  for (const JsonView group : spec["workerGroupSpecs"].items()) {
    const int wanted = std::max(countIn(group["replicas"], 0), countIn(group["minReplicas"], 0));
    const int pods =
        std::min(wanted, countIn(group["maxReplicas"], wanted)) * countIn(group["numOfHosts"], 1);
    addRigidPart(group["groupName"].text(), group["template"], group["suspend"].boolean() ? 0 : pods, owner);
  }
  owner.partLabel = "ray.io/group";
  // Once it is up, workers come and go one by one.
  owner.gang = object["status"]["state"].text() != "ready" && !hasCondition(object, "RayClusterProvisioned");
  stopsBySuspending(spec, "/spec", owner);
  heedManager(spec["managedBy"].text(), "ray.io/kuberay-operator", owner);
  // A RayJob or a RayService would take the suspension for a failure.
  if (owner.meta.controller) owner.stop = optimizer::Stop::never;
}

}  // namespace ebb::controller::adapters
